//! Samples through one perf event for each thread. The rank notices nothing.

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;

use mprof_record::clock::monotonic_ns;
use perf_event::Sampler;

use super::cpu_time::CpuTime;
use super::events::descriptor;
use super::faults::Faults;
use super::glimpses::Glimpses;
use super::sink::Sink;
use super::switches::Budget;
use crate::counters::Threads;
use crate::procfs::Proc;
use crate::system;

const MOST_THREADS: usize = 512;

/// Threads of a team run the same code, and their rings of faults must leave room for those of time.
const MOST_THREADS_WITH_FAULTS: usize = 4;

pub struct Perf {
    pid: u32,
    /// `None` for a thread that could not be attached to.
    rings: BTreeMap<u32, Option<CpuTime>>,
    /// Of the main thread, and of the first others that are busy.
    faults: BTreeMap<u32, Option<Faults>>,
    budgets: BTreeMap<u32, Budget>,
    /// For each rationed thread, its count at the last look.
    faults_so_far: BTreeMap<u32, u64>,
    /// Their threads have no rings.
    pub glimpses: Glimpses,
    /// The most that the events have delayed any one thread.
    pub cost_ns: u64,
    pub has_rationed: bool,
    is_on: bool,
}

impl Perf {
    /// Fails without a reason if the rank has ended.
    pub fn start(pid: u32) -> Result<Self, Option<String>> {
        let rings = BTreeMap::from([(pid, Some(CpuTime::attach(pid, false)?))]);
        Ok(Self {
            pid,
            rings,
            faults: BTreeMap::from([(pid, Faults::attach(pid, false))]),
            budgets: BTreeMap::new(),
            faults_so_far: BTreeMap::new(),
            glimpses: Glimpses::default(),
            cost_ns: 0,
            has_rationed: false,
            is_on: false,
        })
    }

    /// While an event is on, each of its thread's context switches sets a timer, and ranks switch often as MPI
    /// starts and ends.
    pub fn switch(&mut self, on: bool) {
        if std::mem::replace(&mut self.is_on, on) != on {
            self.glimpses.threads.clear();
            let of_faults = self.faults.values_mut().flatten().map(|faults| &mut faults.ring);
            for ring in self.rings.values_mut().flatten().map(|time| &mut time.ring).chain(of_faults) {
                let _ = if on { ring.enable() } else { ring.disable() };
            }
        }
    }

    pub fn look(&mut self, threads: &Threads, sink: &mut Sink) {
        if self.is_on {
            threads.live().for_each(|thread| self.weigh_switches(thread, threads, sink));
        }
        for thread in threads.live().filter(|thread| self.is_on && !self.glimpses.threads.contains(thread)) {
            let has_room = self.rings.len() < MOST_THREADS;
            self.rings.entry(thread).or_insert_with(|| {
                let ring = if has_room {
                    CpuTime::attach(thread, true)
                } else {
                    Err(Some(format!("over {MOST_THREADS} threads")))
                };
                sink.followed.welcome(thread);
                sink.attached(ring)
            });
            if thread == self.pid || self.faults.len() < MOST_THREADS_WITH_FAULTS && threads.is_busy(thread) {
                self.faults.entry(thread).or_insert_with(|| Faults::attach(thread, true));
            }
        }
        if self.glimpses.threads.contains(&self.pid) {
            sink.heed_unloading(u64::MAX);
        }
        // The main thread first, since it is the one that loads libraries.
        let (main, others): (Vec<_>, Vec<_>) =
            self.rings.iter_mut().partition(|(thread, _)| **thread == self.pid);
        for (&thread, ring) in main.into_iter().chain(others) {
            ring.iter_mut().for_each(|ring| _ = ring.drain(thread, sink));
        }
        for (&thread, faults) in &mut self.faults {
            faults.iter_mut().for_each(|faults| _ = faults.drain(thread, sink));
        }
        self.rings.retain(|&thread, _| thread == self.pid || threads.is_live(thread));
        self.faults.retain(|&thread, _| thread == self.pid || threads.is_live(thread));
        self.faults_so_far.retain(|thread, _| self.glimpses.threads.contains(thread));
        self.budgets.retain(|&thread, _| threads.is_live(thread));
        self.glimpses.threads.retain(|&thread| threads.is_live(thread));
    }

    /// Closes the events of a thread that switches too often, since even one that is off costs a third as much.
    fn weigh_switches(&mut self, thread: u32, threads: &Threads, sink: &mut Sink) {
        let Some(turns) = threads.turns(thread) else { return };
        let budget = self.budgets.entry(thread).or_default();
        budget.note(monotonic_ns(), turns);
        self.cost_ns = self.cost_ns.max(budget.spent_ns);
        if budget.is_rationed && self.glimpses.threads.insert(thread) {
            self.rings.remove(&thread).flatten().iter_mut().for_each(|ring| _ = ring.drain(thread, sink));
            self.faults
                .remove(&thread)
                .flatten()
                .iter_mut()
                .for_each(|faults| _ = faults.drain(thread, sink));
            self.has_rationed = true;
        } else if !budget.is_rationed && self.glimpses.threads.remove(&thread) {
            // Nothing has told us of the libraries that it loaded meanwhile.
            sink.code.read_maps();
        }
        if self.glimpses.threads.contains(&thread) || self.faults_so_far.contains_key(&thread) {
            let Some(stat) = Proc::of(self.pid).thread(thread).stat() else { return };
            let before = self.faults_so_far.insert(thread, stat.minor_faults).unwrap_or(stat.minor_faults);
            sink.fault_paths.add_unsampled(stat.minor_faults.saturating_sub(before));
        }
    }

    /// Those that become readable at a sample which must be read at once.
    pub fn urgent(&self, followed: impl Iterator<Item = u32>) -> Vec<BorrowedFd<'_>> {
        followed
            .flat_map(|thread| self.rings_of(thread))
            .chain(self.glimpses.rings())
            .map(descriptor)
            .collect()
    }

    /// That of its time comes first.
    fn rings_of(&self, thread: u32) -> impl Iterator<Item = &Sampler> {
        let of_faults = self.faults.get(&thread).into_iter().flatten().map(|faults| &faults.ring);
        self.rings.get(&thread).into_iter().flatten().map(|time| &time.ring).chain(of_faults)
    }

    pub fn catch_up(&mut self, sink: &mut Sink) {
        self.glimpses.drain(sink);
        let mut has_found_any = false;
        for thread in Vec::from_iter(sink.followed.threads()) {
            if let Some(Some(ring)) = self.rings.get_mut(&thread) {
                has_found_any |= ring.drain(thread, sink);
            }
            if let Some(Some(faults)) = self.faults.get_mut(&thread) {
                has_found_any |= faults.drain(thread, sink);
            }
        }
        // The event of a thread that has ended is readable for ever.
        if !has_found_any {
            sink.followed.retain(|thread| {
                self.rings_of(thread).next().is_none_or(|ring| !system::has_hung_up(descriptor(ring)))
            });
        }
    }
}
