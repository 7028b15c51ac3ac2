//! A profile's tables of what the time outside MPI went to, and when.

use serde::{Deserialize, Serialize};

use super::{Location, Spread};
use crate::parts::{Part, Parts};

/// Any program takes about this long before `MPI_Init`, and after `MPI_Finalize`.
pub const USUAL_OUTSIDE_S: f64 = 0.25;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub totals: Totals,
    /// One for each row of `ranks`, or none.
    pub rank_parts: Vec<RankParts>,
    pub over_time: Vec<Interval>,
    pub rank_over_time: Vec<RankInterval>,
    pub hot_over_time: Vec<Highlight>,
    pub io_files: Vec<IoFile>,
    pub io_sizes: Vec<IoSize>,
    pub parallel_regions: Vec<ParallelRegion>,
    pub work_kinds: Vec<WorkKind>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// How many ranks each of the next three spreads covers. With none, it means nothing.
    pub ranks_with_parts: u32,
    pub ranks_before_init: u32,
    pub ranks_after_finalize: u32,
    pub compute: Parts<Spread>,
    pub before_init_s: Spread,
    pub after_finalize_s: Spread,
    /// The names of the layers that were off, parted by commas.
    pub layers_off: String,
    /// Efficiencies from 0 to 1; `None` without a parallel region.
    pub openmp: Option<f64>,
    pub openmp_serialisation: Option<f64>,
    pub openmp_load_balance: Option<f64>,
    pub openmp_scheduling: Option<f64>,
    pub hybrid: Option<f64>,
    /// Of the sampled work whose machine code could be read: arithmetic on several numbers at once, and on one.
    pub vector_share: Option<f64>,
    pub scalar_share: Option<f64>,
}

impl Totals {
    pub fn has_layer(&self, name: &str) -> bool {
        self.layers_off.split(',').all(|off| off != name)
    }

    /// Without their layers, files and threads count as other parts.
    pub fn measures(&self, part: Part) -> bool {
        match part {
            Part::Io => self.has_layer("files"),
            Part::Threads => self.has_layer("threads") || self.has_layer("openmp"),
            _ => true,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankParts {
    /// Otherwise `compute` means nothing.
    pub has_parts: bool,
    pub compute: Parts<f64>,
    pub before_init_s: Option<f64>,
    /// All 0 where the kernel did not tell.
    pub before_init: Parts<f64>,
    pub read_before_init_bytes: Option<u64>,
    pub after_finalize_s: Option<f64>,
    /// For a rank with parallel regions: its compute time outside them.
    pub serial_s: Option<f64>,
}

/// A stretch of the run, counted from the first rank's end of `MPI_Init`. Spreads are over all ranks with parts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub from_s: f64,
    pub to_s: f64,
    pub mpi_s: Spread,
    pub compute_s: Spread,
    pub compute: Parts<Spread>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankInterval {
    /// Rows of `ranks` and of `over_time`.
    pub rank_row: u32,
    pub interval: u32,
    pub mpi_s: f64,
    pub compute: Parts<f64>,
}

/// One of the hottest functions of an interval, or one of its costliest paths.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Highlight {
    pub interval: u32,
    /// The function, unless there is a path.
    pub location: Location,
    pub path: Option<u32>,
    /// Over all ranks.
    pub time_s: f64,
}

/// A file, or all those that differ only in their rank's number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IoFile {
    pub path: String,
    pub ranks: u32,
    /// Several ranks used this one file.
    pub is_shared: bool,
    pub opens: u64,
    pub reads: u64,
    pub writes: u64,
    pub syncs: u64,
    pub flushes: u64,
    pub other_calls: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    pub time_s: Spread,
    /// The call path with most of that time.
    pub top_path: Option<u32>,
}

/// The reads or the writes of one file that moved from `least_bytes` to `greatest_bytes` each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IoSize {
    /// A row of `io_files`.
    pub file: u32,
    pub is_write: bool,
    pub least_bytes: u64,
    pub greatest_bytes: u64,
    pub calls: u64,
    pub bytes: u64,
    pub time_s: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ParallelRegion {
    pub location: Location,
    pub source: String,
    pub calls: u64,
    /// The most of any run.
    pub threads: u32,
    pub time_s: Spread,
    /// Summed over a rank's threads.
    pub idle_s: Spread,
    /// The part of that which even work would save.
    pub imbalance_s: Spread,
    /// From the end of the region before, MPI calls included.
    pub before_s: Spread,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkKind {
    /// Such as `fft`.
    pub kind: String,
    pub time_s: Spread,
    /// Of all sampled work.
    pub share: f64,
}
