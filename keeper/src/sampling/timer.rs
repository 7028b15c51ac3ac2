//! Collects the samples that the shim takes with `--sample timer`, and tells new threads to begin.

use std::collections::BTreeSet;

use mprof_record::Record;
use mprof_record::samples::{TIMER_SIGNAL, TimerSamples};

use super::sink::{LOST_SAMPLES, Sink};
use super::taken::Taken;
use crate::counters::Threads;
use crate::system;

pub const UNAVAILABLE: &str =
    "no hot functions (--sample timer found SIGURG in use, or too little room under `ulimit -f` or `-v`)";
/// A timer outlives its thread, and counts against `ulimit -i`.
const MOST_TIMERS: usize = 512;

pub struct Timer {
    pid: u32,
    told: BTreeSet<u32>,
}

impl Timer {
    pub fn new(pid: u32) -> Self {
        Self { pid, told: BTreeSet::new() }
    }

    pub fn is_ready(record: Record) -> bool {
        TimerSamples::of(record).is_some()
    }

    pub fn drain(&mut self, sink: &mut Sink) {
        let Some(samples) = TimerSamples::of(sink.record) else { return };
        samples.drain(|sample| {
            sink.heed_unloading(sample.ticks);
            sink.take(&Taken {
                thread: sample.thread_id,
                cpu: sample.cpu,
                ticks: sample.ticks,
                periods: sample.periods.into(),
                faults: 0,
                registers: sample.registers,
                stack: sample.stack.get(..sample.stack_bytes as usize).unwrap_or_default(),
            });
        });
        if samples.lost() > 0 {
            sink.warn(LOST_SAMPLES);
        }
        samples.await_next(sink.followed.threads().next().is_some());
    }

    pub fn look(&mut self, threads: &Threads, sink: &mut Sink) {
        self.drain(sink);
        if sink.record.header().wall_end.get() != 0 || !Self::is_ready(sink.record) {
            return;
        }
        // The signal would cut a sleep short, so it goes only to threads that are running.
        for thread in threads.live().filter(|&thread| threads.is_busy(thread)) {
            if self.told.contains(&thread) || !threads.is_running(thread) {
                continue;
            }
            if self.told.len() == MOST_TIMERS {
                return sink.warn(format!("some threads have no samples (over {MOST_TIMERS} threads)"));
            }
            if system::signal_thread(self.pid, thread, TIMER_SIGNAL) {
                self.told.insert(thread);
            }
        }
    }
}
