//! A whole run. Where it has several launches, each gets a profile, and the run itself gets that of the last.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use mprof_report::text::LaunchRow;
use mprof_store::launches;
use mprof_store::profile::{self, Profile};
use mprof_store::run::RunDirectory;

use crate::command::{Command, describe};
use crate::launch::{merge_launch, write_page};
use crate::merged::{Merged, have_all_ended};

/// Writes `profile.h5` and `report.html` into the first directory, and into those of its launches.
pub fn merge(command: &impl Command, directories: &[PathBuf], run_id: Option<String>) -> Result<Merged> {
    let [only] = directories else { return merge_launch(command, directories, run_id) };
    let run = RunDirectory::new(only);
    let launches = separate_launches(command, &run);
    let is_wanted = |launch: &RunDirectory| {
        let manifest = launch.read_manifest().ok().flatten().unwrap_or_default();
        run_id.as_ref().is_none_or(|wanted| *wanted == manifest.run_id)
    };
    if launches.first().is_some_and(is_wanted) {
        gather(command, &run, launches, |launch| merge_launch(command, &[launch.path().to_owned()], None))
    } else {
        merge_launch(command, directories, run_id.or_else(|| command.choose_run(&run)))
    }
}

/// As [`merge`], but `obtain` gives each launch's profile.
pub fn for_each_launch(
    command: &impl Command,
    run: &RunDirectory,
    obtain: impl Fn(&RunDirectory) -> Result<Merged>,
) -> Result<Merged> {
    let launches = separate_launches(command, run);
    if launches.is_empty() { obtain(run) } else { gather(command, run, launches, obtain) }
}

/// Gives each launch its directory, and lists those. Where files cannot be moved, a merge shows the last launch.
pub fn separate_launches(command: &impl Command, run: &RunDirectory) -> Vec<RunDirectory> {
    // While a job runs, a launch's newest snapshots arrive in the directory above.
    let whole = launches::parent(run).unwrap_or_else(|| run.clone());
    if let Err(error) = launches::separate(&whole) {
        command.warn(&format!("the launches cannot get their own directories: {error}"));
    }
    launches::directories(run)
}

/// A launch that fails keeps no other from its profile.
fn gather(
    command: &impl Command,
    run: &RunDirectory,
    directories: Vec<RunDirectory>,
    obtain: impl Fn(&RunDirectory) -> Result<Merged>,
) -> Result<Merged> {
    tracing::info!(launches = directories.len(), "the run has several launches");
    let (mut listed, mut last, mut failure) = (Vec::new(), None, None);
    let mut have_ended = true;
    for launch in directories {
        let obtained = obtain(&launch);
        have_ended &= obtained.as_ref().is_ok_and(|merged| have_all_ended(&merged.profile));
        let row = match obtained {
            Ok(merged) => LaunchRow::new(launch.path(), &last.insert((launch.clone(), merged)).1.profile),
            Err(error) => LaunchRow::failed(launch.path(), &describe(failure.insert(error))),
        };
        listed.push((launch, row));
    }
    let Some((launch, merged)) = last else { return Err(failure.unwrap_or_else(|| anyhow!("no launch"))) };
    let profile = launches::as_the_runs_own(run, &launch, merged.profile);
    if merged.is_saved
        && let Err(error) = save_as_the_runs_own(command, run, &launch, &profile)
    {
        command.warn(&format!("{error}; each launch has its own profile"));
    }
    command.clean_up_run(run, have_ended);
    Ok(Merged { profile, launches: listed, ..merged })
}

fn save_as_the_runs_own(
    command: &impl Command,
    run: &RunDirectory,
    launch: &RunDirectory,
    own: &Profile,
) -> Result<()> {
    match profile::read(&run.profile()) {
        Ok(saved) if saved.job.run_id != own.job.run_id => {
            bail!("{} is of run {}, not of this one, and stays", run.profile().display(), saved.job.run_id)
        }
        Ok(saved) if saved == *own && run.report().exists() => {}
        _ => write_page(command, run, &launches::write_as_the_runs_own(run, launch)?),
    }
    Ok(())
}
