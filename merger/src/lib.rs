//! Reduces rank files to one profile, and says why the job was slow.
//!
//! [`merge`] does it all in one process. With [`merge_with`], the ranks of an MPI job can share out the steps of
//! [`reduction`] among themselves.
#![forbid(unsafe_code)]

mod activity;
mod draft;
mod findings;
mod keys;
mod link;
#[cfg(test)]
mod made_up;
mod merge;
pub mod own_frame;
pub mod reduction;
mod request;
mod symbols;
mod time_grid;
mod traced_waits;
mod waits;
mod wording;

pub use draft::DraftProfile;
pub use merge::{Workers, merge, merge_with, survey};
pub use reduction::{Inputs, Inventory, Plan, RankSites, Sums, WorkerFiles};
pub use request::Request;
pub use symbols::Symbols;
