//! Reduces rank files to one profile, and says why the job was slow.
//!
//! [`merge`] does it all in one process. [`reduction`] has the steps, which the ranks of an MPI job can
//! share out among themselves.
#![forbid(unsafe_code)]

mod activity;
mod draft;
mod findings;
mod keys;
#[cfg(test)]
mod made_up;
pub mod reduction;
mod request;
mod symbols;
mod waits;
mod wording;

use anyhow::Result;
use mprof_store::profile::Profile;

pub use draft::DraftProfile;
pub use reduction::{Inputs, Inventory, Plan, RankSites, Sums, WorkerFiles};
pub use request::Request;
pub use symbols::Symbols;

/// Merges the run, and writes `profile.h5` into the first directory.
pub fn merge(request: &Request) -> Result<Profile> {
    let (draft, own_files) = reduce(request)?;
    let path = request.profile_path()?;
    let profile = draft.write(&path, own_files.rank_sites(0..u32::MAX))?;
    tracing::info!(?path, "wrote the profile");
    Ok(profile)
}

/// Merges the run without writing a profile.
pub fn survey(request: &Request) -> Result<Profile> {
    Ok(reduce(request)?.0.profile)
}

fn reduce(request: &Request) -> Result<(DraftProfile, WorkerFiles)> {
    let inputs = Inputs::list(request)?;
    let (mut own_files, inventory) = WorkerFiles::read(&inputs.files, request)?;
    let plan = Plan::new(inventory, inputs, request)?;
    tracing::info!(
        run_id = plan.run_id,
        ranks = plan.row_count(),
        recorded = plan.rows.len(),
        "read the rank files"
    );
    let symbols = plan.symbols();
    let sums = own_files.sum(&plan, &symbols, request)?;
    tracing::debug!(sites = plan.sites.rows.len(), "summed the ranks");
    Ok((DraftProfile::new(&plan, sums, &symbols, request), own_files))
}
