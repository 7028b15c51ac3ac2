//! Sums a site's or a function's calls over the ranks that the user chose.

use mprof_store::profile::{RankSite, Spread, SpreadSums};
use mprof_store::terms::Volume;
use mprof_store::units::nanoseconds;

#[derive(Default)]
pub(crate) struct CallTotals {
    volume: Volume,
    time: SpreadSums,
    wait: SpreadSums,
}

impl CallTotals {
    /// Adds all rows of `ranks[at]`. The ranks ascend and come in order; one that never comes counts as 0.
    pub fn add_rank<'a>(&mut self, ranks: &[u32], at: usize, rows: impl Iterator<Item = &'a RankSite>) {
        let (mut time_ns, mut wait_ns) = (0u64, 0u64);
        for row in rows {
            self.volume += row.volume;
            time_ns = time_ns.saturating_add(nanoseconds(row.time_s));
            wait_ns = wait_ns.saturating_add(nanoseconds(row.wait_s));
        }
        self.time.add_in_turn(ranks, at, time_ns);
        self.wait.add_in_turn(ranks, at, wait_ns);
    }

    /// The volume, the time and the waiting.
    pub fn finish(self, ranks: &[u32]) -> (Volume, Spread, Spread) {
        let spread = |mut sums: SpreadSums| {
            sums.close(ranks);
            sums.spread(ranks.len() as u32, 1e9, |rank| rank)
        };
        (self.volume, spread(self.time), spread(self.wait))
    }
}
