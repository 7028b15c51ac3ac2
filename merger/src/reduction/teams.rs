//! Sums parallel regions, and the time of all threads from which the hybrid efficiencies follow.

use std::collections::BTreeMap;

use mprof_store::profile::SpreadSums;
use mprof_store::rank::{ParallelRegion, RankFile};
use serde::{Deserialize, Serialize};

use super::call_sums::{Turn, merge_rows};
use super::plan::Plan;
use crate::keys::Keys;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TeamSums {
    /// As the plan numbers them.
    pub regions: Vec<ParallelSums>,
    pub times: TeamTimes,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ParallelSums {
    pub calls: u64,
    pub threads: u32,
    /// Its time, idle time, imbalance, and the time before it.
    pub times: [SpreadSums; 4],
}

/// Summed over threads and ranks. Each time is a part of the one before.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TeamTimes {
    pub threads: u64,
    /// Threads that idle while their rank is in MPI count as being in MPI.
    pub outside_mpi_ns: u128,
    /// Less the time for which threads were outside every team.
    pub employed_ns: u128,
    /// Less their waits for the busiest of the team.
    pub balanced_ns: u128,
    /// Less what even the busiest lost.
    pub useful_ns: u128,
}

impl TeamTimes {
    fn of(file: &RankFile) -> Self {
        let regions = &file.parallel_regions;
        let sum =
            |time: fn(&ParallelRegion) -> u64| regions.iter().map(|row| u128::from(time(row))).sum::<u128>();
        let threads = regions.iter().map(|region| u64::from(region.threads)).fold(1, u64::max);
        let (serial_ns, team_mpi_ns) = (u128::from(Self::serial_ns(file)), file.process.team_mpi_ns.into());
        let outside_mpi_ns =
            (u128::from(threads) * u128::from(available_ns(file))).saturating_sub(team_mpi_ns);
        let employed_ns =
            (serial_ns + sum(|row| row.team_ns)).saturating_sub(team_mpi_ns).min(outside_mpi_ns);
        let balanced_ns = employed_ns.saturating_sub(sum(|row| row.even_work_ns.saturating_sub(row.work_ns)));
        let useful_ns = balanced_ns.saturating_sub(sum(|row| row.team_ns.saturating_sub(row.even_work_ns)));
        Self { threads, outside_mpi_ns, employed_ns, balanced_ns, useful_ns }
    }

    /// The rank's compute time outside parallel regions.
    pub(super) fn serial_ns(file: &RankFile) -> u64 {
        file.parallel_regions
            .iter()
            .map(|region| region.total_ns)
            .fold(available_ns(file), u64::saturating_sub)
    }

    fn add(&mut self, other: Self) {
        self.threads += other.threads;
        self.outside_mpi_ns += other.outside_mpi_ns;
        self.employed_ns += other.employed_ns;
        self.balanced_ns += other.balanced_ns;
        self.useful_ns += other.useful_ns;
    }
}

/// The wall time, less the MPI calls between parallel regions.
fn available_ns(RankFile { process, .. }: &RankFile) -> u64 {
    process.wall_ns.saturating_sub(process.mpi_ns.saturating_sub(process.parallel_mpi_ns))
}

impl TeamSums {
    pub(super) fn new(plan: &Plan) -> Self {
        Self { regions: vec![ParallelSums::default(); plan.parallel_regions.len()], ..Self::default() }
    }

    pub(super) fn add(&mut self, plan: &Plan, file: &RankFile, keys: &Keys, (rows, at): Turn) {
        self.times.add(TeamTimes::of(file));
        // A compiler may make several regions of one line.
        let mut times = BTreeMap::<usize, [u64; 4]>::new();
        for region in &file.parallel_regions {
            let path = keys.path_in_row(region.path).and_then(|key| plan.tree.number(key));
            let Some(number) = path.and_then(|path| plan.parallel_regions.binary_search(&path).ok()) else {
                continue;
            };
            let sums = &mut self.regions[number];
            (sums.calls, sums.threads) =
                (sums.calls.saturating_add(region.calls), sums.threads.max(region.threads));
            let [idle_ns, uneven_ns] =
                [region.team_ns, region.even_work_ns].map(|time_ns| time_ns.saturating_sub(region.work_ns));
            let more = [region.total_ns, idle_ns, uneven_ns, region.before_ns];
            let own = times.entry(number).or_default();
            own.iter_mut().zip(more).for_each(|(sum, time_ns)| *sum = sum.saturating_add(time_ns));
        }
        for (number, times) in times {
            let spreads = self.regions[number].times.iter_mut();
            spreads.zip(times).for_each(|(sums, time_ns)| sums.add_in_turn(rows, at, time_ns));
        }
    }

    pub(super) fn close(&mut self, rows: &[u32]) {
        self.regions.iter_mut().flat_map(|sums| &mut sums.times).for_each(|sums| sums.close(rows));
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.times.add(other.times);
        merge_rows(&mut self.regions, other.regions, |sums, other| {
            (sums.calls, sums.threads) =
                (sums.calls.saturating_add(other.calls), sums.threads.max(other.threads));
            sums.times.iter_mut().zip(&other.times).for_each(|(sums, other)| sums.merge(other));
        });
    }
}
