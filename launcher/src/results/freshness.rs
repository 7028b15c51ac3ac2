//! Whether a saved profile still stands for its run directory.
//!
//! Only contents tell. Some file systems keep whole seconds, and copying a run changes all its times.

use std::collections::HashSet;

use mprof_store::profile::Profile;
use mprof_store::rank::{self, RankFile};
use mprof_store::run::RunDirectory;
use mprof_store::terms::State;

use super::cleanup;
use crate::messages::quoted;

pub fn is_outdated(run: &RunDirectory, profile: &Profile) -> bool {
    let (paths, recorded) = (run.rank_files().files, profile.job.ranks_recorded as usize);
    let files = || paths.iter().filter_map(|path| rank::read(path).ok());
    let is_own = |file: &RankFile| file.process.run_id == profile.job.run_id;
    if files().next().is_some() && !files().any(|file| is_own(&file)) {
        tracing::info!(run_id = profile.job.run_id, "the profile is of another run than the rank files");
        return true;
    }
    // With fewer files, the profile was merged from other directories too.
    if paths.len() < recorded || paths.len() == recorded && !cleanup::has_running_ranks(profile) {
        return false;
    }
    let is_running = |state| state == State::Snapshot;
    let microseconds = |seconds: f64| (seconds * 1e6).round() as u64;
    let known: HashSet<_> = (profile.ranks.iter().filter(|rank| rank.state != State::Missing))
        .map(|rank| {
            (rank.rank, is_running(rank.state), microseconds(rank.wall_s), microseconds(rank.paused_s))
        })
        .collect();
    let news = files().filter(is_own).find(|RankFile { rank, process, .. }| {
        let [wall, paused] = [process.wall_ns, process.paused_ns].map(|ns| microseconds(ns as f64 / 1e9));
        !known.contains(&(*rank, is_running(process.state), wall, paused))
    });
    news.inspect(|file| tracing::info!(rank = file.rank, "a rank file is newer than the profile")).is_some()
}

/// A warning for a `run.json` that came to lie beside the profile after the merge.
pub fn foreign_manifest(run: &RunDirectory, profile: &Profile) -> Option<String> {
    let manifest =
        run.read_manifest().ok()?.filter(|manifest| manifest.is_foreign_to(&profile.job.run_id))?;
    (!speaks_of(profile, &manifest.run_id)).then(|| run.foreign_manifest_warning(&manifest))
}

/// The same for rank files, as when a second `mprof exec` had the same directory.
pub fn foreign_rank_files(run: &RunDirectory, profile: &Profile) -> Option<String> {
    let paths =
        Some(run.rank_files().files).filter(|paths| paths.len() > profile.job.ranks_recorded as usize)?;
    let mut runs = paths.iter().filter_map(|path| rank::read(path).ok()).map(|file| file.process.run_id);
    let other = runs.find(|run_id| *run_id != profile.job.run_id && !speaks_of(profile, run_id))?;
    Some(format!(
        "these figures are of run {}, and {} also holds files of run {other}; `mprof merge --run {} {}` shows that",
        profile.job.run_id,
        run.path().display(),
        quoted(&other),
        quoted(run.path())
    ))
}

/// Whether the merge has already met another run's files, and warned of them.
pub fn speaks_of(profile: &Profile, run_id: &str) -> bool {
    profile.warnings.iter().flat_map(|warning| warning.text.split([' ', ','])).any(|word| word == run_id)
}
