//! What the steps ask of the command that takes them.

use std::path::PathBuf;

use anyhow::Result;
use mprof_merger::Request;
use mprof_store::profile::Profile;
use mprof_store::run::RunDirectory;

pub trait Command {
    /// Calls [`mprof_merger::merge_with`] on its own workers.
    fn reduce(&self, request: Request) -> Result<Profile>;

    fn warn(&self, text: &str);

    /// Which of several runs in one directory is meant, where the user has named none.
    fn choose_run(&self, _run: &RunDirectory) -> Option<String> {
        None
    }

    /// A launch has been merged, or has failed to be. This may make room for its page.
    fn clean_up_launch(&self, _directories: &[PathBuf], _profile: Option<&Profile>) {}

    /// Each of the run's several launches has had its turn.
    fn clean_up_run(&self, _run: &RunDirectory, _ranks_have_ended: bool) {}
}

/// An error and its causes, less those that its own text already gives.
pub fn describe(error: &anyhow::Error) -> String {
    error.chain().skip(1).map(ToString::to_string).fold(error.to_string(), |text, cause| {
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    })
}
