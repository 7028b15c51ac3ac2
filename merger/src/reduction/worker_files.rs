//! One worker's files, read once and then summed, on all of its cores.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use mprof_store::profile::RankSite;
use mprof_store::rank::{self, RankFile};
use mprof_store::terms::State;
use mprof_store::units::seconds;
use xxhash_rust::xxh3::xxh3_64;

use super::batches::in_batches;
use super::call_sums::PackedRow;
use super::inventory::{FileEntry, Inventory};
use super::keyed_file::KeyedFile;
use super::named::NamedAddresses;
use super::plan::Plan;
use super::spill::{Packed, Spill};
use super::sums::Sums;
use crate::request::Request;
use crate::symbols::Symbols;

/// Reading a file takes about this many times as long as summing it.
const STEPS_TO_READ: u64 = 2;

pub struct WorkerFiles {
    /// Each a [`KeyedFile`], under the hash of its path, until they are summed.
    files: Vec<(u64, Packed)>,
    /// By row, ascending, once they are summed.
    rank_sites: Vec<(u32, Packed)>,
    /// Holds whichever of the two is in use, so the files' room is free again before the profile is written.
    spill: Spill,
    steps: u64,
    steps_done: AtomicU64,
}

/// The row of a rank, and its calls by site.
pub type RankSites = (u32, Vec<RankSite>);

impl WorkerFiles {
    /// An unusable file is noted in the inventory. Only a lack of temporary space is an error.
    pub fn read(paths: &[PathBuf], request: &Request) -> Result<(Self, Inventory)> {
        let mut own_files = Self {
            spill: Spill::new(request.directories.first()),
            files: Vec::new(),
            rank_sites: Vec::new(),
            steps: paths.len() as u64 * (STEPS_TO_READ + 1),
            steps_done: AtomicU64::new(0),
        };
        let (inventory, files) =
            in_batches(paths, request, |paths| own_files.read_batch(paths, request), Inventory::merge)?;
        own_files.files = files;
        Ok((own_files, inventory))
    }

    /// Sums those of its files that the plan has chosen.
    pub fn sum(&mut self, plan: &Plan, symbols: &Symbols, request: &Request) -> Result<Sums> {
        let chosen = self.files.drain(..).filter_map(|(key, packed)| Some((*plan.rows.get(&key)?, packed)));
        let mut chosen: Vec<(u32, Packed)> = chosen.collect();
        chosen.sort_unstable_by_key(|&(row, _)| row);
        chosen.dedup_by_key(|&mut (row, _)| row);
        let files = std::mem::replace(&mut self.spill, Spill::new(request.directories.first()));
        let sum_batch = |batch: &[(u32, Packed)]| self.sum_batch(batch, &files, plan, symbols, request);
        let (mut sums, rank_sites) = in_batches(&chosen, request, sum_batch, Sums::merge)?;
        self.rank_sites = rank_sites;
        sums.named = NamedAddresses::of(symbols);
        if let Some(progress) = request.progress {
            progress(self.steps, self.steps);
        }
        Ok(sums)
    }

    /// The calls of each of its ranks among some rows, costliest first, with sites numbered as in the plan.
    pub fn rank_sites(&self, rows: Range<u32>) -> impl Iterator<Item = Result<RankSites>> {
        let [start, end] =
            [rows.start, rows.end].map(|bound| self.rank_sites.partition_point(|&(row, _)| row < bound));
        let unpack = |(site, volume, time_ns, wait_ns): PackedRow| RankSite {
            site,
            volume,
            time_s: seconds(time_ns),
            wait_s: seconds(wait_ns),
        };
        let mut unpacker = self.spill.unpacker();
        self.rank_sites[start..end.max(start)].iter().map(move |(row, packed)| {
            let sites: Vec<PackedRow> = unpacker.get(packed)?;
            Ok((*row, sites.into_iter().map(unpack).collect()))
        })
    }

    fn read_batch(&self, paths: &[PathBuf], request: &Request) -> Result<(Inventory, Vec<(u64, Packed)>)> {
        let (mut inventory, mut files) = (Inventory::default(), self.spill.packer());
        for path in paths {
            match read_usable(path) {
                Ok(file) => {
                    let (rank, host, state) = (file.rank, &file.process.host, file.process.state);
                    tracing::trace!(?path, rank, host, ?state, "read a rank file");
                    let key = xxh3_64(path.as_os_str().as_bytes());
                    inventory.entries.push(FileEntry::new(path.display().to_string(), key, &file));
                    if request.run_id.as_ref().is_none_or(|wanted| *wanted == file.process.run_id) {
                        let (mut keyed, callers) = KeyedFile::new(file);
                        inventory.catalogue.add(&keyed, &callers);
                        keyed.forget_names();
                        files.push(key, &keyed)?;
                    }
                }
                Err(cause) => {
                    tracing::warn!(cause, "skipped a file");
                    inventory.skipped.push(cause);
                }
            }
            self.advance(STEPS_TO_READ, request);
        }
        Ok((inventory, files.finish()?))
    }

    fn sum_batch(
        &self,
        batch: &[(u32, Packed)],
        files: &Spill,
        plan: &Plan,
        symbols: &Symbols,
        request: &Request,
    ) -> Result<(Sums, Vec<(u32, Packed)>)> {
        let rows: Vec<u32> = batch.iter().map(|&(row, _)| row).collect();
        let (mut sums, mut rank_sites, mut unpacker) =
            (Sums::new(plan), self.spill.packer(), files.unpacker());
        let traced = request.measured.as_ref().and_then(|measured| measured.waits.as_ref());
        for (at, (row, packed)) in batch.iter().enumerate() {
            let keyed: KeyedFile = unpacker.get(packed)?;
            let file = &keyed.file;
            let measured = traced.map(|waits| {
                waits.get(&(file.process.world.clone(), file.rank)).map_or(&[][..], Vec::as_slice)
            });
            let sites = sums.add(plan, &keyed, measured, symbols, (&rows, at));
            rank_sites.push(*row, &sites)?;
            self.advance(1, request);
        }
        sums.close(&rows);
        Ok((sums, rank_sites.finish()?))
    }

    fn advance(&self, steps: u64, request: &Request) {
        if let Some(progress) = request.progress {
            progress(self.steps_done.fetch_add(steps, Relaxed) + steps, self.steps);
        }
    }
}

fn read_usable(path: &Path) -> Result<RankFile, String> {
    let file = rank::read(path).map_err(|error| error.to_string())?;
    if file.process.state == State::Missing {
        Err(format!("{} does not say how its rank stood", path.display()))
    } else {
        Ok(file)
    }
}
