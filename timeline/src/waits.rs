//! Measures how long calls waited for other ranks.
//!
//! A call waits from its start until the last of its partners arrives. A partner that arrives only after
//! the call has returned was not waited for. Partners turn up in any order, so each [`Dependency`] holds
//! on to its [`Call`], and a call is tallied when the last of them lets go.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use mprof_store::profile::Overview;
use mprof_store::terms::{Class, OTHER};
use mprof_store::trace::{SiteWait, kind};
use rustc_hash::FxHashMap;

use crate::overview::{OverviewGrid, TimeKind};
use crate::steps::Step;
use crate::traces::Traces;

#[derive(Clone, Copy, Debug)]
pub enum Cause {
    LateSender,
    LateReceiver,
    Collective,
    Polling,
}

/// When partners arrived.
pub enum Arrivals {
    One(i64),
    /// In rising order.
    Many(Rc<[i64]>),
}

/// One transfer of one rank. It learns its partners' arrival and the call that ends it in either order.
pub struct Dependency {
    cause: Cause,
    arrivals: OnceCell<Arrivals>,
    call: OnceCell<Rc<Call>>,
}

impl Dependency {
    pub fn new(cause: Cause) -> Rc<Self> {
        Rc::new(Self { cause, arrivals: OnceCell::new(), call: OnceCell::new() })
    }

    pub fn arrived(&self, arrivals: Arrivals) {
        self.arrivals.get_or_init(|| arrivals);
    }

    pub fn ends_in(&self, call: &Rc<Call>) {
        self.call.get_or_init(|| Rc::clone(call));
    }
}

impl Drop for Dependency {
    fn drop(&mut self) {
        let (Some(call), Some(arrivals)) = (self.call.get(), self.arrivals.get()) else { return };
        let times = match arrivals {
            Arrivals::One(time) => std::slice::from_ref(time),
            Arrivals::Many(times) => times,
        };
        let awaited = times[..times.partition_point(|&time| time <= call.end)].last();
        if let Some(&time) = awaited.filter(|&&time| time > call.waited.get().0) {
            call.waited.set((time, self.cause));
        }
    }
}

pub struct Call {
    sums: Rc<RefCell<Sums>>,
    /// `None` for a call that never returned: it has no partner, so the estimate stands for it.
    key: Option<Key>,
    /// The row of the overview, for the thread that stands for its rank.
    row: Option<usize>,
    start: i64,
    end: i64,
    /// Until when, and why.
    waited: Cell<(i64, Cause)>,
}

impl Drop for Call {
    fn drop(&mut self) {
        let (until, cause) = self.waited.get();
        if until > self.start {
            let mut sums = self.sums.borrow_mut();
            if let Some(key) = self.key {
                sums.waits.entry(key).or_default()[cause as usize] += (until - self.start) as u64;
            }
            sums.grid.paint(self.row, TimeKind::Waiting, self.start..until);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    thread: usize,
    path: u32,
    function: Option<usize>,
}

struct Sums {
    /// By [`Cause`].
    waits: FxHashMap<Key, [u64; 4]>,
    grid: OverviewGrid,
    /// By rank.
    is_paused: Vec<bool>,
    events: u64,
}

pub struct WaitTotals(Rc<RefCell<Sums>>);

impl WaitTotals {
    pub fn new(traces: &Traces) -> Self {
        let (grid, is_paused) = (OverviewGrid::new(traces), vec![false; traces.ranks.len()]);
        Self(Rc::new(RefCell::new(Sums { waits: FxHashMap::default(), grid, is_paused, events: 0 })))
    }

    /// Counts a step. For an MPI call, returns what its dependencies hold on to.
    pub fn take(&self, traces: &Traces, thread: usize, step: &Step) -> Option<Rc<Call>> {
        let (own, start, end) = (step.own(), step.start.time, step.end.time);
        let (position, number) = (traces.threads[thread].rank, traces.threads[thread].number);
        let rank = &traces.ranks[position];
        let sums = &mut *self.0.borrow_mut();
        let rank_row = sums.grid.row(traces, rank);
        let row = (number == rank.file.progress.busiest_thread).then_some(rank_row);
        if own.kind == kind::GAP {
            sums.grid.paint(row, TimeKind::Untraced, start..end);
            return None;
        }
        sums.events += step.events.len() as u64;
        if !step.is_call() || traces.is_compute(step.function) {
            return None;
        }
        let name = traces.function_name(step.function);
        if name == "MPI_Pcontrol" && own.kind == kind::PLAIN && sums.is_paused[position] != (own.tag == 0) {
            // A pause blanks the rest of the rank's time, and resuming paints it back.
            sums.is_paused[position] = own.tag == 0;
            let time_kind = if own.tag == 0 { TimeKind::Untraced } else { TimeKind::Traced };
            sums.grid.paint(
                Some(rank_row),
                time_kind,
                start..traces.time(rank, rank.file.progress.traced_to),
            );
        }
        let class = traces.class(step.function);
        if !class.is_within_wall_time() {
            return None;
        }
        sums.grid.paint(row, TimeKind::Mpi, start..end);
        let waited = match (own.kind, class) {
            (kind::FAILED_POLLS, _) | (kind::UNFINISHED, Class::Poll) => (end, Cause::Polling),
            (kind::UNFINISHED, Class::Send) => (end, Cause::LateReceiver),
            (kind::UNFINISHED, Class::Receive | Class::SendReceive | Class::Wait) => (end, Cause::LateSender),
            (kind::UNFINISHED, Class::Barrier | Class::AllToAll | Class::OneToAll)
            | (kind::UNFINISHED, Class::AllToOne | Class::Partial) => (end, Cause::Collective),
            // A blocking probe moves no data, so all its time is waiting.
            (kind::PLAIN, Class::Receive) if matches!(name, "MPI_Probe" | "MPI_Mprobe") => {
                (end, Cause::LateSender)
            }
            _ => (start, Cause::LateSender),
        };
        let has_returned = own.kind != kind::UNFINISHED || class == Class::Poll;
        let key = has_returned.then_some(Key { thread, path: own.path, function: step.function });
        Some(Rc::new(Call { sums: Rc::clone(&self.0), key, row, start, end, waited: Cell::new(waited) }))
    }

    pub fn waits(&self, traces: &Traces) -> BTreeMap<(String, u32), Vec<SiteWait>> {
        let mut by_rank = vec![Vec::new(); traces.ranks.len()];
        for (key, &[late_sender_ns, late_receiver_ns, collective_ns, polling_ns]) in &self.0.borrow().waits {
            let thread = &traces.threads[key.thread];
            let rank = &traces.ranks[thread.rank];
            let known = rank.paths.get(&key.path);
            by_rank[thread.rank].push(SiteWait {
                thread: thread.number,
                site: known.map_or(key.path.max(OTHER), |path| path.site),
                path: known.filter(|_| rank.file.has_paths).map(|_| key.path),
                function: traces.function_name(key.function).into(),
                late_sender_ns,
                late_receiver_ns,
                collective_ns,
                polling_ns,
            });
        }
        let identities = traces.ranks.iter().map(|rank| &rank.file.identity);
        identities.map(|identity| (identity.world.clone(), identity.rank)).zip(by_rank).collect()
    }

    pub fn overview(&self, traces: &Traces) -> Overview {
        let sums = self.0.borrow();
        let mut overview = sums.grid.finish(traces);
        (overview.grid.events, overview.grid.dropped_events) = (sums.events, traces.dropped_events());
        overview
    }
}
