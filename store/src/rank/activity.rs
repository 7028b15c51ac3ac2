//! A rank file's tables of what happens outside MPI: counters, threads and sampled stacks.

use bitcode::{Decode, Encode};
use serde::{Deserialize, Serialize};

/// One figure of the whole process. One that was not measured has no value, and says why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Counter {
    /// Its key in the JSON report, such as `user_s`, `max_rss_bytes` or `cycles`.
    pub name: String,
    /// A whole number: nanoseconds where the name ends in `_s`, microjoules where in `_j`.
    pub value: Option<u64>,
    /// The share of the time that a multiplexed event was counted; `value` is already scaled.
    pub measured_share: f64,
    /// The figure is the node's, so each of its ranks reports the same thing.
    pub per_node: bool,
    pub reason: String,
}

/// A point of the series of memory and CPU use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Usage {
    /// Since the wall time began.
    pub at_ns: u64,
    /// The most since the point before.
    pub rss_bytes: u64,
    /// CPU time so far, over all threads.
    pub cpu_ns: u64,
}

/// A thread as the kernel knows it, whether or not it calls MPI.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Thread {
    pub id: u32,
    pub name: String,
    pub cpu_binding: String,
    /// The binding is to one core, with however many hardware threads, of a machine that has more.
    pub is_on_one_core: bool,
    /// It was there before MPI had started, or it waits for I/O, as the helpers of libraries do.
    pub is_background: bool,
    /// From the first look that found it to the last.
    pub life_ns: u64,
    pub cpu_ns: u64,
    /// Sampled time, split three ways; idle is spinning in an OpenMP runtime.
    pub work_ns: u64,
    pub mpi_ns: u64,
    pub idle_ns: u64,
}

/// A node of the tree of sampled stacks. A parent comes before its children.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Frame {
    /// The caller, or `NONE`.
    pub parent: u32,
    /// `NONE` for Python and for code made at run time; `OTHER` for the root of the stacks that lack their
    /// outer frames.
    pub object: u32,
    /// An address within the instruction, as the object's ELF headers count addresses.
    pub offset: u64,
    /// For a frame of Python: its row in `script_lines`.
    pub script_line: Option<u32>,
}

/// A line of Python that samples have met.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Encode, Decode)]
pub struct ScriptLine {
    pub function: String,
    pub file: String,
    pub line: u32,
    /// Where the function begins, which tells methods of one name apart.
    pub first_line: u32,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode,
)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    #[default]
    Work,
    /// Inside an MPI call; the frame is then the one that made the call.
    Mpi,
    Idle,
    /// In the runtime of a GPU.
    Device,
}

impl Activity {
    pub const COUNT: usize = 4;
}

/// The samples whose innermost frame is `frame`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Samples {
    pub frame: u32,
    pub activity: Activity,
    pub count: u64,
    pub total_ns: u64,
}

/// The samples within calls that `frame` made to one MPI function, and that were not counted.
/// They are among the `samples` too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Missed {
    pub frame: u32,
    pub function: String,
    pub total_ns: u64,
}
