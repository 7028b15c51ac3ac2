//! Decides whose page faults those are that had no sample: the ring was full, or the burst ended before the next one.

use std::time::{Duration, Instant};

use super::fault_paths::{FaultPaths, Frames};

/// A fast burst fills the ring well within this time. Older samples may be of other code.
const SPAN: Duration = Duration::from_millis(5);
const PAUSE_BETWEEN_BURSTS: Duration = Duration::from_millis(100);

/// One in MPI or outside the wall time has no frames, and its faults do not count.
type Sample = (Instant, Option<Frames>);

/// The latest samples.
#[derive(Default)]
pub struct Burst(Vec<Sample>);

impl Burst {
    pub fn note(&mut self, taken_at: Instant, frames: Option<Frames>) {
        self.0.retain(|&(earlier, _)| taken_at.duration_since(earlier) < SPAN);
        self.0.push((taken_at, frames));
    }

    pub fn has_ebbed(&self) -> bool {
        self.0.last().is_some_and(|(taken_at, _)| taken_at.elapsed() > PAUSE_BETWEEN_BURSTS)
    }

    pub fn share_out(&self, mut faults: u64, paths: &mut FaultPaths) {
        let samples = self.of_new_code().unwrap_or(&self.0);
        for (left, (_, frames)) in (1..=samples.len() as u64).rev().zip(samples) {
            let part = faults / left;
            faults -= part;
            frames.iter().for_each(|frames| paths.add_to(frames.clone(), part));
        }
        paths.add_unsampled(faults);
    }

    /// The last samples, if they agree on code that none before them had. That code follows the other, and does not
    /// take turns with it.
    fn of_new_code(&self) -> Option<&[Sample]> {
        let (_, last) = self.0.last()?;
        let since = &self.0[self.0.iter().position(|(_, frames)| frames == last)?..];
        (since.len() > 1 && since.iter().all(|(_, frames)| frames == last)).then_some(since)
    }
}
