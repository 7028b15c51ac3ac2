//! The second pass: sums over ranks, in integers, in tables that the plan has numbered.

use std::collections::BTreeMap;

use mprof_store::profile::SpreadSums;
use mprof_store::rank::RankFile;
use mprof_store::terms::Line;
use mprof_store::trace::SiteWait;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::account::AccountSums;
use super::call_sums::{CallTables, PackedRow, Turn, merge_rows};
use super::file_sums::FileTable;
use super::keyed_file::KeyedFile;
use super::named::NamedAddresses;
use super::plan::Plan;
use super::rank_summary::{RankSummary, blocked_ns, others};
use super::teams::TeamSums;
use super::traffic::Matrices;
use crate::activity::ActivitySums;
use crate::keys::Keys;
use crate::symbols::Symbols;
use crate::traced_waits::replace_by_measured;
use crate::waits::{burst_ns, class_of};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sums {
    pub(crate) summaries: Vec<RankSummary>,
    /// From the rank with the lowest row.
    pub(crate) identity: Option<(u32, JobIdentity)>,
    /// With the rows of the ranks that gave each.
    pub(crate) warnings: BTreeMap<String, Vec<u32>>,
    pub(crate) calls: CallTables,
    pub(crate) stretches: Vec<StretchSums>,
    /// The times of the plan's `shared_site_pairs`.
    pub(crate) site_pairs: Vec<SpreadSums>,
    pub(crate) regions: Vec<RegionSums>,
    pub(crate) traffic: Matrices,
    pub(crate) activity: ActivitySums,
    pub(crate) account: AccountSums,
    pub(crate) files: FileTable,
    pub(crate) teams: TeamSums,
    /// By row: the longest that any one rank waited in calls that involved this one.
    pub(crate) blame_ns: FxHashMap<u32, u64>,
    pub(crate) named: NamedAddresses,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct JobIdentity {
    pub program: Vec<Line>,
    pub job_id: String,
    pub mpi_library: String,
    pub layers_off: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StretchSums {
    pub count: u64,
    /// On any one rank.
    pub most_passes: u64,
    pub time: SpreadSums,
    pub greatest_ns: u64,
    /// The time of the plan's slow ranks.
    pub slow_ns: u128,
    /// Each rank's time above its own quickest pass.
    pub bursts: SpreadSums,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RegionSums {
    pub calls: u64,
    pub time: SpreadSums,
    pub mpi: SpreadSums,
    pub compute: SpreadSums,
}

impl StretchSums {
    fn merge(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.most_passes = self.most_passes.max(other.most_passes);
        self.time.merge(&other.time);
        self.greatest_ns = self.greatest_ns.max(other.greatest_ns);
        self.slow_ns += other.slow_ns;
        self.bursts.merge(&other.bursts);
    }
}

impl RegionSums {
    fn merge(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.time.merge(&other.time);
        self.mpi.merge(&other.mpi);
        self.compute.merge(&other.compute);
    }
}

impl Sums {
    pub fn merge(&mut self, other: Self) {
        self.summaries.extend(other.summaries);
        self.identity = self.identity.take().into_iter().chain(other.identity).min_by_key(|&(row, _)| row);
        for (warning, rows) in other.warnings {
            self.warnings.entry(warning).or_default().extend(rows);
        }
        self.calls.merge(other.calls);
        merge_rows(&mut self.stretches, other.stretches, StretchSums::merge);
        merge_rows(&mut self.site_pairs, other.site_pairs, SpreadSums::merge);
        merge_rows(&mut self.regions, other.regions, RegionSums::merge);
        other.blame_ns.into_iter().for_each(|(row, waited_ns)| self.blame(row, waited_ns));
        self.traffic.merge(other.traffic);
        self.activity.merge(other.activity);
        self.account.merge(other.account);
        self.files.merge(other.files);
        self.teams.merge(other.teams);
        self.named.merge(other.named);
    }

    pub(super) fn new(plan: &Plan) -> Self {
        Self {
            calls: CallTables::new(plan),
            stretches: vec![StretchSums::default(); plan.stretches.rows.len()],
            site_pairs: vec![
                SpreadSums::default();
                plan.shared_site_pairs
                    .iter()
                    .flatten()
                    .max()
                    .map_or(0, |&last| last as usize + 1)
            ],
            regions: vec![RegionSums::default(); plan.regions.rows.len()],
            account: AccountSums::new(plan),
            files: FileTable::new(plan),
            teams: TeamSums::new(plan),
            ..Self::default()
        }
    }

    /// Adds the next rank of a batch, and returns its calls by site, costliest first.
    pub(super) fn add(
        &mut self,
        plan: &Plan,
        keyed: &KeyedFile,
        measured: Option<&[SiteWait]>,
        symbols: &Symbols,
        turn: Turn,
    ) -> Vec<PackedRow> {
        let KeyedFile { file, keys, .. } = keyed;
        let row = turn.0[turn.1];
        let mut waits = plan.baselines.estimate(file, keys);
        if let Some(measured) = measured {
            replace_by_measured(file, measured, &mut waits);
        }
        let mut summary = RankSummary::new(plan, row, keyed, &waits);
        summary.lateness_ns = self.add_stretches(plan, file, keys, turn);
        self.add_regions(plan, file, keys, turn);
        self.activity.add(file, row, symbols, &plan.grid);
        self.account.add(plan, file, keys, row);
        self.files.add(plan, keyed, turn);
        self.teams.add(plan, file, keys, turn);
        self.traffic.add(plan.locate(row).0, file, plan.traffic_block);
        for peer in others(file) {
            self.blame(row - file.rank + peer.rank, blocked_ns(peer).min(summary.point_to_point.wait_ns));
        }
        for warning in &file.warnings {
            self.warnings.entry(warning.text.clone()).or_default().push(row);
        }
        self.identity.get_or_insert_with(|| {
            let (job_id, mpi_library) = (file.process.job_id.clone(), file.process.mpi_library.clone());
            let layers_off = file.process.layers_off.clone();
            (row, JobIdentity { program: file.command.clone(), job_id, mpi_library, layers_off })
        });
        self.summaries.push(summary);
        self.calls.add(plan, keyed, &waits, turn)
    }

    /// Ends a batch.
    pub(super) fn close(&mut self, rows: &[u32]) {
        self.calls.close(rows);
        self.files.close(rows);
        self.teams.close(rows);
        let spreads = (self.regions.iter_mut().flat_map(|sums| [&mut sums.time, &mut sums.mpi]))
            .chain(self.stretches.iter_mut().map(|sums| &mut sums.time))
            .chain(&mut self.site_pairs);
        spreads.for_each(|spread_sums| spread_sums.close(rows));
    }

    fn blame(&mut self, row: u32, waited_ns: u64) {
        let longest = self.blame_ns.entry(row).or_default();
        *longest = waited_ns.max(*longest);
    }

    /// Returns the rank's lateness. Its compute time is that of one thread, and so are its stretches.
    fn add_stretches(&mut self, plan: &Plan, file: &RankFile, keys: &Keys, (rows, at): Turn) -> u64 {
        let own = file.stretches.iter().filter(|stretch| stretch.thread == file.process.busiest_thread);
        let mut passes = Vec::with_capacity(file.stretches.len());
        passes.extend(own.filter_map(|stretch| {
            let (after, before) = keys.stretch(stretch)?;
            let number = plan.stretches.number((plan.tree.number(after)?, plan.tree.number(before)?))?;
            Some((number, [stretch.count, stretch.total_ns, burst_ns(stretch), stretch.greatest_ns]))
        }));
        join_alike(&mut passes, |sum, &[count, total_ns, burst_ns, greatest_ns]| {
            sum.iter_mut()
                .zip([count, total_ns, burst_ns])
                .for_each(|(sum, more)| *sum = sum.saturating_add(more));
            sum[3] = sum[3].max(greatest_ns);
        });
        let of_shared_pair = |&(number, [_, total_ns, ..]): &(u32, [u64; 4])| {
            Some((plan.shared_site_pairs[number as usize]?, total_ns))
        };
        let mut by_sites: Vec<(u32, u64)> = passes.iter().filter_map(of_shared_pair).collect();
        join_alike(&mut by_sites, |sum, &more| *sum = sum.saturating_add(more));
        for (pair, total_ns) in by_sites {
            self.site_pairs[pair as usize].add_in_turn(rows, at, total_ns);
        }
        let is_slow = plan.slow_rows.contains(&rows[at]);
        let mut lateness_ns = 0u64;
        for (number, [count, total_ns, burst_ns, greatest_ns]) in passes {
            let sums = &mut self.stretches[number as usize];
            sums.count = sums.count.saturating_add(count);
            sums.most_passes = sums.most_passes.max(count);
            sums.time.add_in_turn(rows, at, total_ns);
            sums.greatest_ns = sums.greatest_ns.max(greatest_ns);
            sums.slow_ns += if is_slow { total_ns.into() } else { 0 };
            sums.bursts.add(rows[at], burst_ns);
            let quick_ns = plan.stretches.rows[number as usize].1.saturating_mul(count);
            lateness_ns = lateness_ns.saturating_add(total_ns.saturating_sub(quick_ns));
        }
        lateness_ns
    }

    fn add_regions(&mut self, plan: &Plan, file: &RankFile, keys: &Keys, (rows, at): Turn) {
        let mut mpi_ns = vec![0u64; file.regions.len()];
        for slot in file.slots.iter().filter(|slot| class_of(file, slot.function).is_within_wall_time()) {
            let mut row = slot.region;
            while let Some(region) = file.regions.get(row as usize) {
                if region.thread == slot.thread {
                    mpi_ns[row as usize] = mpi_ns[row as usize].saturating_add(slot.total_ns);
                }
                row = if region.parent < row { region.parent } else { u32::MAX };
            }
        }
        let mut visits: Vec<(u32, [u64; 3])> = (0..)
            .zip(file.regions.iter().zip(mpi_ns))
            .filter_map(|(row, (region, mpi_ns))| {
                let number = plan.regions.number(keys.region(row)?)?;
                Some((number, [region.calls, region.total_ns, mpi_ns.min(region.total_ns)]))
            })
            .collect();
        join_alike(&mut visits, |sum, more| {
            sum.iter_mut().zip(more).for_each(|(sum, &more)| *sum = sum.saturating_add(more));
        });
        for (number, [calls, time_ns, mpi_ns]) in visits {
            let sums = &mut self.regions[number as usize];
            sums.calls = sums.calls.saturating_add(calls);
            sums.time.add_in_turn(rows, at, time_ns);
            sums.mpi.add_in_turn(rows, at, mpi_ns);
            sums.compute.add(rows[at], time_ns - mpi_ns);
        }
    }
}

/// Adds each entry to the first that has its number.
fn join_alike<T: Copy>(entries: &mut Vec<(u32, T)>, add: impl Fn(&mut T, &T)) {
    let mut firsts = FxHashMap::with_capacity_and_hasher(entries.len(), FxBuildHasher);
    for at in 0..entries.len() {
        let (entry, kept) = (entries[at], firsts.len());
        match *firsts.entry(entry.0).or_insert(kept) {
            first if first < kept => add(&mut entries[first].1, &entry.1),
            _ => entries[kept] = entry,
        }
    }
    entries.truncate(firsts.len());
}
