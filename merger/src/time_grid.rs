//! The intervals into which a profile divides the run. Each rank has its own, which are shared out among these.

use std::ops::Range;

use mprof_store::rank::RankFile;
use serde::{Deserialize, Serialize};

const MOST_INTERVALS: u64 = 64;
const LEAST_STEP_NS: u64 = 50_000_000;
/// The ranks of one world leave `MPI_Init` together. Where they seem further apart than this, their clocks are.
const MOST_LAG_NS: u64 = 2_000_000_000;

/// When a rank lived, by the clock of its node.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Life {
    is_spawned: bool,
    started_unix_ns: u64,
    length_ns: u64,
}

impl Life {
    pub fn of(file: &RankFile) -> Option<Self> {
        let (is_spawned, started_unix_ns) = (!file.process.world.is_empty(), file.process.started_unix_ns);
        Some(Self { is_spawned, started_unix_ns, length_ns: file.over_time.last()?.to_ns })
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TimeGrid {
    origin_unix_ns: u64,
    step_ns: u64,
    end_ns: u64,
}

impl TimeGrid {
    pub fn new(lives: impl Iterator<Item = Life> + Clone) -> Self {
        let origin_unix_ns = lives.clone().map(|life| life.started_unix_ns).min().unwrap_or(0);
        let unsized_grid = Self { origin_unix_ns, ..Self::default() };
        let ends = lives.map(|life| unsized_grid.start_of(life).saturating_add(life.length_ns));
        let end_ns = ends.max().unwrap_or(0);
        let mut round_steps = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
        let fits = |&step_ns: &u64| step_ns >= LEAST_STEP_NS && end_ns.div_ceil(step_ns) <= MOST_INTERVALS;
        Self { origin_unix_ns, step_ns: round_steps.find(fits).unwrap_or(u64::MAX), end_ns }
    }

    pub fn count(&self) -> usize {
        self.end_ns.div_ceil(self.step_ns.max(1)) as usize
    }

    pub fn interval(&self, number: usize) -> Range<u64> {
        let from_ns = number as u64 * self.step_ns;
        from_ns..from_ns.saturating_add(self.step_ns).min(self.end_ns)
    }

    /// The intervals that a row of the file's `over_time` overlaps, each with its share of that row.
    pub fn shares(&self, file: &RankFile, row: usize) -> impl Iterator<Item = (usize, f64)> + use<> {
        let (grid, start_ns) = (*self, Life::of(file).map_or(0, |life| self.start_of(life)));
        let end_of = |row: usize| start_ns.saturating_add(file.over_time[row].to_ns).min(self.end_ns);
        let (from_ns, to_ns) = (row.checked_sub(1).map_or(start_ns, end_of), end_of(row));
        let numbers =
            if from_ns < to_ns { from_ns / grid.step_ns..to_ns.div_ceil(grid.step_ns) } else { 0..0 };
        numbers.map(move |number| {
            let interval = grid.interval(number as usize);
            let overlap_ns = interval.end.min(to_ns) - interval.start.max(from_ns);
            (number as usize, overlap_ns as f64 / (to_ns - from_ns) as f64)
        })
    }

    fn start_of(&self, life: Life) -> u64 {
        let lag_ns = life.started_unix_ns.saturating_sub(self.origin_unix_ns);
        if life.is_spawned || lag_ns <= MOST_LAG_NS { lag_ns } else { 0 }
    }
}

pub fn part_of(time_ns: u64, share: f64) -> u64 {
    (time_ns as f64 * share + 0.5) as u64
}
