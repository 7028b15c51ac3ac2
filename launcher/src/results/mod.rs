//! A run's results as the commands need them: merged if that is called for, cleaned up and summed up.

mod cleanup;
pub mod directory;
mod freshness;
mod merger;
pub mod missing_ranks;
mod requeued;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use mprof_merge_steps::{self as steps, Merged};
use mprof_report::Style;
use mprof_store::run::RunDirectory;
use mprof_store::terms::Line;

use crate::arguments::AfterMerge;
use crate::messages;
use merger::{Mprof, with_progress_bar};

/// Writes `profile.h5` and `report.html` into the first directory, and into those of its launches.
pub fn merge(directories: &[PathBuf], run_id: Option<String>) -> Result<Merged> {
    steps::merge(&Mprof, directories, run_id)
}

/// Gives each launch its directory, and lists those.
pub fn separate_launches(run: &RunDirectory) -> Vec<RunDirectory> {
    steps::separate_launches(&Mprof, run)
}

/// Where the directory takes no profile, the figures are still worth showing.
pub fn merge_or_survey(run: &RunDirectory) -> Result<Merged> {
    steps::for_each_launch(&Mprof, run, |launch| merge_or_survey_launch(launch, None))
}

fn merge_or_survey_launch(run: &RunDirectory, run_id: Option<String>) -> Result<Merged> {
    let directories = [run.path().to_owned()];
    steps::merge_launch(&Mprof, &directories, run_id.clone()).or_else(|error| {
        let request = steps::request(&directories, run_id);
        let Ok(mut profile) = with_progress_bar(request, mprof_merger::survey) else { return Err(error) };
        profile
            .warnings
            .push(Line { text: format!("the profile is not saved: {}", messages::describe(&error)) });
        Ok(Merged { is_saved: false, ..Merged::saved(profile, run.profile()) })
    })
}

/// The profile in a file or a run directory, merging first if the rank files know more.
pub fn load(source: &Path) -> Result<Merged> {
    if source.is_file() {
        return Merged::read(source.to_owned());
    }
    let run = RunDirectory::new(directory::given_or_newest(vec![source.to_owned()])?.remove(0));
    steps::for_each_launch(&Mprof, &run, load_launch)
}

fn load_launch(run: &RunDirectory) -> Result<Merged> {
    let saved = run.profile().exists().then(|| Merged::read(run.profile())).transpose()?;
    let run_id = requeued::to_show(run, saved.as_ref().map(|saved| &saved.profile));
    let is_current = |Merged { profile, .. }: &Merged| {
        run_id.as_ref().is_none_or(|wanted| *wanted == profile.job.run_id)
            && !freshness::is_outdated(run, profile)
    };
    let Some(mut merged) = saved.filter(is_current) else { return merge_or_survey_launch(run, run_id) };
    let foreign = [
        freshness::foreign_manifest(run, &merged.profile),
        freshness::foreign_rank_files(run, &merged.profile),
    ];
    merged.profile.warnings.extend(foreign.into_iter().flatten().map(|text| Line { text }));
    // Its ranks may have been killed without another word. A library that lies here may also be a new run's.
    cleanup::remove_leftovers(&[run.path().to_owned()], false);
    Ok(merged)
}

/// Discards the ranks if asked to, and prints the summary or, for a quiet run, just the warnings.
pub fn conclude(
    merged: &Merged,
    directories: &[PathBuf],
    finishing: AfterMerge,
    mut out: impl Write + IsTerminal,
) -> io::Result<()> {
    if merged.launches.is_empty() {
        finish_launch(merged, directories, finishing, "");
    } else if finishing.quiet || finishing.discard_ranks {
        for (launch, _) in &merged.launches {
            let name = format!("{}: ", launch.path().display());
            match Merged::read(launch.profile()) {
                Ok(own) => finish_launch(&own, &[launch.path().to_owned()], finishing, &name),
                Err(error) => messages::say(format!("warning: {}", messages::describe(&error))),
            }
        }
    }
    if finishing.quiet {
        return Ok(());
    }
    let style = Style::detect(out.is_terminal());
    out.write_all(merged.summary(&style, &directories[0]).as_bytes())
}

/// `name` goes before each message.
fn finish_launch(merged: &Merged, directories: &[PathBuf], finishing: AfterMerge, name: &str) {
    if finishing.discard_ranks
        && let Err(reason) = cleanup::discard_ranks(directories, merged)
    {
        messages::say(format!("{name}the rank files are kept, because {reason}"));
    }
    if finishing.quiet && !(merged.profile.job.complete && merged.is_saved) {
        let warnings = merged.profile.warnings.iter();
        warnings.for_each(|warning| messages::say(format!("warning: {name}{}", warning.text)));
    }
}
