//! Settles which file stands for each rank of the run, and says what is missing or left out.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use mprof_store::terms::State;
use mprof_store::units::counted;
use serde::{Deserialize, Serialize};

use super::inventory::FileEntry;
use crate::wording::{self, by_number, of_world};

/// A missing rank costs a row too, so the files must bear out the size that they claim:
/// this many ranks for a start, and so many more for each file.
const RANKS_BELIEVED: u64 = 1 << 17;
const RANKS_BELIEVED_PER_FILE: u64 = 1000;
/// Skipped files past this many are counted, not named.
const MOST_FILES_NAMED: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct World {
    pub name: String,
    pub size: u32,
    /// The row of its rank 0 in the table of ranks.
    pub first_row: u32,
}

#[derive(Default)]
pub(super) struct SelectedFiles {
    pub run_id: String,
    /// The job's first world, then spawned ones by name and start.
    pub worlds: Vec<World>,
    /// With their rows, ascending.
    pub chosen: Vec<(u32, FileEntry)>,
    pub warnings: Vec<String>,
}

/// `searched` names the directories.
pub(super) fn select_rank_files(
    entries: Vec<FileEntry>,
    mut skipped: Vec<String>,
    run: Option<&str>,
    searched: &str,
) -> Result<SelectedFiles> {
    let mut selected = SelectedFiles::default();
    let mut worlds = BTreeMap::<String, Vec<FileEntry>>::new();
    for entry in selected.pick_run(entries, run, searched)? {
        worlds.entry(entry.world.clone()).or_default().push(entry);
    }
    let files: usize = worlds.values().map(Vec::len).sum();
    let believed = (RANKS_BELIEVED + RANKS_BELIEVED_PER_FILE * files as u64).min(i32::MAX as u64);
    if files > 0 && !worlds.contains_key("") {
        selected
            .warnings
            .push("no rank of the job's first world left a file, only spawned ranks did".to_owned());
        selected.worlds.push(World { name: String::new(), size: 0, first_row: 0 });
    }
    for (name, entries) in worlds {
        for entries in if name.is_empty() { vec![entries] } else { separate_spawns(entries) } {
            selected.add_world(name.clone(), entries, believed, &mut skipped);
        }
    }
    skipped.sort_unstable();
    if selected.chosen.is_empty() {
        let cause = skipped.first().map_or("they have all gone", String::as_str);
        let others = skipped.len().saturating_sub(1) as u64;
        let others = if others > 0 {
            format!(" ({} failed too)", counted(others, "other file"))
        } else {
            String::new()
        };
        bail!(
            "no file in {searched} is a usable rank file: {cause}{others}; restore the files or run the job again"
        );
    }
    let unnamed = skipped.len().saturating_sub(MOST_FILES_NAMED) as u64;
    let named = skipped.iter().take(MOST_FILES_NAMED).map(|cause| format!("skipped a file: {cause}"));
    selected.warnings.extend(named);
    if unnamed > 0 {
        selected.warnings.push(format!("skipped {} that could not be used", counted(unnamed, "more file")));
    }
    Ok(selected)
}

impl SelectedFiles {
    fn pick_run(
        &mut self,
        mut entries: Vec<FileEntry>,
        wanted: Option<&str>,
        searched: &str,
    ) -> Result<Vec<FileEntry>> {
        let mut runs = BTreeMap::<&str, u64>::new();
        entries.iter().for_each(|entry| *runs.entry(&entry.run_id).or_default() += 1);
        let described = |runs: &BTreeMap<&str, u64>| {
            wording::list(runs.iter().map(|(id, &files)| format!("{id} ({})", counted(files, "file"))))
        };
        let Some(&first) = runs.keys().next() else { return Ok(entries) };
        ensure!(
            wanted.is_some() || runs.len() == 1,
            "the files in {searched} come from {} different runs: {}; choose one with --run ID",
            runs.len(),
            described(&runs)
        );
        self.run_id = wanted.unwrap_or(first).to_owned();
        ensure!(
            runs.remove(self.run_id.as_str()).is_some(),
            "no file in {searched} comes from run {}; give --run one of {}",
            self.run_id,
            described(&runs)
        );
        if !runs.is_empty() {
            self.warnings.push(format!("left out the files of other runs: {}", described(&runs)));
        }
        entries.retain(|entry| entry.run_id == self.run_id);
        Ok(entries)
    }

