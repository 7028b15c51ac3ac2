//! Reads how long each thread has been in calls so far, from the totals that the shim keeps anyway.

use std::collections::BTreeMap;

use mprof_record::layers::Function;
use mprof_record::{Record, Slot, Thread};
use mprof_store::rank;
use mprof_store::terms::{Class, Part};
use rustc_hash::FxHashMap;

use crate::convert::Open;

/// In ticks, with the calls that are under way.
#[derive(Clone, Copy, Debug, Default)]
pub struct InCalls {
    pub thread_id: u32,
    pub mpi: u64,
    pub parts: [u64; Part::COUNT],
    /// At the barriers and locks of the parallel regions that it has started.
    pub team: u64,
}

#[derive(Default)]
pub struct Totals {
    /// By the record's numbers of threads.
    pub threads: BTreeMap<u32, InCalls>,
    /// By thread and path.
    pub paths: FxHashMap<(u32, u32), u64>,
}

#[derive(Clone, Copy)]
enum Use {
    Mpi,
    Part(Part),
    /// Its time is in [`InCalls::team`] already.
    TeamWait,
    None,
}

impl Use {
    fn of(number: usize) -> Self {
        match Function::numbered(number).map(rank::Function::from) {
            Some(function) if function.is_mpi_time() => Self::Mpi,
            Some(rank::Function { class: Class::TeamBarrier | Class::TeamLock, .. }) => Self::TeamWait,
            function => function.and_then(|function| function.class.part()).map_or(Self::None, Self::Part),
        }
    }
}

pub struct Reader {
    record: Record,
    /// By function.
    uses: FxHashMap<usize, Use>,
}

impl Reader {
    pub fn new(record: Record) -> Self {
        Self { record, uses: FxHashMap::default() }
    }

    /// `now` is `None` while calls are not being timed. `wall_ticks` is the wall time, less pauses.
    pub fn read(&mut self, now: Option<u64>, wall_ticks: u64) -> Totals {
        let mut totals = Totals::default();
        let mut add = |thread: u32, function: usize, path: u32, ticks: u64| {
            let in_calls = totals.threads.entry(thread).or_default();
            match *self.uses.entry(function).or_insert_with(|| Use::of(function)) {
                Use::Mpi => in_calls.mpi += ticks,
                Use::Part(part) => in_calls.parts[part as usize] += ticks,
                Use::TeamWait => {}
                Use::None => return,
            }
            *totals.paths.entry((thread, path)).or_default() += ticks;
        };
        // In this order, a call that ends meanwhile is not counted twice.
        for (thread, slot) in self.record.rows::<Slot>().filter(|(_, slot)| slot.ticks.get() != 0) {
            add(thread, slot.key.function.into(), slot.key.path, slot.ticks.get());
        }
        for (number, thread) in self.record.rows::<Thread>().filter(|(_, thread)| thread.thread_id.get() != 0)
        {
            let Some(now) = now else { break };
            let in_mpi = thread.position().and_then(|at| Some((at.function, at.path, at.call_start?)));
            if let Some((function, path, start)) =
                in_mpi.or_else(|| Open::of(thread).map(|at| (at.function, at.path, at.start)))
            {
                add(number, function as usize, path, now.saturating_sub(start));
            }
        }
        for (number, Thread { thread_id, team, .. }) in self.record.rows() {
            let (in_calls, waited) = (totals.threads.entry(number).or_default(), team.waited_ticks.acquire());
            let waiting =
                team.waiting_since.get().checked_sub(1).map_or(0, |since| wall_ticks.saturating_sub(since));
            (in_calls.thread_id, in_calls.team) = (thread_id.get(), waited + waiting);
        }
        totals
    }
}

impl Totals {
    /// A call that ends during a reading is missing from it, and must not come back as new time in the next.
    pub fn no_less_than(mut self, earlier: &Self) -> Self {
        for (number, before) in &earlier.threads {
            let now = self.threads.entry(*number).or_insert(*before);
            (now.mpi, now.team) = (now.mpi.max(before.mpi), now.team.max(before.team));
            now.parts = std::array::from_fn(|part| now.parts[part].max(before.parts[part]));
        }
        for (key, &before) in &earlier.paths {
            self.paths.entry(*key).and_modify(|now| *now = before.max(*now)).or_insert(before);
        }
        self
    }

    /// The thread with most MPI time, the lowest if several tie. Its time is the rank's.
    pub fn leader(&self) -> (u32, InCalls) {
        let threads = self.threads.iter().rev().map(|(&number, &in_calls)| (number, in_calls));
        threads.max_by_key(|(_, in_calls)| in_calls.mpi).unwrap_or_default()
    }
}
