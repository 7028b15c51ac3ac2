//! Samples one thread by its CPU time.

use mprof_record::samples::PERIOD_NS;
use perf_event::Sampler;
use perf_event::events::Software;

use super::events::{self, Fields, LOST_RECORD, MAPPING_RECORD, SAMPLE_RECORD};
use super::sink::{LOST_SAMPLES, Sink};
use super::taken::Taken;

/// Room for 15 samples, of which a look finds 10 at most unless it is late. A user may lock 516 KiB for
/// each CPU, and `ulimit -l` on top.
const RING_BYTES: usize = 128 << 10;
/// A sample that is read at once takes over 1% of a period from its thread, and a long run needs fewer. So after
/// each of these times in such samples, they come half as often.
const HALVE_AFTER_NS: [u64; 2] = [10_000_000_000, 30_000_000_000];

pub struct CpuTime {
    pub ring: Sampler,
    /// The periods that one sample stands for.
    periods: u64,
    followed_ns: u64,
}

impl CpuTime {
    /// Fails without a reason if the thread has ended.
    pub fn attach(thread: u32, is_on: bool) -> Result<Self, Option<String>> {
        let ring = events::attach(Software::CPU_CLOCK, PERIOD_NS, RING_BYTES, thread, is_on)?;
        Ok(Self { ring, periods: 1, followed_ns: 0 })
    }

    /// Whether there was any record.
    pub fn drain(&mut self, thread: u32, sink: &mut Sink) -> bool {
        let mut has_found_any = false;
        while let Some(record) = self.ring.next_record() {
            let body = &mut Fields(&record.to_contiguous());
            match record.ty() {
                SAMPLE_RECORD => {
                    if let Some(sample) = body.sample(thread, sink.time) {
                        sink.take(&Taken { periods: self.periods, ..sample });
                    }
                    self.followed_ns += u64::from(sink.followed.has(thread)) * self.periods * PERIOD_NS;
                }
                MAPPING_RECORD => _ = take_mapping(body, sink),
                LOST_RECORD => sink.warn(LOST_SAMPLES),
                _ => {}
            }
            has_found_any = true;
        }
        // The ring is empty now, so no sample gets the wrong weight.
        let wanted = 1 << HALVE_AFTER_NS.partition_point(|&after| after <= self.followed_ns);
        if wanted != self.periods && events::set_period(&self.ring, wanted * PERIOD_NS) {
            self.periods = wanted;
        }
        has_found_any
    }
}

/// It comes in order with the samples, so a library is known even if another soon takes its place.
fn take_mapping(body: &mut Fields<'_>, sink: &mut Sink) -> Option<()> {
    let (_ids, start, length, file_offset) = (body.word()?, body.word()?, body.word()?, body.word()?);
    let path = body.0.split(|&byte| byte == 0).next()?;
    sink.code.map(start..start.checked_add(length)?, file_offset, path);
    Some(())
}
