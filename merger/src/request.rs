//! What to merge, and where the profile goes.

use std::path::PathBuf;

use anyhow::{Context, Result};
use mprof_store::run::RunDirectory;
use mprof_store::trace::Measured;

/// What to merge. Build it with `..Default::default()`.
#[derive(Clone, Default)]
pub struct Request<'a> {
    /// Run directories; the profile goes into the first.
    pub directories: Vec<PathBuf>,
    /// The run to pick where the directories hold several.
    pub run_id: Option<String>,
    /// What the run's trace shows, if it has one.
    pub measured: Option<Measured>,
    /// By default, one for each core.
    pub threads: Option<usize>,
    /// Told the steps done and the steps in all, from any thread.
    pub progress: Option<&'a (dyn Fn(u64, u64) + Sync)>,
}

impl Request<'_> {
    /// Where the profile goes.
    pub fn profile_path(&self) -> Result<PathBuf> {
        let first = self.directories.first().context("no directory was named; name the run to merge")?;
        Ok(RunDirectory::new(first).profile())
    }
}
