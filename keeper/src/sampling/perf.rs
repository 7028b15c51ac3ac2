//! Samples through one perf event for each thread. The rank notices nothing.

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;

use perf_event::Sampler;

use super::cpu_time::CpuTime;
use super::events::descriptor;
use super::faults::Faults;
use super::rationing::Rationing;
use super::sink::Sink;
use crate::counters::Threads;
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
    /// Its threads have no rings.
    pub rationing: Rationing,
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
            rationing: Rationing::new(pid),
            is_on: false,
        })
    }

    /// While an event is on, each of its thread's context switches sets a timer, and ranks switch often as MPI
    /// starts and ends.
    pub fn switch(&mut self, on: bool) {
        if std::mem::replace(&mut self.is_on, on) != on {
            self.rationing.end();
            self.faults.values_mut().flatten().for_each(|faults| faults.switch(on));
            for CpuTime { ring, .. } in self.rings.values_mut().flatten() {
                let _ = if on { ring.enable() } else { ring.disable() };
            }
        }
    }

    pub fn look(&mut self, threads: &Threads, sink: &mut Sink) {
        if self.is_on {
            self.rationing.look(threads, sink);
        }
        // From here on, a rationed thread's ledger counts its faults.
        for (_, faults) in self.faults.iter_mut().filter(|(thread, _)| self.rationing.has(**thread)) {
            faults.iter_mut().for_each(|faults| faults.switch(false));
        }
        for thread in threads.live().filter(|&thread| self.is_on && !self.rationing.has(thread)) {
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
        if self.rationing.has(self.pid) && !self.rings.contains_key(&self.pid) {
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
        // Even an event that is off costs a third as much at each switch, so a rationed thread keeps none.
        let is_over = |thread| self.rationing.has(thread) || thread != self.pid && !threads.is_live(thread);
        self.rings.retain(|&thread, _| !is_over(thread));
        let has_had_last_sample =
            |thread| !self.is_on || self.rationing.has(thread) || !threads.is_live(thread);
        for (_, faults) in self.faults.iter_mut().filter(|(thread, _)| has_had_last_sample(**thread)) {
            faults.iter_mut().for_each(|faults| faults.finish(sink));
        }
        self.faults.retain(|&thread, _| !is_over(thread));
    }

    /// Those that become readable at a sample which must be read at once.
    pub fn urgent(&self, followed: impl Iterator<Item = u32>) -> Vec<BorrowedFd<'_>> {
        followed
            .flat_map(|thread| self.rings_of(thread))
            .chain(self.rationing.glimpses.rings())
            .map(descriptor)
            .collect()
    }

    /// That of its time comes first.
    fn rings_of(&self, thread: u32) -> impl Iterator<Item = &Sampler> {
        let of_faults = self.faults.get(&thread).into_iter().flatten().map(|faults| &faults.ring);
        self.rings.get(&thread).into_iter().flatten().map(|time| &time.ring).chain(of_faults)
    }

    pub fn catch_up(&mut self, sink: &mut Sink) {
        self.rationing.glimpses.drain(sink);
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
