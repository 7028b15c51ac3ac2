//! A run's profile in memory, and its page.

use std::path::{Path, PathBuf};

use anyhow::Result;
use mprof_report::text::{self, LaunchRow};
use mprof_report::{Style, View, html};
use mprof_store::profile::{self, Profile};
use mprof_store::run::RunDirectory;

use crate::{messages, output};

pub struct Merged {
    pub profile: Profile,
    /// The profile's file.
    pub path: PathBuf,
    pub is_saved: bool,
    /// Where the run has several. The profile is then that of the last.
    pub(super) launches: Vec<Launch>,
}

pub(super) struct Launch {
    pub run: RunDirectory,
    pub row: LaunchRow,
}

impl Merged {
    pub(super) fn saved(profile: Profile, path: PathBuf) -> Self {
        Self { profile, path, is_saved: true, launches: Vec::new() }
    }

    pub(super) fn read(path: PathBuf) -> Result<Self> {
        Ok(Self::saved(profile::read(&path)?, path))
    }

    /// Empty for a run of one launch.
    pub fn list_of_launches(&self, style: &Style, run: &Path) -> String {
        let rows = self.launches.iter().map(|launch| &launch.row);
        if self.launches.is_empty() { String::new() } else { text::launches(rows, style, run) }
    }
}

pub fn write_page(run: &RunDirectory, profile: &Profile) {
    let page = output::write(Some(&run.report()), |out, _| Ok(html::write(&View::whole(profile), out)?));
    if let Err(error) = page {
        let cause = messages::describe(&error);
        messages::say(format!("warning: no report.html ({cause}); `mprof report --format html` prints it"));
    }
}
