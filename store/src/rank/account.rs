//! A rank file's tables of what its time went to, and when.

use bitcode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::parts::PartsNs;

/// A stretch of the run, which begins where the one before it ends. Pauses are in none of its figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Interval {
    /// Since the wall time began.
    pub to_ns: u64,
    pub mpi_ns: u64,
    pub compute: PartsNs,
}

/// One of the hottest functions of an interval, or one of its costliest paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Highlight {
    /// A row of `over_time`.
    pub interval: u32,
    /// A frame that lies in the function.
    pub frame: Option<u32>,
    pub path: Option<u32>,
    pub total_ns: u64,
}

/// All runs of one parallel region, with the one that is under way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct ParallelRegion {
    pub path: u32,
    pub calls: u64,
    /// The most of any run.
    pub threads: u32,
    pub total_ns: u64,
    /// Each run's time, times its number of threads. What is not work of that is idle time.
    pub team_ns: u64,
    pub work_ns: u64,
    /// What `work_ns` would be if in each run all threads had worked as long as the busiest.
    pub even_work_ns: u64,
    /// From the end of the region before.
    pub before_ns: u64,
}
