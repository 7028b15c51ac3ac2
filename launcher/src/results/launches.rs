//! A run of several launches: a profile for each, and that of the last for the run itself.

use anyhow::{Result, anyhow, bail};
use mprof_report::text::LaunchRow;
use mprof_store::launches;
use mprof_store::profile::{self, Profile};
use mprof_store::run::RunDirectory;

use super::merged::{Launch, Merged, write_page};
use super::tidying;
use crate::messages;

/// Gives each launch its directory, and lists those. Where files cannot be moved, a merge shows the last launch.
pub fn separate(run: &RunDirectory) -> Vec<RunDirectory> {
    // While a job runs, a launch's newest snapshots arrive in the directory above.
    let whole = launches::parent(run).unwrap_or_else(|| run.clone());
    if let Err(error) = launches::separate(&whole) {
        messages::say(format!("warning: the launches cannot get their own directories: {error}"));
    }
    launches::directories(run)
}

/// `obtain` gives a launch's profile. One that fails keeps no other launch from its own.
pub fn gather(
    run: &RunDirectory,
    directories: Vec<RunDirectory>,
    obtain: impl Fn(&RunDirectory) -> Result<Merged>,
) -> Result<Merged> {
    tracing::info!(launches = directories.len(), "the run has several launches");
    let (mut listed, mut last, mut failure) = (Vec::new(), None, None);
    let mut have_ended = true;
    for launch in directories {
        let obtained = obtain(&launch);
        have_ended &= obtained.as_ref().is_ok_and(|merged| tidying::have_all_ended(&merged.profile));
        let row = match obtained {
            Ok(merged) => LaunchRow::new(launch.path(), &last.insert((launch.clone(), merged)).1.profile),
            Err(error) => LaunchRow::failed(launch.path(), &messages::describe(failure.insert(error))),
        };
        listed.push(Launch { run: launch, row });
    }
    let Some((launch, merged)) = last else { return Err(failure.unwrap_or_else(|| anyhow!("no launch"))) };
    let profile = launches::as_the_runs_own(run, &launch, merged.profile);
    if merged.is_saved
        && let Err(error) = save_as_the_runs_own(run, &launch, &profile)
    {
        messages::say(format!("warning: {error}; each launch has its own profile"));
    }
    tidying::remove_leftovers(&[run.path().to_owned()], have_ended);
    Ok(Merged { profile, launches: listed, ..merged })
}

fn save_as_the_runs_own(run: &RunDirectory, launch: &RunDirectory, own: &Profile) -> Result<()> {
    match profile::read(&run.profile()) {
        Ok(saved) if saved.job.run_id != own.job.run_id => {
            bail!("{} is of run {}, not of this one, and stays", run.profile().display(), saved.job.run_id)
        }
        Ok(saved) if saved == *own && run.report().exists() => {}
        _ => write_page(run, &launches::write_as_the_runs_own(run, launch)?),
    }
    Ok(())
}
