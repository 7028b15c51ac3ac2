//! The first pass: who wrote each file, and the catalogue of all that they name.

use mprof_store::rank::RankFile;
use mprof_store::terms::State;
use serde::{Deserialize, Serialize};

use super::catalogue::Catalogue;
use crate::time_grid::Life;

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
    pub life: Option<Life>,
}

impl Inventory {
    pub fn merge(&mut self, other: Self) {
        self.entries.extend(other.entries);
        self.skipped.extend(other.skipped);
        self.catalogue.merge(other.catalogue);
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
            life: Life::of(file),
        }
    }
}
