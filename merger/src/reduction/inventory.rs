//! The first pass: who wrote each file, which sites there are, and how quick each kind of call can be.
//! Apart from the list of files it keeps only least values, so a duplicate file changes nothing.

use std::collections::hash_map::Entry as Slot;
use std::hash::Hash;

use mprof_store::rank::{Doing, Object, RankFile, Site};
use mprof_store::terms::{ChannelKind, Class, State};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::keys::{Keys, pair};
use crate::waits::{Baselines, burst_ns, class_of};

/// The name of what a full table folded together.
const OTHER: &str = "other";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    pub(super) entries: Vec<FileEntry>,
    /// Why each unusable file is so, in words that name it.
    pub(super) skipped: Vec<String>,
    pub(super) catalogue: Catalogue,
}

/// One readable file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct FileEntry {
    pub path: String,
    /// Tells the file from all others, even where its path is not valid text.
    pub key: u64,
    pub run_id: String,
    pub world: String,
    pub rank: u32,
    pub world_size: u32,
    pub host: String,
    pub pid: u32,
    pub state: State,
    pub started_unix_ns: u64,
    pub observed_unix_ns: u64,
    pub compute_ns: u64,
    pub peers: u64,
}

/// All that the files of the run name, by key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Catalogue {
    pub functions: FxHashMap<u64, (String, Class)>,
    pub sites: FxHashMap<u64, SiteName>,
    /// With the time of a quick pass, on the rank that has the quickest.
    pub stretches: FxHashMap<(u64, u64), u64>,
    pub channels: FxHashMap<u64, ChannelName>,
    pub regions: FxHashMap<u64, RegionName>,
    /// The channels on which some rank is in a call.
    pub open_channels: FxHashSet<u64>,
    pub baselines: Baselines,
    /// Most ranks have the same sites as some earlier one, and need not look each up.
    #[serde(skip)]
    site_sets: FxHashSet<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SiteName {
    pub function: String,
    pub caller: Caller,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Caller {
    Compiled { path: String, offset: u64, build_id: String, file_bytes: u64, modified_unix_ns: u64 },
    Script { file: String, line: u32, function: String },
    Address(u64),
    Other,
}

/// Where members differ, the least in this order stands for all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ChannelName {
    is_unnamed: bool,
    rank: u32,
    pub name: String,
    pub kind: ChannelKind,
    pub size: u32,
    pub remote_size: u32,
    pub site: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct RegionName {
    pub name: String,
    pub parent: Option<u64>,
}

impl Inventory {
    pub fn merge(&mut self, other: Self) {
        self.entries.extend(other.entries);
        self.skipped.extend(other.skipped);
        let (own, other) = (&mut self.catalogue, other.catalogue);
        keep_all_least(&mut own.functions, other.functions);
        keep_all_least(&mut own.sites, other.sites);
        keep_all_least(&mut own.stretches, other.stretches);
        keep_all_least(&mut own.channels, other.channels);
        keep_all_least(&mut own.regions, other.regions);
        own.open_channels.extend(other.open_channels);
        own.baselines.merge(other.baselines);
    }
}

impl FileEntry {
    pub fn new(path: String, key: u64, file: &RankFile) -> Self {
        let process = &file.process;
        Self {
            path,
            key,
            run_id: process.run_id.clone(),
            world: process.world.clone(),
            rank: file.rank,
            world_size: file.world_size,
            host: process.host.clone(),
            pid: process.pid,
            state: process.state,
            started_unix_ns: process.started_unix_ns,
            observed_unix_ns: process.observed_unix_ns,
            compute_ns: process.wall_ns.saturating_sub(process.mpi_ns),
            peers: file.peers.len() as u64,
        }
    }
}

impl Catalogue {
    pub fn add(&mut self, file: &RankFile, keys: &Keys) {
        if self.site_sets.insert(site_set(file, keys)) {
            for (row, site) in (0..).zip(&file.sites) {
                self.add_site(file, keys, row, site.function);
            }
        }
        let slots = file.slots.iter().map(|slot| (slot.site, slot.function));
        for (site, function) in slots.chain(file.positions.iter().map(|place| (place.site, place.function))) {
            if keys.known_site(site).is_none() {
                self.add_site(file, keys, site, function);
            }
        }
        for stretch in file.stretches.iter().filter(|stretch| stretch.count > 0) {
            if let Some(key) = keys.stretch(stretch.after, stretch.before) {
                let quick_ns = stretch.total_ns.saturating_sub(burst_ns(stretch)) / stretch.count;
                keep_least(&mut self.stretches, key, quick_ns);
            }
        }
        self.add_channels(file, keys);
        for (row, region) in (0..).zip(&file.regions) {
            let parent = keys.region(region.parent).filter(|_| region.parent < row);
            let name = || RegionName { name: region.name.clone(), parent };
            keys.region(row).map(|key| self.regions.entry(key).or_insert_with(name));
        }
        let in_calls = file.positions.iter().filter(|position| position.doing != Doing::Computing);
        self.open_channels.extend(in_calls.filter_map(|position| keys.channel(position.channel)));
        self.baselines.add(file, keys);
    }

    fn add_site(&mut self, file: &RankFile, keys: &Keys, row: u32, function: u32) {
        let key = keys.site(row, function);
        let site = file.sites.get(row as usize);
        let object = site.and_then(|site| file.objects.get(site.object as usize));
        // Only the copy of the object can differ between sites of one key.
        if let Some(known) = self.sites.get(&key) {
            let (Caller::Compiled { path, file_bytes, modified_unix_ns, .. }, Some(object)) =
                (&known.caller, object)
            else {
                return;
            };
            if (path, *file_bytes, *modified_unix_ns)
                <= (&object.path, object.file_bytes, object.modified_unix_ns)
            {
                return;
            }
        }
        let caller = match (site, object.cloned()) {
            (None, _) => Caller::Other,
            (Some(site), _) if !site.script_file.is_empty() => Caller::Script {
                file: site.script_file.clone(),
                line: site.script_line,
                function: site.script_function.clone(),
            },
            (Some(site), Some(Object { path, build_id, file_bytes, modified_unix_ns })) => {
                Caller::Compiled { path, offset: site.offset, build_id, file_bytes, modified_unix_ns }
            }
            (Some(site), None) => Caller::Address(site.offset),
        };
        let name = file.functions.get(function as usize).map_or(OTHER, |function| &function.name);
        let function_key = keys.function(function);
        keep_least(&mut self.functions, function_key, (name.to_owned(), class_of(file, function)));
        keep_least(&mut self.sites, key, SiteName { function: name.to_owned(), caller });
    }

    fn add_channels(&mut self, file: &RankFile, keys: &Keys) {
        let is_folded = file.slots.iter().any(|slot| slot.channel == mprof_store::terms::OTHER);
        let folded =
            mprof_store::rank::Channel { name: OTHER.to_owned(), site: u32::MAX, ..Default::default() };
        let folded = is_folded.then_some((mprof_store::terms::OTHER, &folded));
        for (row, channel) in (0..).zip(&file.channels).chain(folded) {
            let name = ChannelName {
                is_unnamed: channel.name.is_empty(),
                rank: file.rank,
                name: channel.name.clone(),
                kind: channel.kind,
                size: channel.size,
                remote_size: channel.remote_size,
                site: keys.known_site(channel.site),
            };
            if let Some(key) = keys.channel(row) {
                keep_least(&mut self.channels, key, name);
            }
        }
    }
}

/// A hash of the file's sites, in whatever order, each with its copy of the object.
fn site_set(file: &RankFile, keys: &Keys) -> u64 {
    let copy = |object: &Object| {
        let stamp = pair(object.file_bytes, object.modified_unix_ns);
        xxh3_64_with_seed(object.path.as_bytes(), stamp)
    };
    let copies: Vec<u64> = file.objects.iter().map(copy).collect();
    let site = |(row, site): (u32, &Site)| {
        pair(keys.site(row, site.function), copies.get(site.object as usize).copied().unwrap_or(0))
    };
    (0..).zip(&file.sites).map(site).fold(0, u64::wrapping_add)
}

fn keep_least<K: Hash + Eq, V: Ord>(map: &mut FxHashMap<K, V>, key: K, value: V) {
    match map.entry(key) {
        Slot::Occupied(mut known) if value < *known.get() => drop(known.insert(value)),
        Slot::Occupied(_) => {}
        Slot::Vacant(free) => drop(free.insert(value)),
    }
}

fn keep_all_least<K: Hash + Eq, V: Ord>(map: &mut FxHashMap<K, V>, other: FxHashMap<K, V>) {
    other.into_iter().for_each(|(key, value)| keep_least(map, key, value));
}
