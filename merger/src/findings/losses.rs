//! The wall time that was lost to waiting, by cause, and the measures of it.

use mprof_store::units::seconds;

use crate::reduction::{RankSummary, StretchSums};

/// Each is 0 unless it is notable and the program's own doing.
#[derive(Clone, Debug, Default)]
pub struct Losses {
    /// Some ranks have more work over the whole run.
    pub uneven_s: f64,
    /// Ranks have more work in turn: at different steps, or in different phases.
    pub turns_s: f64,
    /// Work is even, but ranks do it one after another.
    pub order_s: f64,
    /// For `order_s`: the ranks that hold others up, and the stretch in which they do.
    pub late_ranks: Vec<u32>,
    pub late_stretch: Option<u32>,
    /// What ranks lost by having no core; it need not be notable.
    pub contention_s: f64,
    /// The MPI time that all ranks have, without MPI-IO, and that none of the above accounts for.
    pub transfer_s: f64,
    /// When the last rank ended, if all finalized.
    pub longest_life_ns: Option<u64>,
}

impl Losses {
    /// Its waiting, with the time by which it finished before the last rank.
    pub fn idle_s(&self, rank: &RankSummary) -> f64 {
        seconds(rank.wait_ns) + self.early_s(rank)
    }

    pub fn early_s(&self, rank: &RankSummary) -> f64 {
        seconds(self.longest_life_ns.map_or(0, |longest| longest - life_ns(rank)))
    }

    /// Where a rank computes less than another, the upper end of its estimate is borne out that far.
    pub fn waited_for_busiest_s(&self, rank: &RankSummary, busiest: &RankSummary) -> f64 {
        (compute_s(busiest) - compute_s(rank)).min(seconds(rank.wait_upper_ns) + self.early_s(rank))
    }
}

pub fn compute_s(rank: &RankSummary) -> f64 {
    seconds(rank.compute_ns())
}

pub fn life_ns(rank: &RankSummary) -> u64 {
    rank.wall_ns.saturating_add(rank.paused_ns)
}

/// The time that even work in a stretch would save, were every pass through it followed by a barrier.
pub fn unevenness_s(stretch: &StretchSums) -> f64 {
    let longest_s = seconds(stretch.time.max());
    let between_ranks_s = longest_s - seconds(stretch.time.total()) / f64::from(stretch.time.count().max(1));
    // Other ranks' slow passes add to the longest rank's time at worst, but no pass outlasts the greatest.
    let others_bursts_s = seconds(stretch.bursts.total()) - seconds(stretch.bursts.max());
    let room_s = stretch.most_passes as f64 * seconds(stretch.greatest_ns) - longest_s;
    between_ranks_s + others_bursts_s.min(room_s).max(0.0)
}
