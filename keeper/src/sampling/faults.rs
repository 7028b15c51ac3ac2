//! Samples one thread's page faults. Their time is the kernel's, which an ordinary user may not sample.

use std::time::{Duration, Instant};

use perf_event::Sampler;
use perf_event::events::Software;

use super::burst::Burst;
use super::events::{self, Fields, SAMPLE_RECORD};
use super::sink::Sink;
use super::taken::Taken;

/// Room for 7 samples. Those that find none are not missed, since the burst shares out their faults.
const RING_BYTES: usize = 64 << 10;
/// A prime, so that it keeps step with no program.
const LEAST_PERIOD: u64 = 127;
/// A fault may take a microsecond or, for a huge page, a hundred. So the period follows their rate.
const WANTED_INTERVAL: Duration = Duration::from_millis(25);

pub struct Faults {
    pub ring: Sampler,
    is_on: bool,
    period: u64,
    /// The count that samples have stood for.
    shared_out: u64,
    burst: Burst,
    /// When the period was last weighed, and the count then.
    weighed: (Instant, u64),
}

impl Faults {
    pub fn attach(thread: u32, is_on: bool) -> Option<Self> {
        let ring = events::attach(Software::PAGE_FAULTS, LEAST_PERIOD, RING_BYTES, thread, is_on).ok()?;
        let (burst, weighed) = (Burst::default(), (Instant::now(), 0));
        Some(Self { ring, is_on, period: LEAST_PERIOD, shared_out: 0, burst, weighed })
    }

    pub fn switch(&mut self, on: bool) {
        if std::mem::replace(&mut self.is_on, on) != on {
            let _ = if on { self.ring.enable() } else { self.ring.disable() };
        }
    }

    /// Whether there was any record.
    pub fn drain(&mut self, thread: u32, sink: &mut Sink) -> bool {
        let (mut bodies, mut has_found_any) = (Vec::new(), false);
        while let Some(record) = self.ring.next_record() {
            bodies.extend((record.ty() == SAMPLE_RECORD).then(|| record.to_vec()));
            has_found_any = true;
        }
        if !has_found_any && self.period == LEAST_PERIOD {
            if self.burst.has_ebbed() {
                self.finish(sink);
            }
            return false;
        }
        let Ok(count) = self.ring.read() else { return has_found_any };
        for body in &bodies {
            let Some((count, sample)) = Fields(body).counted_sample(thread, sink.time) else { continue };
            if sample.ticks >= sink.record.header().wall_time().end {
                self.settle(count, sink);
            } else if count > self.shared_out {
                sink.take(&Taken { faults: count - self.shared_out, ..sample });
                self.shared_out = count;
            } else {
                continue;
            }
            self.burst.note(Instant::now() - sink.age(sample.ticks), sink.fault_paths.latest.take());
        }
        if count.saturating_sub(self.shared_out) >= self.period {
            self.give_to_burst(count, sink);
        }
        self.weigh_period(count, sink);
        has_found_any
    }

    /// Call it after `drain`, when no further sample of the last burst will come.
    pub fn finish(&mut self, sink: &mut Sink) {
        if let Ok(count) = self.ring.read() {
            self.settle(count, sink);
        }
    }

    /// The faults since the last sample are the end of its burst. The next sample may lie in quite other code.
    fn settle(&mut self, count: u64, sink: &mut Sink) {
        self.give_to_burst(count, sink);
        self.burst = Burst::default();
    }

    fn give_to_burst(&mut self, count: u64, sink: &mut Sink) {
        self.burst.share_out(count.saturating_sub(self.shared_out), &mut sink.fault_paths);
        self.shared_out = self.shared_out.max(count);
    }

    fn weigh_period(&mut self, count: u64, sink: &mut Sink) {
        let (elapsed, faults) = (self.weighed.0.elapsed(), count.saturating_sub(self.weighed.1));
        if elapsed < 2 * WANTED_INTERVAL && faults < 4 * self.period {
            return;
        }
        self.weighed = (Instant::now(), count);
        let wanted =
            ((faults as f64 * WANTED_INTERVAL.div_duration_f64(elapsed)) as u64 | 1).max(LEAST_PERIOD);
        let has_changed = wanted > 2 * self.period
            || wanted < self.period / 2
            || wanted == LEAST_PERIOD && wanted < self.period;
        if has_changed && events::set_period(&self.ring, wanted) {
            if wanted < self.period {
                self.settle(count, sink);
                // Otherwise the kernel waits one more of the old periods, unless the thread leaves its CPU.
                let was_on = self.is_on;
                self.switch(false);
                self.switch(was_on);
            }
            self.period = wanted;
        }
    }
}
