//! All that the files of a run name, by key. It keeps only least values, so a duplicate file changes nothing.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use mprof_store::rank::{Doing, Function, Object, RankFile, Resource};
use mprof_store::terms::{self, Class, NONE, ResourceKind};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::code::{Code, OTHER};
use super::file_rows::Proposals;
use super::keyed_file::KeyedFile;
use crate::keys::{CallerKeys, Keys, pair};
use crate::waits::{Baselines, burst_ns, class_of};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Catalogue {
    pub functions: FxHashMap<u64, FunctionName>,
    pub sites: FxHashMap<u64, SiteName>,
    /// With the key of the next caller outwards.
    pub callers: FxHashMap<u64, (Code, u64)>,
    /// The keys of the site and of its caller. A site that stands for a path has no caller.
    pub paths: FxHashMap<u64, (u64, Option<u64>)>,
    /// By their paths, with the time of a quick pass on the rank that has the quickest.
    pub stretches: FxHashMap<(u64, u64), u64>,
    pub resources: FxHashMap<u64, ResourceName>,
    pub regions: FxHashMap<u64, RegionName>,
    /// The resources on which some rank is in a call.
    pub open_resources: FxHashSet<u64>,
    pub baselines: Baselines,
    pub files: Proposals,
    /// By their paths.
    pub parallel_regions: FxHashSet<u64>,
    /// Most ranks have the same paths as some earlier one, and need not look each up.
    #[serde(skip)]
    path_sets: FxHashSet<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct FunctionName {
    pub name: String,
    pub class: Class,
    pub layer: String,
    pub is_compute: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SiteName {
    pub function: FunctionName,
    pub caller: Code,
}

/// Where members differ, the least in this order stands for all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ResourceName {
    is_unnamed: bool,
    rank: u32,
    pub name: String,
    pub kind: ResourceKind,
    pub size: u32,
    pub remote_size: u32,
    pub site: Option<u64>,
    /// Empty for MPI time.
    pub layer: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct RegionName {
    pub name: String,
    pub parent: Option<u64>,
}

impl Catalogue {
    pub fn add(&mut self, keyed: &KeyedFile, callers: &CallerKeys) {
        let KeyedFile { file, compute_slots, keys } = keyed;
        if self.path_sets.insert(path_set(file, keys, callers)) {
            self.add_paths(file, keys, callers);
        }
        // Paths hold only the time of threads.
        let on_host = compute_slots.iter().filter(|slot| !class_of(file, slot.function).is_on_device());
        let slots = file.slots.iter().chain(on_host).map(|slot| (slot.path, slot.site, slot.function));
        let positions =
            file.positions.iter().map(|position| (position.path, position.site, position.function));
        for (path, site, function) in slots.chain(positions) {
            let is_known = keys.known_site(site).is_some();
            if !is_known || path.is_none() && !file.paths.is_empty() {
                let key = keys.site(site, function);
                self.sites.entry(key).or_insert_with(|| site_name(file, function, Code::Other));
                self.paths.insert(key, (key, None));
                keep_least(&mut self.functions, keys.function(function), function_name(file, function));
            }
        }
        for stretch in file.stretches.iter().filter(|stretch| stretch.count > 0) {
            if let Some(key) = keys.stretch(stretch) {
                let quick_ns = stretch.total_ns.saturating_sub(burst_ns(stretch)) / stretch.count;
                keep_least(&mut self.stretches, key, quick_ns);
            }
        }
        self.add_resources(keyed);
        for (row, region) in (0..).zip(&file.regions) {
            let parent = keys.region(region.parent).filter(|_| region.parent < row);
            let name = || RegionName { name: region.name.clone(), parent };
            keys.region(row).map(|key| self.regions.entry(key).or_insert_with(name));
        }
        let in_calls = file.positions.iter().filter(|position| position.doing != Doing::Computing);
        self.open_resources.extend(in_calls.filter_map(|position| keys.resource(position.resource)));
        self.baselines.add(file, keys);
        self.files.add(keyed);
        self.parallel_regions
            .extend(file.parallel_regions.iter().filter_map(|region| keys.path_in_row(region.path)));
    }

    pub fn merge(&mut self, other: Self) {
        keep_all_least(&mut self.functions, other.functions);
        keep_all_least(&mut self.sites, other.sites);
        keep_all_least(&mut self.callers, other.callers);
        self.paths.extend(other.paths);
        keep_all_least(&mut self.stretches, other.stretches);
        keep_all_least(&mut self.resources, other.resources);
        keep_all_least(&mut self.regions, other.regions);
        self.open_resources.extend(other.open_resources);
        self.baselines.merge(other.baselines);
        self.files.merge(other.files);
        self.parallel_regions.extend(other.parallel_regions);
    }

    fn add_paths(&mut self, file: &RankFile, keys: &Keys, callers: &CallerKeys) {
        for (row, site) in (0..).zip(&file.sites) {
            let key = keys.site(row, site.function);
            if !self.sites.get(&key).is_some_and(|known| known.caller.stands_for(file, site.object)) {
                let name = site_name(file, site.function, Code::of_site(file, site));
                keep_least(&mut self.functions, keys.function(site.function), name.function.clone());
                keep_least(&mut self.sites, key, name);
            }
            if file.paths.is_empty() {
                self.paths.insert(key, (key, None));
            }
        }
        for (row, caller) in (0..).zip(&file.callers) {
            let key = callers.key(row);
            if !self.callers.get(&key).is_some_and(|(known, _)| known.stands_for(file, caller.object)) {
                keep_least(
                    &mut self.callers,
                    key,
                    (Code::of_caller(file, caller), callers.key(caller.parent)),
                );
            }
        }
        for (row, path) in (0..).zip(&file.paths) {
            if let Some((key, site)) = keys.known_path(Some(row), path.site).zip(keys.known_site(path.site)) {
                self.paths.insert(key, (site, Some(callers.key(path.callers))));
            }
        }
    }

    fn add_resources(&mut self, KeyedFile { file, compute_slots, keys }: &KeyedFile) {
        let folded = Resource { name: OTHER.to_owned(), site: NONE, ..Default::default() };
        let mut add = |row: u32, function: &Function| {
            let Some(key) = keys.resource_in_layer(row, function) else { return };
            let resource = file.resources.get(row as usize).unwrap_or(&folded);
            // These may be millions, and have a table of their own.
            if resource.kind == ResourceKind::Path {
                return;
            }
            let name = ResourceName {
                is_unnamed: resource.name.is_empty(),
                rank: file.rank,
                name: resource.name.clone(),
                kind: resource.kind,
                size: resource.size,
                remote_size: resource.remote_size,
                site: keys.known_site(resource.site),
                layer: function.layer.clone(),
            };
            keep_least(&mut self.resources, key, name);
        };
        let is_folded = file.slots.iter().any(|slot| slot.resource == terms::OTHER);
        for row in (0..file.resources.len() as u32).chain(is_folded.then_some(terms::OTHER)) {
            add(row, &Function::default());
        }
        for slot in compute_slots {
            add(slot.resource, &file.functions[slot.function as usize]);
        }
    }
}

fn function_name(file: &RankFile, function: u32) -> FunctionName {
    let unknown = Function { name: OTHER.to_owned(), ..Function::default() };
    let function = file.functions.get(function as usize).unwrap_or(&unknown);
    FunctionName {
        name: function.name.clone(),
        class: function.class,
        layer: function.layer_name().to_owned(),
        is_compute: function.is_compute,
    }
}

fn site_name(file: &RankFile, function: u32, caller: Code) -> SiteName {
    SiteName { function: function_name(file, function), caller }
}

/// A hash of the file's sites, paths and copies of objects, in whatever order.
fn path_set(file: &RankFile, keys: &Keys, callers: &CallerKeys) -> u64 {
    let copy = |object: &Object| {
        let stamp = pair(object.file_bytes, object.modified_unix_ns);
        xxh3_64_with_seed(object.path.as_bytes(), stamp)
    };
    let copies: Vec<u64> = file.objects.iter().map(copy).collect();
    let with_copy = |key: u64, object: u32| pair(key, copies.get(object as usize).copied().unwrap_or(0));
    let sites =
        (0..).zip(&file.sites).map(|(row, site)| with_copy(keys.site(row, site.function), site.object));
    let callers = (0..).zip(&file.callers).map(|(row, caller)| with_copy(callers.key(row), caller.object));
    let paths = (0..).zip(&file.paths).filter_map(|(row, path)| keys.known_path(Some(row), path.site));
    sites.chain(callers).chain(paths).fold(0, u64::wrapping_add)
}

pub(super) fn keep_least<K: Hash + Eq, V: Ord>(map: &mut FxHashMap<K, V>, key: K, value: V) {
    match map.entry(key) {
        Entry::Occupied(mut known) if value < *known.get() => drop(known.insert(value)),
        Entry::Occupied(_) => {}
        Entry::Vacant(free) => drop(free.insert(value)),
    }
}

fn keep_all_least<K: Hash + Eq, V: Ord>(map: &mut FxHashMap<K, V>, other: FxHashMap<K, V>) {
    other.into_iter().for_each(|(key, value)| keep_least(map, key, value));
}
