//! One launch: its trace is measured, its rank files are reduced, and its page is written.

use std::path::PathBuf;

use anyhow::Result;
use mprof_merger::Request;
use mprof_report::{View, html};
use mprof_store::profile::{self, Profile, Reader};
use mprof_store::replace::Replacement;
use mprof_store::run::RunDirectory;

use crate::command::{Command, describe};
use crate::merged::Merged;

/// Writes `profile.h5` and `report.html` into the first directory.
pub fn merge_launch(
    command: &impl Command,
    directories: &[PathBuf],
    run_id: Option<String>,
) -> Result<Merged> {
    let run = RunDirectory::new(&directories[0]);
    let ranks_are_discarded = || {
        run.profile().exists()
            && directories.iter().all(|path| RunDirectory::new(path).rank_files().files.is_empty())
    };
    let profile = if run_id.is_none() && ranks_are_discarded() {
        profile::read(&run.profile())?
    } else {
        let reduced = command.reduce(request(directories, run_id));
        reduced.inspect_err(|_| command.clean_up_launch(directories, None))?
    };
    command.clean_up_launch(directories, Some(&profile));
    write_page(command, &run, &profile);
    Ok(Merged::saved(profile, run.profile()))
}

/// With what the launch's trace shows, if it has one.
pub fn request(directories: &[PathBuf], run_id: Option<String>) -> Request<'static> {
    let measured = mprof_timeline::measure(directories, run_id.as_deref());
    if let Some(measured) = &measured {
        tracing::info!(waits_measured = measured.waits.is_some(), "replayed the trace");
    }
    Request { directories: directories.to_vec(), run_id, measured, ..Request::default() }
}

pub fn write_page(command: &impl Command, run: &RunDirectory, profile: &Profile) {
    let write = || -> Result<()> {
        let page = Replacement::create(&run.report())?;
        let reader = Reader::open(&run.profile()).ok();
        html::write(&View::whole(profile), |rank| reader.as_ref()?.rank_sites(rank).ok(), &mut page.file())?;
        Ok(page.commit()?)
    };
    if let Err(error) = write() {
        let (path, cause) = (run.report(), describe(&error));
        command.warn(&format!("no {} ({cause}); `mprof report --format html` prints it", path.display()));
    }
}
