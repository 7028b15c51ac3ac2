//! Turns the ticks of a rank's clock into nanoseconds.

use mprof_record::Header;
use mprof_record::clock::Clock;

/// The present moment, and the length of a tick as measured up to it.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    pub now: u64,
    pub(super) now_monotonic_ns: u64,
    pub(super) nanoseconds_per_tick: f64,
}

impl Time {
    pub fn of(header: &Header) -> Self {
        let reading = header.clock().reading();
        let nanoseconds_per_tick = match header.clock() {
            Clock::Monotonic => 1.0,
            Clock::Cycles => reading.nanoseconds_per_tick_since(header.origin()),
        };
        Self { now: reading.ticks, now_monotonic_ns: reading.monotonic_ns, nanoseconds_per_tick }
    }

    pub fn ns(self, ticks: u64) -> u64 {
        (ticks as f64 * self.nanoseconds_per_tick).round() as u64
    }

    pub fn ns_since(self, moment: u64) -> u64 {
        self.ns(self.now.saturating_sub(moment))
    }

    /// A past moment of the monotonic clock, in ticks.
    pub fn ticks_at(self, monotonic_ns: u64) -> u64 {
        let ago = self.now_monotonic_ns.saturating_sub(monotonic_ns) as f64 / self.nanoseconds_per_tick;
        self.now.saturating_sub(ago as u64)
    }
}
