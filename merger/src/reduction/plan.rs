//! What all who sum must agree on: the file and row of each rank, and a number for each site, path and resource.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, bail};
use mprof_store::profile::{Reader, Site, Spread, SpreadSums, Symbol};
use mprof_store::run::Manifest;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::call_tree::CallTree;
use super::catalogue::{FunctionName, RegionName, ResourceName, SiteName, keep_least};
use super::file_rows::FileRows;
use super::inputs::{self, Inputs};
use super::inventory::Inventory;
use super::named::NamedAddresses;
use super::numbered::Numbered;
use super::selection::{SelectedFiles, World, select_rank_files};
use super::traffic;
use crate::request::Request;
use crate::symbols::Symbols;
use crate::time_grid::TimeGrid;
use crate::waits::Baselines;

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub(crate) run_id: String,
    pub(crate) manifest: Option<Manifest>,
    pub(crate) warnings: Vec<String>,
    pub(crate) now_unix_ns: u64,
    pub(crate) worlds: Vec<World>,
    /// The row of each file that counts, by the file's key.
    pub(crate) rows: FxHashMap<u64, u32>,
    /// The ranks of the first world that compute clearly more than its mean.
    pub(crate) slow_rows: FxHashSet<u32>,
    pub(crate) traffic_block: u32,
    pub(crate) functions: Numbered<u64, FunctionName>,
    pub(crate) sites: Numbered<u64, SiteName>,
    pub(crate) tree: CallTree,
    /// By the numbers of their paths, with the time of a quick pass.
    pub(crate) stretches: Numbered<(u32, u32), u64>,
    /// For each of those, the number of its pair of sites, if another has the same pair. Only such pairs need
    /// sums of their own.
    pub(crate) shared_site_pairs: Vec<Option<u32>>,
    pub(crate) resources: Numbered<u64, ResourceName>,
    pub(crate) regions: Numbered<u64, RegionName>,
    pub(crate) open_resources: FxHashSet<u64>,
    pub(crate) baselines: Baselines,
    pub(crate) grid: TimeGrid,
    pub(crate) files: FileRows,
    /// The numbers of their paths, ascending.
    pub(crate) parallel_regions: Vec<u32>,
    /// From the profile that this merge replaces.
    earlier_symbols: Vec<Symbol>,
    pub(crate) earlier_sites: Vec<Site>,
    /// What `tree` took.
    pub(crate) named: NamedAddresses,
    /// The process that made the plan need not read the objects again.
    #[serde(skip)]
    symbols: OnceLock<Arc<Symbols>>,
}

