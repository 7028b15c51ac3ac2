//! A profile's tables of what happens outside MPI: counters, hot functions and lines, stacks and threads.

use serde::{Deserialize, Serialize};

use super::{Location, Spread};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub counters: Vec<Counter>,
    /// Rank by rank, a value for each row of `counters`: `rank_row * counters.len() + counter`.
    pub rank_counters: Vec<CounterValue>,
    pub series: Vec<Usage>,
    pub hotspots: Vec<Hotspot>,
    pub lines: Vec<HotLine>,
    pub missing_symbols: Vec<MissingSymbols>,
    pub sampling: Sampling,
    pub stacks: Vec<Stack>,
    pub threads: Vec<Thread>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    /// Its key in the JSON report; the ending gives the unit (`_s`, `_bytes`, `_j`).
    pub name: String,
    /// How many ranks measured it. With none, the spreads mean nothing and `reason` says why.
    pub ranks: u32,
    /// For a ratio, `total` is that of the whole job; a node's figure counts once in it.
    pub over_ranks: Spread,
    /// Of each node's sum; `min_rank` and `max_rank` are rows of `nodes`.
    pub over_nodes: Spread,
    /// The least share of the time that any rank counted it.
    pub measured_share: f64,
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CounterValue {
    pub value: Option<f64>,
}

/// Memory and CPU use at one moment, over the ranks that were running.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub at_s: f64,
    pub mean_rss_bytes: f64,
    pub max_rss_bytes: f64,
    /// In busy cores per rank.
    pub mean_cpus: f64,
    pub max_cpus: f64,
}

/// Sampled time in one function, outside MPI.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hotspot {
    /// A function and its hottest line. What it has inlined from system headers counts as its own.
    pub location: Location,
    pub self_s: Spread,
    /// With all that it calls, counted once under recursion.
    pub total_s: Spread,
    /// For a function that is not the user's own: the user's code for which it works most, at its hottest line.
    pub caller: Location,
    /// The way down from `caller` in a few words, such as `KSPSolve > MatMult`.
    pub via: String,
    /// The share of `self_s` that is known to come that way. `None` if there is no `caller`.
    pub caller_share: Option<f64>,
    /// The share of `self_s` in arithmetic on several numbers at once. `None` where the code could not be read.
    pub vector_share: Option<f64>,
}

/// Sampled time in one source line, outside MPI, however often the compiler has copied it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HotLine {
    pub location: Location,
    /// The text of the line, for the hottest of those that the merge could read.
    pub source: String,
    /// With what it calls that has no lines of its own, such as `memcpy`.
    pub self_s: Spread,
    /// With all that it calls, counted once under recursion.
    pub total_s: Spread,
}

/// A line of source near a hot line or a costly call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    pub file: String,
    pub line: u32,
    pub text: String,
}

/// A program or library that does much of the work, and lacks debug information.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MissingSymbols {
    pub object: String,
    /// Of all ranks' sampled work. The second is a part of the first.
    pub share_without_lines: f64,
    pub share_without_names: f64,
    /// The package or the compiler's flag that would help.
    pub advice: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    /// The share of all ranks' sampled work whose stack lacks its outer frames. `None` without samples.
    pub cut_off_share: Option<f64>,
}

/// A node of the tree of call stacks by function, summed over ranks. A parent precedes its children.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    pub parent: Option<u32>,
    pub function: String,
    pub self_s: f64,
    /// Sampled inside MPI calls that this frame made itself.
    pub mpi_s: f64,
    /// Sampled spinning in an OpenMP runtime.
    pub idle_s: f64,
    /// Sampled in the runtime of a GPU.
    pub gpu_s: f64,
}

/// A thread of a rank that has several busy ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    /// A row of `ranks`.
    pub rank_row: u32,
    pub id: u32,
    pub name: String,
    pub cpu_binding: String,
    pub cpu_s: f64,
    /// Sampled; `None` without samples.
    pub work_s: Option<f64>,
    pub mpi_s: Option<f64>,
    pub idle_s: Option<f64>,
}
