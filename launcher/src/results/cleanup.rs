//! Removes what a merged run no longer needs.

use std::fs;
use std::path::PathBuf;

use mprof_merge_steps::{Merged, have_all_ended};
use mprof_store::profile::{self, Profile};
use mprof_store::rank;
use mprof_store::run::RunDirectory;
use mprof_store::terms::State;

use crate::inject::{StagingDirectory, library};
use crate::messages;

pub fn has_running_ranks(profile: &Profile) -> bool {
    profile.ranks.iter().any(|rank| rank.state == State::Snapshot)
}

pub fn after_merge(directories: &[PathBuf], profile: &Profile) {
    let runs = || directories.iter().map(RunDirectory::new);
    let files: Vec<PathBuf> = runs().flat_map(|run| run.rank_files().files).collect();
    let is_running =
        |path: &PathBuf| rank::read(path).is_ok_and(|file| file.process.state == State::Snapshot);
    // Another run may share the directory.
    let has_ended = have_all_ended(profile)
        && (files.len() <= profile.job.ranks_recorded as usize || !files.iter().any(is_running));
    let had_stage = runs().any(|run| StagingDirectory::exists_for(run.path()));
    remove_leftovers(directories, has_ended);
    let was_killed = had_stage && !runs().any(|run| StagingDirectory::exists_for(run.path()));
    // A hidden file may be the only good snapshot of a rank that is missing.
    let has_all_ranks = profile.ranks.iter().all(|rank| rank.state != State::Missing);
    if has_ended && profile.job.complete || was_killed && has_all_ranks {
        runs().for_each(|run| run.remove_temporary_files());
    }
}

/// The library that `mprof exec` placed, and the stage of an mprof that was killed.
pub fn remove_leftovers(directories: &[PathBuf], ranks_have_ended: bool) {
    for directory in directories {
        library::remove_after_exec(directory, ranks_have_ended);
        StagingDirectory::remove_abandoned(directory);
    }
}

/// Deletes the rank files only if the saved profile stands for every one of them. Traces stay.
pub fn discard_ranks(directories: &[PathBuf], merged: &Merged) -> Result<(), String> {
    let runs = || directories.iter().map(RunDirectory::new);
    let files: Vec<PathBuf> = runs().flat_map(|run| run.rank_files().files).collect();
    if files.is_empty() {
        return Ok(());
    } else if !merged.profile.job.complete {
        return Err("not every rank finalized".into());
    } else if files.len() != merged.profile.job.ranks_recorded as usize {
        return Err("not all of them went into this profile".into());
    } else if !merged.is_saved || !is_on_disk(merged) {
        return Err("the profile is not saved".into());
    }
    for file in &files {
        fs::remove_file(file).map_err(|error| {
            format!("{} is not ours to delete: {}", file.display(), messages::cause(&error))
        })?;
    }
    let mut parents: Vec<_> = files.iter().filter_map(|file| file.parent()).collect();
    parents.dedup();
    for parent in parents {
        let within_ranks =
            parent.ancestors().take_while(|path| runs().any(|run| path.starts_with(run.ranks())));
        let _ = within_ranks.into_iter().try_for_each(fs::remove_dir);
    }
    Ok(())
}

fn is_on_disk(merged: &Merged) -> bool {
    fs::File::open(&merged.path).and_then(|file| file.sync_all()).is_ok()
        && profile::read(&merged.path).is_ok()
}
