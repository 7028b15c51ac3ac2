//! Finds the files of a merge.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use mprof_store::run::{Manifest, RunDirectory};

use crate::{Request, wording};

#[derive(Debug, Default)]
pub struct Inputs {
    /// Candidates for rank files.
    pub files: Vec<PathBuf>,
    pub(super) manifests: Vec<Manifest>,
    pub(super) warnings: Vec<String>,
}

impl Inputs {
    pub fn list(request: &Request) -> Result<Self> {
        let profile = request.profile_path()?;
        let mut inputs = Self::default();
        let mut seen = HashSet::new();
        for directory in &request.directories {
            let shown = directory.display();
            let real = directory.canonicalize().map_err(|error| {
                anyhow!("cannot read {shown}: {error}; name the directory that a run wrote")
            })?;
            ensure!(real.is_dir(), "{shown} is not a directory; name the directory that a run wrote");
            if !seen.insert(real) {
                continue;
            }
            let run = RunDirectory::new(directory);
            let listing = run.rank_files();
            inputs.files.extend(listing.files);
            inputs.warnings.extend(listing.unreadable.iter().map(ToString::to_string));
            match run.read_manifest() {
                Ok(manifest) => inputs.manifests.extend(manifest),
                Err(error) => inputs.warnings.push(format!("{error}, so the job's exit status is unknown")),
            }
        }
        if inputs.files.is_empty() {
            let searched = names(request);
            if let Some(cause) = inputs.warnings.first() {
                bail!("found no rank files in {searched}: {cause}; check its permissions");
            }
            let remedy = if profile.exists() {
                "its profile is merged already, and `mprof report` shows it"
            } else if inputs.manifests.is_empty() {
                "it holds no run; name the directory that a run wrote"
            } else {
                "no rank of that run has recorded an MPI call; if it has only just started, try again"
            };
            bail!("found no rank files in {searched}: {remedy}");
        }
        Ok(inputs)
    }
}

pub(super) fn names(request: &Request) -> String {
    wording::list(request.directories.iter().map(|directory| directory.display().to_string()))
}
