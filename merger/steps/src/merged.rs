//! A run's profile in memory, and its summary.

use std::path::{Path, PathBuf};

use anyhow::Result;
use mprof_report::Style;
use mprof_report::text::{self, LaunchRow};
use mprof_store::profile::{self, Profile};
use mprof_store::run::RunDirectory;
use mprof_store::terms::State;

pub struct Merged {
    pub profile: Profile,
    /// The profile's file.
    pub path: PathBuf,
    pub is_saved: bool,
    /// Where the run has several. The profile is then that of the last.
    pub launches: Vec<(RunDirectory, LaunchRow)>,
}

impl Merged {
    pub fn saved(profile: Profile, path: PathBuf) -> Self {
        Self { profile, path, is_saved: true, launches: Vec::new() }
    }

    pub fn read(path: PathBuf) -> Result<Self> {
        Ok(Self::saved(profile::read(&path)?, path))
    }

    /// Empty for a run of one launch.
    pub fn list_of_launches(&self, style: &Style, run: &Path) -> String {
        let rows = self.launches.iter().map(|(_, row)| row);
        if self.launches.is_empty() { String::new() } else { text::launches(rows, style, run) }
    }

    pub fn summary(&self, style: &Style, run: &Path) -> String {
        self.list_of_launches(style, run) + &text::summary(&self.profile, style, run)
    }
}

/// A missing rank may be about to start.
pub fn have_all_ended(profile: &Profile) -> bool {
    profile.ranks.iter().all(|rank| !matches!(rank.state, State::Snapshot | State::Missing))
}
