//! Reduces rank files to one profile.
#![forbid(unsafe_code)]

pub mod spread;
pub mod symbols;

use std::path::PathBuf;

use anyhow::{Result, bail};
use mprof_store::profile::Profile;

/// What to merge. Build it with `..Default::default()`.
#[derive(Clone, Default)]
pub struct Request<'a> {
    /// Run directories; the profile goes into the first.
    pub directories: Vec<PathBuf>,
    /// The run to pick where the directories hold several.
    pub run_id: Option<String>,
    /// Told the steps done and the steps in all, from any thread.
    pub progress: Option<&'a (dyn Fn(u64, u64) + Sync)>,
}

/// Merges the run, and writes `profile.h5` into the first directory.
pub fn merge(request: &Request) -> Result<Profile> {
    survey(request)
}

/// Merges the run without writing anything.
pub fn survey(_request: &Request) -> Result<Profile> {
    bail!("this build cannot merge yet")
}
