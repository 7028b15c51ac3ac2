//! Sums the parts of compute: for each rank, and for each interval of the run.

use mprof_store::profile::{RankInterval, RankParts, SpreadSums};
use mprof_store::rank::RankFile;
use mprof_store::terms::{Part, Parts};
use mprof_store::units::seconds;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::call_sums::merge_rows;
use super::plan::Plan;
use super::teams::TeamTimes;
use crate::keys::Keys;
use crate::time_grid::part_of;

/// Of a larger job, the profile keeps the intervals of so many ranks, evenly spaced.
const MOST_RANKS_OVER_TIME: u32 = 256;

type PartTimes = [u64; Part::COUNT];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AccountSums {
    /// With their rows.
    pub ranks: Vec<(u32, RankParts)>,
    pub parts: [SpreadSums; Part::COUNT],
    pub before_init: SpreadSums,
    pub after_finalize: SpreadSums,
    pub intervals: Vec<IntervalSums>,
    pub rank_intervals: Vec<RankInterval>,
    /// By interval and path.
    pub paths: FxHashMap<(u32, u32), u128>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct IntervalSums {
    pub mpi: SpreadSums,
    pub compute: SpreadSums,
    pub parts: [SpreadSums; Part::COUNT],
}

impl AccountSums {
    pub(super) fn new(plan: &Plan) -> Self {
        Self { intervals: vec![IntervalSums::default(); plan.grid.count()], ..Self::default() }
    }

    pub(super) fn add(&mut self, plan: &Plan, file: &RankFile, keys: &Keys, row: u32) {
        let (process, parts) = (&file.process, parts_of(file));
        if let Some(parts) = parts {
            self.parts.iter_mut().zip(parts).for_each(|(sums, time_ns)| sums.add(row, time_ns));
            self.add_intervals(plan, file, keys, row);
        }
        process.before_init_ns.inspect(|&time_ns| self.before_init.add(row, time_ns));
        process.after_finalize_ns.inspect(|&time_ns| self.after_finalize.add(row, time_ns));
        let own = RankParts {
            has_parts: parts.is_some(),
            compute: in_seconds(parts.unwrap_or_default()),
            before_init_s: process.before_init_ns.map(seconds),
            before_init: in_seconds(process.before_init.to_array()),
            read_before_init_bytes: process.read_before_init_bytes,
            after_finalize_s: process.after_finalize_ns.map(seconds),
            serial_s: (!file.parallel_regions.is_empty()).then(|| seconds(TeamTimes::serial_ns(file))),
        };
        self.ranks.extend((own != RankParts::default()).then_some((row, own)));
    }

    fn add_intervals(&mut self, plan: &Plan, file: &RankFile, keys: &Keys, row: u32) {
        let mut times = vec![(0u64, PartTimes::default()); self.intervals.len()];
        for (at, own) in file.over_time.iter().enumerate() {
            for (interval, share) in plan.grid.shares(file, at) {
                let (mpi_ns, parts) = &mut times[interval];
                *mpi_ns = mpi_ns.saturating_add(part_of(own.mpi_ns, share));
                add_parts(parts, own.compute.to_array().map(|time_ns| part_of(time_ns, share)));
            }
        }
        let is_kept = row.is_multiple_of(plan.row_count().div_ceil(MOST_RANKS_OVER_TIME));
        for ((interval, sums), (mpi_ns, parts)) in (0..).zip(&mut self.intervals).zip(times) {
            sums.mpi.add(row, mpi_ns);
            sums.compute.add(row, parts.into_iter().fold(0, u64::saturating_add));
            sums.parts.iter_mut().zip(parts).for_each(|(sums, time_ns)| sums.add(row, time_ns));
            if is_kept {
                let (mpi_s, compute) = (seconds(mpi_ns), in_seconds(parts));
                self.rank_intervals.push(RankInterval { rank_row: row, interval, mpi_s, compute });
            }
        }
        for hot in &file.hot_over_time {
            let Some(path) = hot.path.and_then(|path| plan.tree.number(keys.path_in_row(path)?)) else {
                continue;
            };
            for (interval, share) in plan.grid.shares(file, hot.interval as usize) {
                *self.paths.entry((interval as u32, path)).or_default() +=
                    u128::from(part_of(hot.total_ns, share));
            }
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.ranks.extend(other.ranks);
        merge_parts(&mut self.parts, &other.parts);
        self.before_init.merge(&other.before_init);
        self.after_finalize.merge(&other.after_finalize);
        merge_rows(&mut self.intervals, other.intervals, |sums, other| {
            sums.mpi.merge(&other.mpi);
            sums.compute.merge(&other.compute);
            merge_parts(&mut sums.parts, &other.parts);
        });
        self.rank_intervals.extend(other.rank_intervals);
        other.paths.into_iter().for_each(|(key, time_ns)| *self.paths.entry(key).or_default() += time_ns);
    }
}

/// They add up to its compute time. A running rank's intervals end a moment before its totals do.
pub(super) fn parts_of(file: &RankFile) -> Option<PartTimes> {
    file.over_time.first()?;
    let mut parts = PartTimes::default();
    file.over_time.iter().for_each(|interval| add_parts(&mut parts, interval.compute.to_array()));
    let mut rest_ns = file.process.wall_ns.saturating_sub(file.process.mpi_ns);
    // Those that were timed come before those that were estimated.
    for part in [Part::Io, Part::Threads, Part::Gpu, Part::Blocked, Part::NoCpu, Part::Kernel] {
        parts[part as usize] = parts[part as usize].min(rest_ns);
        rest_ns -= parts[part as usize];
    }
    parts[Part::Work as usize] = rest_ns;
    Some(parts)
}

fn add_parts(sums: &mut PartTimes, more: PartTimes) {
    sums.iter_mut().zip(more).for_each(|(sum, time_ns)| *sum = sum.saturating_add(time_ns));
}

fn merge_parts(sums: &mut [SpreadSums], others: &[SpreadSums]) {
    sums.iter_mut().zip(others).for_each(|(sums, other)| sums.merge(other));
}

fn in_seconds(parts: PartTimes) -> Parts<f64> {
    Parts::from_fn(|part| seconds(parts[part as usize]))
}