impl Plan {
    /// Fails for a mix of runs, and where no file is usable.
    pub fn new(inventory: Inventory, inputs: Inputs, request: &Request) -> Result<Self> {
        let Inventory { entries, skipped, mut catalogue } = inventory;
        let selected =
            select_rank_files(entries, skipped, request.run_id.as_deref(), &inputs::names(request))?;
        let (foreign, own): (Vec<_>, Vec<_>) =
            inputs.manifests.into_iter().partition(|(_, manifest)| manifest.is_foreign_to(&selected.run_id));
        let manifest =
            own.into_iter().map(|(_, manifest)| manifest).find(|own| own.run_id == selected.run_id);
        let earlier = Reader::open(&request.profile_path()?).and_then(|reader| reader.names()).ok();
        if let Some(other) = earlier.as_ref().map(|profile| &profile.job.run_id)
            && *other != selected.run_id
            && request.run_id.is_none()
        {
            bail!(
                "{} is of run {other}, and may be all that remains of it, but the rank files are of run {}; move it \
                 away first",
                request.profile_path()?.display(),
                selected.run_id
            );
        }
        let earlier = earlier.filter(|profile| profile.job.run_id == selected.run_id).unwrap_or_default();

        let mut warnings = selected.warnings.clone();
        warnings.extend(inputs.warnings);
        warnings.extend(foreign.iter().map(|(run, manifest)| run.foreign_manifest_warning(manifest)));
        warnings.extend(manifest.iter().flat_map(|manifest| manifest.warnings.clone()));
        let pairs = selected.chosen.iter().map(|(_, entry)| entry.peers).sum();
        let traffic_block = traffic::block_for(pairs, selected.worlds.iter().map(|world| world.size).sum());
        warnings.extend(traffic::warning(traffic_block));

        let symbols = Arc::new(Symbols::remembering(earlier.symbols.clone()));
        let mut sites = Numbered::new(std::mem::take(&mut catalogue.sites));
        let tree = CallTree::new(&catalogue, &mut sites, &symbols);
        let mut stretches = FxHashMap::default();
        for ((after, before), quick_ns) in catalogue.stretches {
            if let Some(ends) = tree.number(after).zip(tree.number(before)) {
                keep_least(&mut stretches, ends, quick_ns);
            }
        }
        let stretches = Numbered::new(stretches);
        let parallel_regions =
            BTreeSet::from_iter(catalogue.parallel_regions.iter().filter_map(|&key| tree.number(key)));
        Ok(Self {
            shared_site_pairs: shared_site_pairs(&stretches, &tree),
            manifest,
            warnings,
            now_unix_ns: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64,
            rows: selected.chosen.iter().map(|(row, entry)| (entry.key, *row)).collect(),
            slow_rows: slow_rows(&selected),
            traffic_block,
            functions: Numbered::new(catalogue.functions),
            sites,
            tree,
            stretches,
            resources: Numbered::new(catalogue.resources),
            regions: Numbered::new(catalogue.regions),
            open_resources: catalogue.open_resources,
            baselines: catalogue.baselines,
            grid: TimeGrid::new(selected.chosen.iter().filter_map(|(_, entry)| entry.life)),
            files: FileRows::new(catalogue.files),
            parallel_regions: parallel_regions.into_iter().collect(),
            earlier_symbols: earlier.symbols,
            earlier_sites: earlier
                .sites
                .into_iter()
                .chain(earlier.paths.into_iter().map(|path| path.own))
                .collect(),
            named: NamedAddresses::of(&symbols),
            symbols: symbols.into(),
            run_id: selected.run_id,
            worlds: selected.worlds,
        })
    }

    /// Names for this run's addresses.
    pub fn symbols(&self) -> Arc<Symbols> {
        self.symbols.get_or_init(|| Symbols::remembering(self.earlier_symbols.clone()).into()).clone()
    }

    /// Over all worlds, missing ranks included.
    pub fn row_count(&self) -> u32 {
        self.worlds.last().map_or(0, |world| world.first_row + world.size)
    }

    /// In seconds, over all recorded ranks.
    pub(crate) fn spread(&self, spread_sums: &SpreadSums) -> Spread {
        self.spread_over(spread_sums, self.rows.len() as u32)
    }

    pub(crate) fn spread_over(&self, spread_sums: &SpreadSums, ranks: u32) -> Spread {
        spread_sums.spread(ranks, 1e9, |row| self.locate(row).1)
    }

    /// The world and the rank of a row.
    pub(crate) fn locate(&self, row: u32) -> (u32, u32) {
        let world = self.worlds.partition_point(|world| world.first_row <= row) - 1;
        (world as u32, row - self.worlds[world].first_row)
    }
}

/// Those at least a third of the way from the mean to the greatest compute time.
fn slow_rows(selected: &SelectedFiles) -> FxHashSet<u32> {
    let first_world = || selected.chosen.iter().filter(|(_, entry)| entry.world.is_empty());
    let times = || first_world().map(|(_, entry)| u128::from(entry.compute_ns));
    let mean = times().sum::<u128>().checked_div(times().count() as u128).unwrap_or(0);
    let threshold = mean + (times().max().unwrap_or(0) - mean) / 3;
    first_world().filter(|(_, entry)| u128::from(entry.compute_ns) > threshold).map(|&(row, _)| row).collect()
}

fn shared_site_pairs(stretches: &Numbered<(u32, u32), u64>, tree: &CallTree) -> Vec<Option<u32>> {
    let pairs = || {
        stretches
            .rows
            .iter()
            .map(|&(ends, _)| <[u32; 2]>::from(ends).map(|path| tree.paths[path as usize].site))
    };
    let (mut seen, mut shared) = (FxHashSet::default(), FxHashMap::default());
    for pair in pairs().filter(|&pair| !seen.insert(pair)) {
        let number = shared.len() as u32;
        shared.entry(pair).or_insert(number);
    }
    pairs().map(|pair| shared.get(&pair).copied()).collect()
}
