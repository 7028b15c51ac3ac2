//! Decides whose page faults those are that had no sample: the ring was full, or the burst ended before the next one.

use std::time::{Duration, Instant};

use super::fault_paths::{FaultPaths, Frames};

/// A fast burst fills the ring well within this time. Older samples may be of other code.
const SPAN: Duration = Duration::from_millis(5);
const PAUSE_BETWEEN_BURSTS: Duration = Duration::from_millis(100);

/// The latest samples. Those in MPI or outside the wall time have no frames, and their faults do not count.
#[derive(Default)]
pub struct Burst(Vec<(Instant, Option<Frames>)>);

impl Burst {
    pub fn note(&mut self, taken_at: Instant, frames: Option<Frames>) {
        self.0.retain(|&(earlier, _)| taken_at.duration_since(earlier) < SPAN);
        self.0.push((taken_at, frames));
    }

    pub fn has_ebbed(&self) -> bool {
        self.0.last().is_some_and(|(taken_at, _)| taken_at.elapsed() > PAUSE_BETWEEN_BURSTS)
    }

    pub fn share_out(&self, mut faults: u64, paths: &mut FaultPaths) {
        for (left, (_, frames)) in (1..=self.0.len() as u64).rev().zip(&self.0) {
            let part = faults / left;
            faults -= part;
            frames.iter().for_each(|frames| paths.add_to(frames.clone(), part));
        }
        paths.add_unsampled(faults);
    }
}
