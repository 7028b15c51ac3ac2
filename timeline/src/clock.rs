//! Turns the ticks of one node into the job's time, in nanoseconds.
//!
//! *Local* time is the node's wall clock, counted from the job's first reading. A [`Correction`] makes it
//! agree with the other nodes. No step changes the order of two moments on one node.

use mprof_store::trace::ClockReading;

/// Keeps sums of times from overflowing, whatever a file claims. It is 36 years.
const FARTHEST_NS: f64 = (1u64 << 60) as f64;

#[derive(Debug)]
pub struct Clock {
    first: ClockReading,
    first_local: f64,
    nanoseconds_per_tick: f64,
    /// The wall times of the node's ranks lie within these local times.
    pub start: i64,
    pub end: i64,
    pub correction: Correction,
}

#[derive(Clone, Debug, Default)]
pub struct Correction {
    /// At the clock's `start`.
    pub offset: f64,
    pub drift: f64,
    /// Further offsets at even steps from `start` to `end`, for a drift that varies; or none.
    pub bends: Vec<f64>,
}

/// One moment on one node.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub local: i64,
    pub time: i64,
}

impl Clock {
    /// The rate comes from the monotonic clock, so a wall clock that was set during the run does no harm.
    pub fn new(first: ClockReading, last: ClockReading, job_unix_ns: u64) -> Self {
        let nanoseconds = last.monotonic_ns.saturating_sub(first.monotonic_ns).max(1);
        Self {
            first,
            first_local: first.unix_ns.wrapping_sub(job_unix_ns) as i64 as f64,
            nanoseconds_per_tick: nanoseconds as f64 / last.ticks.saturating_sub(first.ticks).max(1) as f64,
            start: 0,
            end: 0,
            correction: Correction::default(),
        }
    }

    pub fn local(&self, ticks: u64) -> i64 {
        let elapsed = ticks.wrapping_sub(self.first.ticks) as i64 as f64 * self.nanoseconds_per_tick;
        (self.first_local + elapsed).clamp(-FARTHEST_NS, FARTHEST_NS) as i64
    }

    pub fn time(&self, local: i64) -> i64 {
        let Correction { offset, drift, bends } = &self.correction;
        let mut shift = offset + drift * (local - self.start) as f64;
        if !bends.is_empty() {
            let (piece, share) = self.locate(local, bends.len() - 1);
            shift += bends[piece] * (1.0 - share) + bends[piece + 1] * share;
        }
        local + shift.clamp(-FARTHEST_NS, FARTHEST_NS) as i64
    }

    pub fn moment(&self, ticks: u64) -> Moment {
        let local = self.local(ticks);
        Moment { local, time: self.time(local) }
    }

    pub fn span(&self) -> f64 {
        (self.end - self.start).max(1) as f64
    }

    /// Which of so many equal pieces of the run holds a local time, and how far into that piece it is.
    pub fn locate(&self, local: i64, pieces: usize) -> (usize, f64) {
        let position = ((local - self.start) as f64 / self.span()).clamp(0.0, 1.0) * pieces as f64;
        let piece = (position as usize).min(pieces - 1);
        (piece, position - piece as f64)
    }
}