    fn add_world(
        &mut self,
        name: String,
        mut entries: Vec<FileEntry>,
        believed: u64,
        skipped: &mut Vec<String>,
    ) {
        let first_row = self.worlds.last().map_or(0, |world| world.first_row + world.size);
        let is_believed = |size: u32| u64::from(first_row) + u64::from(size) <= believed;
        let mut votes = BTreeMap::<u32, BTreeSet<u32>>::new();
        for entry in entries.iter().filter(|entry| is_believed(entry.world_size)) {
            votes.entry(entry.world_size).or_default().insert(entry.rank);
        }
        let winner = votes.iter().max_by_key(|&(&size, ranks)| (ranks.len(), Reverse(size)));
        let size = winner.map_or(0, |(&size, _)| size);
        for FileEntry { path, world_size, .. } in entries.extract_if(.., |entry| entry.world_size != size) {
            skipped.push(if is_believed(world_size) {
                format!("{path} comes from a job of {}, not {size}", counted(world_size.into(), "rank"))
            } else {
                format!("{path} claims a world of {world_size} ranks, absurd for so few files")
            });
        }

        // The best first: the last process to take the rank, and its last word.
        entries.sort_unstable_by_key(|entry| {
            let is_snapshot = entry.state == State::Snapshot;
            (
                entry.rank,
                Reverse(entry.started_unix_ns),
                is_snapshot,
                Reverse(entry.observed_unix_ns),
                entry.key,
            )
        });
        let world = self.worlds.len() as u32;
        self.warn_of_repeats(&entries, size, world);
        entries.dedup_by_key(|entry| entry.rank);
        let is_missing = |rank: &u32| entries.binary_search_by_key(rank, |entry| entry.rank).is_err();
        let missing: Vec<u32> = (0..size).filter(is_missing).collect();
        if !missing.is_empty() {
            let verb = by_number(missing.len(), "is", "are");
            self.warnings.push(format!(
                "{}{} {verb} missing, so the profile is incomplete: its figures cover {} of {size} ranks",
                wording::ranks(missing),
                of_world(world),
                entries.len()
            ));
        }
        self.worlds.push(World { name, size, first_row });
        self.chosen.extend(entries.into_iter().map(|entry| (first_row + entry.rank, entry)));
    }

    fn warn_of_repeats(&mut self, entries: &[FileEntry], size: u32, world: u32) {
        let (mut copied, mut contested, mut most_processes) = (Vec::new(), Vec::new(), 0);
        for files in entries.chunk_by(|one, other| one.rank == other.rank).filter(|files| files.len() > 1) {
            let processes = files.iter().map(|file| (&file.host, file.pid)).collect::<BTreeSet<_>>().len();
            most_processes = most_processes.max(processes);
            if processes == 1 { &mut copied } else { &mut contested }.push(files[0].rank);
        }
        let of_world = of_world(world);
        if !copied.is_empty() {
            let ranks = wording::ranks(copied);
            self.warnings
                .push(format!("found duplicate files of {ranks}{of_world}: only the latest of each counts"));
        }
        if !contested.is_empty() && size == 1 {
            self.warnings.push(format!(
                "{most_processes} separate jobs of one rank each ran, all as rank 0, and only the last is shown: if you \
                 meant one job, the launcher does not fit the program's MPI library (srun needs --mpi=pmix for Open \
                 MPI and --mpi=pmi2 for MPICH; mpirun must be that library's own)"
            ));
        } else if !contested.is_empty() {
            self.warnings.push(format!(
                "up to {most_processes} MPI jobs ran within this run, and only the last to start is shown for \
                 {}{of_world}: give each launch its own mprof",
                wording::ranks(contested)
            ));
        }
    }
}

/// Some launchers give every spawned world the same name. Among worlds of one size, the n-th process
/// to take a rank is then that of the n-th world.
fn separate_spawns(mut entries: Vec<FileEntry>) -> Vec<Vec<FileEntry>> {
    entries.sort_unstable_by_key(|entry| {
        (entry.world_size, entry.rank, entry.started_unix_ns, entry.pid, entry.key)
    });
    let mut worlds = BTreeMap::<(u32, usize), Vec<FileEntry>>::new();
    for files in entries.chunk_by(|one, other| (one.world_size, one.rank) == (other.world_size, other.rank)) {
        let processes = files.chunk_by(|one, other| (&one.host, one.pid) == (&other.host, other.pid));
        for (turn, files) in processes.enumerate() {
            worlds.entry((files[0].world_size, turn)).or_default().extend_from_slice(files);
        }
    }
    let mut worlds: Vec<_> = worlds.into_values().collect();
    worlds.sort_by_cached_key(|world| world.iter().map(|entry| entry.started_unix_ns).min());
    worlds
}
