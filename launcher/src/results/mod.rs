//! From a run directory to its profile, its page and its summary.

pub mod absence;
mod attempts;
pub mod directory;
mod freshness;
pub mod launches;
mod merged;
mod tidying;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use mprof_merger::Request;
use mprof_report::{Style, text};
use mprof_store::profile::{self, Profile};
use mprof_store::run::RunDirectory;
use mprof_store::terms::Line;

use crate::arguments::Finishing;
use crate::messages;
use merged::{Merged, write_page};

/// A bar for fewer steps would only flash.
const LEAST_STEPS_FOR_A_BAR: u64 = 500;

/// Writes `profile.h5` and `report.html` into the first directory, and into those of its launches.
pub fn merge(directories: &[PathBuf], run_id: Option<String>) -> Result<Merged> {
    let run = RunDirectory::new(&directories[0]);
    let launches = if directories.len() == 1 { launches::separate(&run) } else { Vec::new() };
    let is_wanted = |launch: &RunDirectory| {
        let manifest = launch.read_manifest().ok().flatten().unwrap_or_default();
        run_id.as_ref().is_none_or(|wanted| *wanted == manifest.run_id)
    };
    if launches.first().is_some_and(is_wanted) {
        return launches::gather(&run, launches, |launch| merge_launch(&[launch.path().to_owned()], None));
    }
    merge_launch(
        directories,
        run_id.or_else(|| (directories.len() == 1).then(|| attempts::of_requeued_script(&run))?),
    )
}

fn merge_launch(directories: &[PathBuf], run_id: Option<String>) -> Result<Merged> {
    let run = RunDirectory::new(&directories[0]);
    let ranks_are_discarded = || {
        run.profile().exists()
            && directories.iter().all(|path| RunDirectory::new(path).rank_files().files.is_empty())
    };
    let profile = if run_id.is_none() && ranks_are_discarded() {
        profile::read(&run.profile())?
    } else {
        // A job that was killed before any rank wrote has left its stage too.
        let tidy = |_: &_| tidying::remove_leftovers(directories, false);
        reduce(directories, run_id, mprof_merger::merge).inspect_err(tidy)?
    };
    tidying::after_merge(directories, &profile);
    write_page(&run, &profile);
    Ok(Merged::saved(profile, run.profile()))
}

/// Where the directory takes no profile, the figures are still worth showing.
pub fn merge_or_survey(run: &RunDirectory) -> Result<Merged> {
    for_each_launch(run, |launch| merge_or_survey_launch(launch, None))
}

fn for_each_launch(run: &RunDirectory, obtain: fn(&RunDirectory) -> Result<Merged>) -> Result<Merged> {
    let launches = launches::separate(run);
    if launches.is_empty() { obtain(run) } else { launches::gather(run, launches, obtain) }
}

fn merge_or_survey_launch(run: &RunDirectory, run_id: Option<String>) -> Result<Merged> {
    let directories = [run.path().to_owned()];
    merge_launch(&directories, run_id.clone()).or_else(|error| {
        let Ok(mut profile) = reduce(&directories, run_id, mprof_merger::survey) else { return Err(error) };
        profile
            .warnings
            .push(Line { text: format!("the profile is not saved: {}", messages::describe(&error)) });
        Ok(Merged { is_saved: false, ..Merged::saved(profile, run.profile()) })
    })
}

fn reduce(
    directories: &[PathBuf],
    run_id: Option<String>,
    how: fn(&Request) -> Result<Profile>,
) -> Result<Profile> {
    // The bar hides itself where standard error is no terminal.
    let bar = ProgressBar::no_length();
    bar.set_style(
        ProgressStyle::with_template("mprof: merging [{wide_bar}] {percent}%")?.progress_chars("=> "),
    );
    let progress = |done, total| {
        if total >= LEAST_STEPS_FOR_A_BAR {
            bar.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            });
        }
    };
    let measured = mprof_timeline::measure(directories, run_id.as_deref());
    if let Some(measured) = &measured {
        tracing::info!(waits_measured = measured.waits.is_some(), "replayed the trace");
    }
    let profile = how(&Request {
        directories: directories.to_vec(),
        run_id,
        measured,
        progress: Some(&progress),
        threads: None,
    });
    bar.finish_and_clear();
    profile
}

/// The profile in a file or a run directory, merging first if the rank files know more.
pub fn load(source: &Path) -> Result<Merged> {
    if source.is_file() {
        return Merged::read(source.to_owned());
    }
    let run = RunDirectory::new(directory::given_or_newest(vec![source.to_owned()])?.remove(0));
    for_each_launch(&run, load_launch)
}

fn load_launch(run: &RunDirectory) -> Result<Merged> {
    let saved = run.profile().exists().then(|| Merged::read(run.profile())).transpose()?;
    let run_id = attempts::to_show(run, saved.as_ref().map(|saved| &saved.profile));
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
    tidying::remove_leftovers(&[run.path().to_owned()], false);
    Ok(merged)
}

/// Discards the ranks if asked to, and prints the summary or, for a quiet run, just the warnings.
pub fn conclude(
    merged: &Merged,
    directories: &[PathBuf],
    finishing: Finishing,
    mut out: impl Write + IsTerminal,
) -> io::Result<()> {
    if merged.launches.is_empty() {
        finish_launch(merged, directories, finishing, "");
    } else if finishing.quiet || finishing.discard_ranks {
        for launch in &merged.launches {
            let name = format!("{}: ", launch.run.path().display());
            match Merged::read(launch.run.profile()) {
                Ok(own) => finish_launch(&own, &[launch.run.path().to_owned()], finishing, &name),
                Err(error) => messages::say(format!("warning: {}", messages::describe(&error))),
            }
        }
    }
    if finishing.quiet {
        return Ok(());
    }
    let (style, run) = (Style::detect(out.is_terminal()), &directories[0]);
    out.write_all(
        (merged.list_of_launches(&style, run) + &text::summary(&merged.profile, &style, run)).as_bytes(),
    )
}

/// `name` goes before each message.
fn finish_launch(merged: &Merged, directories: &[PathBuf], finishing: Finishing, name: &str) {
    if finishing.discard_ranks
        && let Err(reason) = tidying::discard_ranks(directories, merged)
    {
        messages::say(format!("{name}the rank files are kept, because {reason}"));
    }
    if finishing.quiet && !(merged.profile.job.complete && merged.is_saved) {
        let warnings = merged.profile.warnings.iter();
        warnings.for_each(|warning| messages::say(format!("warning: {name}{}", warning.text)));
    }
}
