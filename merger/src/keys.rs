//! Keys under which the rows of one rank file meet their like from other ranks: 64-bit hashes of what they are.

use bitcode::{Decode, Encode};
use mprof_store::rank::{Caller, Function, Path, RankFile, Resource, Site, Stretch};
use mprof_store::terms::{NONE, ResourceKind};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::symbols::shared_build_name;

/// That of a row which a full table left out.
const OTHER_KEY: u64 = 1;
/// In place of the key of a caller: there is none, since the thread began here.
pub const THREAD_START: u64 = 2;

#[derive(Encode, Decode)]
pub struct Keys {
    functions: Vec<u64>,
    sites: Vec<u64>,
    paths: Vec<u64>,
    resources: Vec<u64>,
    regions: Vec<u64>,
}

impl Keys {
    /// With the keys of the callers, which only the first pass needs. Each covers the frames further out too.
    pub fn of(file: &RankFile) -> (Self, CallerKeys) {
        let functions: Vec<u64> =
            file.functions.iter().map(|function| text(layer_key(function), &function.name)).collect();
        let objects: Vec<u64> =
            file.objects.iter().map(|object| text(0, &shared_build_name(object))).collect();
        let code = |object, offset, function: &str, file: &str, line: u32| match file {
            "" => pair(look_up(&objects, object), offset),
            _ => text(text(line.into(), file), function),
        };
        let site = |Site { function, object, offset, script_function, script_file, script_line }: &Site| {
            pair(
                look_up(&functions, *function),
                code(*object, *offset, script_function, script_file, *script_line),
            )
        };
        let sites: Vec<u64> = file.sites.iter().map(site).collect();
        let mut callers = CallerKeys(Vec::with_capacity(file.callers.len()));
        for Caller { parent, object, offset, script_function, script_file, script_line } in &file.callers {
            let own = code(*object, *offset, script_function, script_file, *script_line);
            callers.0.push(pair(callers.key(*parent), own));
        }
        let path = |path: &Path| pair(look_up(&sites, path.site), callers.key(path.callers));
        let paths = file.paths.iter().map(path).collect();
        let world = text(0, &file.process.world);
        // A file is one thing whoever opens it, and a row for each rank's MPI_COMM_SELF would say nothing.
        let resource = |resource: &Resource| match (resource.kind, resource.size, resource.remote_size) {
            (ResourceKind::File, ..) | (_, 1, 0) => text(resource.kind as u64, &resource.name),
            _ => pair(pair(world, resource.kind as u64), resource.id),
        };
        let mut regions = Vec::with_capacity(file.regions.len());
        for region in &file.regions {
            regions.push(text(look_up(&regions, region.parent), &region.name));
        }
        let resources = file.resources.iter().map(resource).collect();
        (Self { functions, sites, paths, resources, regions }, callers)
    }

    pub fn function(&self, function: u32) -> u64 {
        look_up(&self.functions, function)
    }

    /// Where a call has no site of its own, each function has one for all such calls.
    pub fn site(&self, site: u32, function: u32) -> u64 {
        self.known_site(site).unwrap_or_else(|| pair(self.function(function), OTHER_KEY))
    }

    pub fn known_site(&self, site: u32) -> Option<u64> {
        self.sites.get(site as usize).copied()
    }

    /// Where a call has no path, as in format 1, its site stands for one.
    pub fn path(&self, path: Option<u32>, site: u32, function: u32) -> u64 {
        self.known_path(path, site).unwrap_or_else(|| self.site(site, function))
    }

    pub fn known_path(&self, path: Option<u32>, site: u32) -> Option<u64> {
        let site = self.known_site(site)?;
        Some(path.map_or(site, |path| look_up(&self.paths, path)))
    }

    pub fn path_in_row(&self, path: u32) -> Option<u64> {
        self.paths.get(path as usize).copied()
    }

    pub fn stretch(&self, stretch: &Stretch) -> Option<(u64, u64)> {
        self.known_path(stretch.after_path, stretch.after)
            .zip(self.known_path(stretch.before_path, stretch.before))
    }

    /// Layers do not share a resource's row, so a file's MPI-IO and its plain writes stay apart.
    pub fn resource_in_layer(&self, resource: u32, function: &Function) -> Option<u64> {
        self.resource(resource).map(|key| key ^ layer_key(function))
    }

    pub fn resource(&self, resource: u32) -> Option<u64> {
        match resource {
            NONE => None,
            resource => Some(look_up(&self.resources, resource)),
        }
    }

    pub fn region(&self, region: u32) -> Option<u64> {
        self.regions.get(region as usize).copied()
    }
}

pub struct CallerKeys(Vec<u64>);

impl CallerKeys {
    /// An unknown caller has a key that no row has.
    pub fn key(&self, caller: u32) -> u64 {
        if caller == NONE { THREAD_START } else { look_up(&self.0, caller) }
    }
}

/// The layers of MPI time are one to the reduction.
fn layer_key(function: &Function) -> u64 {
    if function.is_compute { text(0, &function.layer) } else { 0 }
}

fn text(seed: u64, text: &str) -> u64 {
    xxh3_64_with_seed(text.as_bytes(), seed)
}

fn look_up(keys: &[u64], row: u32) -> u64 {
    keys.get(row as usize).copied().unwrap_or(OTHER_KEY)
}

pub fn pair(one: u64, other: u64) -> u64 {
    xxh3_64(&(u128::from(one) << 64 | u128::from(other)).to_le_bytes())
}
