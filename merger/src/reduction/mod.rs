//! The steps from rank files to sums. Each partial result merges with another in any order to the same bits.
//!
//! 1. [`Inputs::list`] finds the files.
//! 2. [`WorkerFiles::read`] reads some of them once, and takes their [`Inventory`].
//! 3. [`Plan::new`] settles, from the whole inventory, which files count, and numbers ranks, sites and paths.
//! 4. [`WorkerFiles::sum`] adds its files to [`Sums`] under that plan.
//! 5. [`crate::DraftProfile`] turns the whole sums into a profile, and writes it with [`WorkerFiles::rank_sites`].

mod account;
#[cfg(test)]
mod account_tests;
mod batches;
mod call_sums;
mod call_tree;
mod catalogue;
mod code;
mod device_use;
mod file_rows;
mod file_sums;
mod inputs;
mod inventory;
mod keyed_file;
mod last_call;
mod named;
mod numbered;
#[cfg(test)]
mod path_tests;
mod plan;
mod rank_summary;
mod selection;
mod spill;
mod sums;
mod teams;
#[cfg(test)]
mod tests;
mod traffic;
mod worker_files;

pub use code::OTHER;
pub use inputs::Inputs;
pub use inventory::Inventory;
pub use plan::Plan;
pub use sums::Sums;
pub use worker_files::{RankSites, WorkerFiles};

pub(crate) use account::IntervalSums;
pub(crate) use call_sums::CallSums;
pub(crate) use file_rows::MOST_FILES;
pub(crate) use last_call::LastCall;
pub(crate) use named::NamedAddresses;
pub(crate) use rank_summary::RankSummary;
pub(crate) use sums::{RegionSums, StretchSums};
