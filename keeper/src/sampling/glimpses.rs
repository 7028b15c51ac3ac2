//! Samples threads that cannot afford a lasting perf event. Each gets one only for a short window now and then.
//!
//! The event's period is a random part of the window, and only its first overflow counts. So every moment that the
//! thread spends on a CPU has the same chance of a sample, however little of the window it gets.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use mprof_record::clock::monotonic_ns;
use mprof_record::samples::PERIOD_NS;
use perf_event::Sampler;
use perf_event::events::Software;

use super::events::{self, Fields, SAMPLE_RECORD};
use super::ledger::{Ledger, USUAL_PERIODS};
use super::sink::Sink;
use super::taken::Taken;
use crate::system;

/// There is one window in each cycle.
const CYCLE_NS: u64 = USUAL_PERIODS * PERIOD_NS;
const WINDOW_NS: u64 = CYCLE_NS / 20;
/// A shorter one would keep the thread in the timer's interrupt.
const LEAST_PERIOD_NS: u64 = 50_000;
/// Room for one sample.
const RING_BYTES: usize = 16 << 10;

struct Glimpse {
    ring: Sampler,
    period_ns: u64,
    /// On the monotonic clock.
    end_ns: u64,
}

#[derive(Default)]
pub struct Glimpses {
    pub threads: BTreeMap<u32, Ledger>,
    chance: RandomState,
    /// The present or the next one, on the monotonic clock.
    window: Option<Range<u64>>,
    is_open: bool,
    /// The events that have had no sample in the open window.
    events: BTreeMap<u32, Glimpse>,
}

impl Glimpses {
    pub fn is_idle(&self) -> bool {
        self.threads.is_empty() && self.window.is_none()
    }

    pub fn rings(&self) -> impl Iterator<Item = &Sampler> {
        self.events.values().map(|glimpse| &glimpse.ring)
    }

    /// Opens or closes the window. Returns how many nanoseconds later that is due again.
    pub fn tend(&mut self, sink: &mut Sink) -> u64 {
        let now = monotonic_ns();
        let mut window = self.window.clone().unwrap_or_else(|| self.window_after(now));
        if self.is_open && now >= window.end {
            self.drain(sink);
            self.events.clear();
            (window, self.is_open) = (self.window_after(window.end), false);
        }
        if !self.is_open && now >= window.start {
            let attach = |&thread: &u32| {
                let period_ns = (self.chance.hash_one((now, thread)) % WINDOW_NS).max(LEAST_PERIOD_NS);
                let ring = events::attach(Software::CPU_CLOCK, period_ns, RING_BYTES, thread, false);
                Some((thread, Glimpse { ring: sink.attached(ring)?, period_ns, end_ns: 0 }))
            };
            self.events = self.threads.keys().filter_map(attach).collect();
            // A window that opens late is as long as any other, for each thread.
            self.events.retain(|_, glimpse| {
                glimpse.end_ns = monotonic_ns() + WINDOW_NS;
                events::enable_once(&glimpse.ring)
            });
            (window, self.is_open) = (now..monotonic_ns() + WINDOW_NS, true);
        }
        let due = if self.is_open { window.end } else { window.start };
        self.window = Some(window).filter(|_| self.is_open || !self.threads.is_empty());
        due.saturating_sub(monotonic_ns())
    }

    /// Takes the samples that have come, and closes their events.
    pub fn drain(&mut self, sink: &mut Sink) {
        self.events.retain(|&thread, Glimpse { ring, period_ns, end_ns }| {
            // So it is after its sample, and after its thread's end.
            let is_over = system::has_hung_up(events::descriptor(ring));
            while let Some(record) = ring.next_record() {
                if record.ty() != SAMPLE_RECORD {
                    continue;
                }
                // An overflow within the kernel leaves no sample, and the next must not stand in for it.
                if let Some((cpu_ns, sample)) =
                    Fields(&record.to_contiguous()).counted_sample(thread, sink.time)
                    && cpu_ns < 2 * *period_ns
                    && sample.ticks <= sink.time.ticks_at(*end_ns)
                    && let Some(periods) = self.threads.get_mut(&thread).map(Ledger::weigh_sample)
                {
                    sink.heed_unloading(sample.ticks);
                    sink.take(&Taken { periods, ..sample });
                }
                return false;
            }
            !is_over
        });
    }

    /// The first that ends after this moment. Each lies at a random place, so that they keep step with no program.
    fn window_after(&self, moment_ns: u64) -> Range<u64> {
        let of_cycle = |cycle: u64| {
            let start = cycle * CYCLE_NS + self.chance.hash_one(cycle) % (CYCLE_NS - WINDOW_NS);
            start..start + WINDOW_NS
        };
        let cycle = moment_ns / CYCLE_NS;
        Some(of_cycle(cycle)).filter(|window| window.end > moment_ns).unwrap_or_else(|| of_cycle(cycle + 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cycle_has_one_window_at_a_place_of_its_own() {
        let glimpses = Glimpses::default();
        let all = std::iter::successors(Some(glimpses.window_after(0)), |last| {
            Some(glimpses.window_after(last.end))
        });
        let all = Vec::from_iter(all.take(1000));
        assert!(
            all.iter()
                .zip(0..)
                .all(|(window, cycle)| [window.start, window.end].map(|at| at / CYCLE_NS) == [cycle; 2])
        );
        let early = all.iter().filter(|window| window.start % CYCLE_NS < CYCLE_NS / 2).count();
        assert!((400..650).contains(&early), "{early}");
    }
}
