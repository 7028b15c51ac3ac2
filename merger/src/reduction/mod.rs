//! The steps from rank files to sums. Each partial result merges with another in any order to the same bits.
//!
//! 1. [`Inputs::list`] finds the files.
//! 2. [`Share::read`] reads some of them once, and takes their [`Census`].
//! 3. [`Plan::new`] settles, from the whole census, which files count, and numbers ranks and sites.
//! 4. [`Share::sum`] adds its files to [`Sums`] under that plan.
//! 5. [`crate::Draft`] turns the whole sums into a profile, and writes it with [`Share::rank_sites`].

mod batches;
mod census;
mod inputs;
mod keys;
mod last_call;
mod plan;
mod roll;
mod share;
mod spill;
mod standing;
mod sums;
#[cfg(test)]
mod tests;
mod traffic;

pub use census::Census;
pub use inputs::Inputs;
pub use plan::Plan;
pub use share::{RankSites, Share};
pub use sums::Sums;

pub(crate) use census::{Caller, burst_ns};
pub(crate) use keys::Keys;
pub(crate) use last_call::Place;
pub(crate) use standing::Standing;
pub(crate) use sums::{CallSums, RegionSums, StretchSums};
