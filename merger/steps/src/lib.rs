//! The steps from a run directory to its profiles, pages and summary.
//!
//! `mprof merge` and `mprof-merge-mpi` both take them. What differs between the two is a [`Command`].
#![forbid(unsafe_code)]

mod command;
mod launch;
mod merged;
mod run;

pub use command::{Command, describe};
pub use launch::{merge_launch, request};
pub use merged::{Merged, have_all_ended};
pub use run::{for_each_launch, merge, separate_launches};
