//! The order of the reduction's steps, whoever does the work: this process alone, or the ranks of an MPI job.

use std::path::PathBuf;

use anyhow::{Context, Result};
use mprof_store::profile::Profile;

use crate::draft::DraftProfile;
use crate::reduction::{Inputs, Inventory, Plan, RankSites, Sums, WorkerFiles};
use crate::request::Request;
use crate::symbols::Symbols;

/// Those who share out a run's files. Each method is that of [`WorkerFiles`], over all of their shares.
pub trait Workers {
    fn read(&mut self, files: &[PathBuf], request: &Request) -> Result<Inventory>;

    fn sum(&mut self, plan: &Plan, symbols: &Symbols, request: &Request) -> Result<Sums>;

    /// In order of rows, for a run of so many ranks and sites.
    fn rank_sites(&self, ranks: u32, sites: usize) -> impl Iterator<Item = Result<RankSites>>;
}

#[derive(Default)]
struct ThisProcess(Option<WorkerFiles>);

impl Workers for ThisProcess {
    fn read(&mut self, files: &[PathBuf], request: &Request) -> Result<Inventory> {
        let (own_files, inventory) = WorkerFiles::read(files, request)?;
        self.0 = Some(own_files);
        Ok(inventory)
    }

    fn sum(&mut self, plan: &Plan, symbols: &Symbols, request: &Request) -> Result<Sums> {
        self.0.as_mut().context("no file has been read")?.sum(plan, symbols, request)
    }

    fn rank_sites(&self, _: u32, _: usize) -> impl Iterator<Item = Result<RankSites>> {
        self.0.iter().flat_map(|own_files| own_files.rank_sites(0..u32::MAX))
    }
}

/// Merges the run, and writes `profile.h5` into the first directory.
pub fn merge(request: &Request) -> Result<Profile> {
    merge_with(&mut ThisProcess::default(), request)
}

pub fn merge_with(workers: &mut impl Workers, request: &Request) -> Result<Profile> {
    let draft = reduce(workers, request)?;
    let rank_sites = workers.rank_sites(draft.profile.ranks.len() as u32, draft.profile.sites.len());
    let path = request.profile_path()?;
    let profile = draft.write(&path, rank_sites)?;
    tracing::info!(?path, "wrote the profile");
    Ok(profile)
}

/// Merges the run without writing a profile.
pub fn survey(request: &Request) -> Result<Profile> {
    Ok(reduce(&mut ThisProcess::default(), request)?.profile)
}

fn reduce(workers: &mut impl Workers, request: &Request) -> Result<DraftProfile> {
    let inputs = Inputs::list(request)?;
    let inventory = workers.read(&inputs.files, request)?;
    let plan = Plan::new(inventory, inputs, request)?;
    tracing::info!(
        run_id = plan.run_id,
        ranks = plan.row_count(),
        recorded = plan.rows.len(),
        "read the rank files"
    );
    let symbols = plan.symbols();
    let sums = workers.sum(&plan, &symbols, request)?;
    tracing::debug!(sites = plan.sites.rows.len(), "summed the ranks");
    Ok(DraftProfile::new(&plan, sums, &symbols, request))
}
