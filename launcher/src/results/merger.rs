//! The part of `mprof` itself in the steps of a merge: its cores, its progress bar and its clean-up.

use std::path::PathBuf;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use mprof_merge_steps::Command;
use mprof_merger::Request;
use mprof_store::profile::Profile;
use mprof_store::run::RunDirectory;

use super::{cleanup, requeued};
use crate::messages;

/// A bar for fewer steps would only flash.
const LEAST_STEPS_FOR_A_BAR: u64 = 500;

pub struct Mprof;

impl Command for Mprof {
    fn reduce(&self, request: Request) -> Result<Profile> {
        with_progress_bar(request, mprof_merger::merge)
    }

    fn warn(&self, text: &str) {
        messages::say(format!("warning: {text}"));
    }

    fn choose_run(&self, run: &RunDirectory) -> Option<String> {
        requeued::of_requeued_script(run)
    }

    fn clean_up_launch(&self, directories: &[PathBuf], profile: Option<&Profile>) {
        match profile {
            Some(profile) => cleanup::after_merge(directories, profile),
            // A job that was killed before any rank wrote has left its stage too.
            None => cleanup::remove_leftovers(directories, false),
        }
    }

    fn clean_up_run(&self, run: &RunDirectory, ranks_have_ended: bool) {
        cleanup::remove_leftovers(&[run.path().to_owned()], ranks_have_ended);
    }
}

pub fn with_progress_bar(request: Request, reduce: fn(&Request) -> Result<Profile>) -> Result<Profile> {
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
    let profile = reduce(&Request { progress: Some(&progress), ..request });
    bar.finish_and_clear();
    profile
}
