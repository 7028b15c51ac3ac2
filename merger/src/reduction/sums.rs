//! The second pass: sums over ranks, in integers, in tables that the plan has numbered.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use bitcode::{Decode, Encode};
use mprof_store::profile::{SpreadSums, Symbol};
use mprof_store::rank::{RankFile, Slot};
use mprof_store::terms::Line;
use mprof_store::trace::SiteWait;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::plan::Plan;
use super::rank_summary::{RankSummary, blocked_ns, others};
use super::traffic::Matrices;
use crate::activity::ActivitySums;
use crate::keys::Keys;
use crate::symbols::Symbols;
use crate::waits::{Wait, burst_ns, class_of, replace_by_measured};

/// The rows of a batch, ascending, and the place among them of the rank being added.
type Turn<'a> = (&'a [u32], usize);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sums {
    pub(crate) summaries: Vec<RankSummary>,
    /// From the rank with the lowest row.
    pub(crate) identity: Option<(u32, JobIdentity)>,
    /// With the rows of the ranks that gave each.
    pub(crate) warnings: BTreeMap<String, Vec<u32>>,
    pub(crate) functions: Vec<CallSums>,
    pub(crate) sites: Vec<CallSums>,
    pub(crate) channels: Vec<CallSums>,
    /// By site and size class.
    pub(crate) sizes: FxHashMap<(u32, u8), Calls>,
    pub(crate) stretches: Vec<StretchSums>,
    pub(crate) regions: Vec<RegionSums>,
    pub(crate) traffic: Matrices,
    pub(crate) activity: ActivitySums,
    /// By row: the longest that any one rank waited in calls that involved this one.
    pub(crate) blame_ns: FxHashMap<u32, u64>,
    /// By build and address.
    pub(crate) symbols: BTreeMap<(String, u64), Vec<Symbol>>,
    pub(crate) symbol_warnings: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct JobIdentity {
    pub program: Vec<Line>,
    pub job_id: String,
    pub mpi_library: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Calls {
    pub calls: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub time_ns: u64,
    pub wait_ns: u64,
    /// `u64::MAX` before the first call.
    least_ns: u64,
    pub greatest_ns: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CallSums {
    pub all: Calls,
    pub time: SpreadSums,
    pub wait: SpreadSums,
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

/// A [`mprof_store::profile::RankSite`] in whole numbers, which pack smaller.
#[derive(Encode, Decode)]
pub(super) struct PackedSite {
    pub site: u32,
    pub calls: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub time_ns: u64,
    pub wait_ns: u64,
}

impl Default for Calls {
    fn default() -> Self {
        Self {
            calls: 0,
            bytes_sent: 0,
            bytes_received: 0,
            time_ns: 0,
            wait_ns: 0,
            least_ns: u64::MAX,
            greatest_ns: 0,
        }
    }
}

impl Calls {
    fn of(slot: &Slot, wait: Wait) -> Self {
        let &Slot { calls, bytes_sent, bytes_received, total_ns, least_ns, greatest_ns, .. } = slot;
        let least_ns = if calls == 0 { u64::MAX } else { least_ns };
        Self {
            calls,
            bytes_sent,
            bytes_received,
            time_ns: total_ns,
            wait_ns: wait.low_ns,
            least_ns,
            greatest_ns,
        }
    }

    fn add(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.bytes_sent = self.bytes_sent.saturating_add(other.bytes_sent);
        self.bytes_received = self.bytes_received.saturating_add(other.bytes_received);
        self.time_ns = self.time_ns.saturating_add(other.time_ns);
        self.wait_ns = self.wait_ns.saturating_add(other.wait_ns);
        self.least_ns = self.least_ns.min(other.least_ns);
        self.greatest_ns = self.greatest_ns.max(other.greatest_ns);
    }

    pub fn least_ns(&self) -> u64 {
        if self.calls == 0 { 0 } else { self.least_ns }
    }
}

impl CallSums {
    fn merge(&mut self, other: &Self) {
        self.all.add(&other.all);
        self.time.merge(&other.time);
        self.wait.merge(&other.wait);
    }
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
        merge_rows(&mut self.functions, other.functions, CallSums::merge);
        merge_rows(&mut self.sites, other.sites, CallSums::merge);
        merge_rows(&mut self.channels, other.channels, CallSums::merge);
        merge_rows(&mut self.stretches, other.stretches, StretchSums::merge);
        merge_rows(&mut self.regions, other.regions, RegionSums::merge);
        other.sizes.into_iter().for_each(|(key, calls)| self.sizes.entry(key).or_default().add(&calls));
        other.blame_ns.into_iter().for_each(|(row, waited_ns)| self.blame(row, waited_ns));
        self.traffic.merge(other.traffic);
        self.activity.merge(other.activity);
        self.symbols.extend(other.symbols);
        self.symbol_warnings.extend(other.symbol_warnings);
    }

    pub(super) fn new(plan: &Plan) -> Self {
        Self {
            functions: vec![CallSums::default(); plan.functions.rows.len()],
            sites: vec![CallSums::default(); plan.sites.rows.len()],
            channels: vec![CallSums::default(); plan.channels.rows.len()],
            stretches: vec![StretchSums::default(); plan.stretches.rows.len()],
            regions: vec![RegionSums::default(); plan.regions.rows.len()],
            ..Self::default()
        }
    }

    /// Adds the next rank of a batch, and returns its calls by site, costliest first.
    pub(super) fn add(
        &mut self,
        plan: &Plan,
        file: &RankFile,
        keys: &Keys,
        measured: Option<&[SiteWait]>,
        symbols: &Symbols,
        turn: Turn,
    ) -> Vec<PackedSite> {
        let row = turn.0[turn.1];
        let mut waits = plan.baselines.estimate(file, keys);
        if let Some(measured) = measured {
            replace_by_measured(file, measured, &mut waits);
        }
        let mut summary = RankSummary::new(plan, row, file, keys, &waits);
        summary.lateness_ns = self.add_stretches(plan, file, keys, turn);
        self.add_regions(plan, file, keys, turn);
        self.activity.add(file, row, symbols);
        self.traffic.add(plan.locate(row).0, file, plan.traffic_block);
        for peer in others(file) {
            self.blame(row - file.rank + peer.rank, blocked_ns(peer).min(summary.point_to_point.wait_ns));
        }
        for warning in &file.warnings {
            self.warnings.entry(warning.text.clone()).or_default().push(row);
        }
        self.identity.get_or_insert_with(|| {
            let (job_id, mpi_library) = (file.process.job_id.clone(), file.process.mpi_library.clone());
            (row, JobIdentity { program: file.command.clone(), job_id, mpi_library })
        });
        self.summaries.push(summary);
        self.add_calls(plan, file, keys, &waits, turn)
    }

    /// Ends a batch.
    pub(super) fn close(&mut self, rows: &[u32]) {
        let calls = [&mut self.functions, &mut self.sites, &mut self.channels].into_iter().flatten();
        let spreads = calls
            .flat_map(|sums| [&mut sums.time, &mut sums.wait])
            .chain(self.regions.iter_mut().flat_map(|sums| [&mut sums.time, &mut sums.mpi]))
            .chain(self.stretches.iter_mut().map(|sums| &mut sums.time));
        spreads.for_each(|spread_sums| spread_sums.close(rows));
    }

    /// Takes over the names that a worker has looked up.
    pub(crate) fn note_names(&mut self, symbols: &Symbols) {
        let table = symbols.table();
        for frames in table.chunk_by(|one, other| (&one.build, one.address) == (&other.build, other.address))
        {
            self.symbols.insert((frames[0].build.clone(), frames[0].address), frames.to_vec());
        }
        self.symbol_warnings.extend(symbols.warnings());
    }

    fn blame(&mut self, row: u32, waited_ns: u64) {
        let longest = self.blame_ns.entry(row).or_default();
        *longest = waited_ns.max(*longest);
    }

    fn add_calls(
        &mut self,
        plan: &Plan,
        file: &RankFile,
        keys: &Keys,
        waits: &[Wait],
        turn: Turn,
    ) -> Vec<PackedSite> {
        let mut sites = Vec::with_capacity(file.slots.len());
        let mut functions = vec![None; file.functions.len()];
        let mut channels = vec![None; file.channels.len() + 1];
        for (slot, &wait) in file.slots.iter().zip(waits) {
            let calls = Calls::of(slot, wait);
            let Some(site) = plan.sites.number(keys.site(slot.site, slot.function)) else { continue };
            sites.push((site, calls));
            self.sizes.entry((site, slot.size_class)).or_default().add(&calls);
            let channel = keys.channel(slot.channel).map(|_| file.channels.len().min(slot.channel as usize));
            let sums =
                [functions.get_mut(slot.function as usize), channel.map(|channel| &mut channels[channel])];
            sums.into_iter()
                .flatten()
                .for_each(|sum: &mut Option<Calls>| sum.get_or_insert_default().add(&calls));
        }
        let numbered = |sums: Vec<Option<Calls>>, number: &dyn Fn(u32) -> Option<u32>| {
            (0..)
                .zip(sums)
                .filter_map(|(row, calls)| calls.and_then(|calls| Some((number(row)?, calls))))
                .collect()
        };
        let functions = numbered(functions, &|row| plan.functions.number(keys.function(row)));
        let channels = numbered(channels, &|row| plan.channels.number(keys.channel(row)?));
        add_rank(&mut self.functions, functions, turn);
        add_rank(&mut self.channels, channels, turn);
        let sites = add_rank(&mut self.sites, sites, turn);
        let mut order: Vec<_> =
            (0u32..).zip(&sites).map(|(at, (site, calls))| (Reverse(calls.time_ns), *site, at)).collect();
        order.sort_unstable();
        let pack = |(_, site, at): (_, u32, u32)| {
            let (_, Calls { calls, bytes_sent, bytes_received, time_ns, wait_ns, .. }) = sites[at as usize];
            PackedSite { site, calls, bytes_sent, bytes_received, time_ns, wait_ns }
        };
        order.into_iter().map(pack).collect()
    }

    /// Returns the rank's lateness. Its compute time is that of one thread, and so are its stretches.
    fn add_stretches(&mut self, plan: &Plan, file: &RankFile, keys: &Keys, (rows, at): Turn) -> u64 {
        let own = file.stretches.iter().filter(|stretch| stretch.thread == file.process.busiest_thread);
        let mut passes = Vec::with_capacity(file.stretches.len());
        passes.extend(own.filter_map(|stretch| {
            let number = plan.stretches.number(keys.stretch(stretch.after, stretch.before)?)?;
            Some((number, [stretch.count, stretch.total_ns, burst_ns(stretch), stretch.greatest_ns]))
        }));
        join_alike(&mut passes, |sum, &[count, total_ns, burst_ns, greatest_ns]| {
            sum.iter_mut()
                .zip([count, total_ns, burst_ns])
                .for_each(|(sum, more)| *sum = sum.saturating_add(more));
            sum[3] = sum[3].max(greatest_ns);
        });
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

/// Adds one rank's calls to a table, and returns them with one entry for each row of it.
fn add_rank(table: &mut [CallSums], mut calls: Vec<(u32, Calls)>, (rows, at): Turn) -> Vec<(u32, Calls)> {
    join_alike(&mut calls, Calls::add);
    for (number, calls) in &calls {
        let sums = &mut table[*number as usize];
        sums.all.add(calls);
        sums.time.add_in_turn(rows, at, calls.time_ns);
        sums.wait.add_in_turn(rows, at, calls.wait_ns);
    }
    calls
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

/// A default [`Sums`] has no rows yet.
fn merge_rows<T>(rows: &mut Vec<T>, others: Vec<T>, merge: fn(&mut T, &T)) {
    if rows.is_empty() {
        *rows = others;
    } else {
        rows.iter_mut().zip(&others).for_each(|(row, other)| merge(row, other));
    }
}
