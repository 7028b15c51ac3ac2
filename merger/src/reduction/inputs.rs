//! Finds the files of a merge.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use mprof_store::launches;
use mprof_store::run::{Manifest, RunDirectory};

use crate::request::Request;
use crate::wording;

#[derive(Debug, Default)]
pub struct Inputs {
    /// Candidates for rank files.
    pub files: Vec<PathBuf>,
    pub(super) manifests: Vec<(RunDirectory, Manifest)>,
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
            tracing::info!(?directory, files = listing.files.len(), "listed the rank files");
            inputs.files.extend(listing.files);
            inputs.warnings.extend(listing.unreadable.iter().map(ToString::to_string));
            match run.read_manifest() {
                Ok(manifest) => inputs.manifests.extend(manifest.map(|manifest| (run.clone(), manifest))),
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
        inputs.keep_last_launch(request);
        let logs =
            request.directories.iter().filter_map(|directory| RunDirectory::new(directory).logs_hint());
        inputs.warnings.extend(logs);
        Ok(inputs)
    }

    /// For launches that still share their directory, as while the job runs.
    fn keep_last_launch(&mut self, request: &Request) {
        let Some(mut all) = launches::among(&self.files, request.run_id.as_deref()) else { return };
        self.warnings.push(format!(
            "this run has {} launches, and these figures are those of the last to start; `mprof merge` gives each \
             its own profile, if all their files are in one writable run directory",
            all.len()
        ));
        all.pop();
        let earlier: HashSet<_> = all.into_iter().flatten().collect();
        self.files.retain(|file| !earlier.contains(file));
    }
}

pub(super) fn names(request: &Request) -> String {
    wording::list(request.directories.iter().map(|directory| directory.display().to_string()))
}
