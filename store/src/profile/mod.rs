//! What a merged profile holds. Times are seconds, and rows refer to each other by position.
//! Ranks and traffic are in rank order, other tables costliest first.

mod activity;
mod analysis;
mod communication;
mod file;
mod overview;
mod spread;

use serde::{Deserialize, Serialize};

pub use activity::*;
pub use analysis::*;
pub use communication::*;
pub use file::*;
pub use overview::*;
pub use spread::*;

use crate::terms::{Line, State};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub job: Job,
    /// The launcher and its arguments; without a launcher of ours, the same as `program`.
    pub command: Vec<Line>,
    /// The program of the lowest rank, and its arguments.
    pub program: Vec<Line>,
    pub warnings: Vec<Line>,
    pub ranks: Vec<Rank>,
    pub nodes: Vec<Node>,
    pub positions: Vec<Position>,
    pub functions: Vec<Function>,
    pub sites: Vec<Site>,
    pub sizes: Vec<SizeClass>,
    pub channels: Vec<Channel>,
    pub traffic: Vec<Traffic>,
    pub one_sided_traffic: Vec<OneSidedTraffic>,
    pub efficiency: Efficiency,
    pub findings: Vec<Finding>,
    pub stretches: Vec<Stretch>,
    pub regions: Vec<Region>,
    pub activity: Activity,
    pub overview: Overview,
    pub symbols: Vec<Symbol>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub run_id: String,
    pub job_id: String,
    pub mpi_library: String,
    /// Over all worlds.
    pub ranks: u32,
    pub ranks_recorded: u32,
    pub complete: bool,
    pub exit_status: Option<i32>,
    pub started_unix_s: f64,
    /// Over ranks; the job's wall time is `wall_s.max`.
    pub wall_s: Spread,
    pub compute_s: Spread,
    pub mpi_s: Spread,
    pub wait_s: Spread,
    pub wait_upper_s: Spread,
    /// Waiting was measured from a trace, not estimated.
    pub waits_measured: bool,
    /// mprof's own estimated cost to the rank that it cost most.
    pub overhead_s: f64,
    /// 1, or the number of consecutive ranks that each end of a row of `traffic` stands for.
    pub traffic_block: u32,
    /// The row of `ranks` that ended first without finalizing.
    pub first_ended: Option<u32>,
}

/// A missing rank has only `world`, `rank` and `state`; its other fields mean nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rank {
    pub world: u32,
    pub rank: u32,
    pub state: State,
    pub node: u32,
    pub cpu_binding: String,
    pub abort_code: Option<i32>,
    pub exit_status: Option<i32>,
    /// For a snapshot, how old it was at the merge.
    pub age_s: Option<f64>,
    pub wall_s: f64,
    pub compute_s: f64,
    pub mpi_s: f64,
    /// The low end of the estimate.
    pub wait_s: f64,
    pub wait_upper_s: f64,
    pub paused_s: f64,
    /// Its rows in the table of [`RankSite`]s.
    pub first_site_row: u64,
    pub site_rows: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub host: String,
    pub ranks: u32,
    pub compute_s: Spread,
    pub mpi_s: Spread,
    pub wait_s: Spread,
}

/// Where a rank that has not finalized was: its thread that has been longest in a call, if any is in one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// A row of `ranks`.
    pub rank_row: u32,
    /// In the call, or polling with it; else computing after it.
    pub in_call: bool,
    pub for_s: f64,
    pub site: u32,
    /// Set where there is exactly one.
    pub peer: Option<u32>,
    /// Whom it waits for, as ranges such as `0-6,8`; empty if unknown.
    pub waits_for: String,
}
