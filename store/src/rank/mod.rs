//! What a rank file holds. Times are nanoseconds, and rows refer to each other by position.
//!
//! Serde describes the file. `Encode` and `Decode` are only for the merger, which packs it between its passes.

mod activity;
mod communication;
mod file;

use bitcode::{Decode, Encode};
use serde::{Deserialize, Serialize};

pub use activity::*;
pub use communication::*;
pub use file::*;

use crate::terms::{Line, State};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct RankFile {
    pub rank: u32,
    pub world_size: u32,
    pub process: Process,
    /// The program and its arguments.
    pub command: Vec<Line>,
    /// All that this rank lost, capped or could not measure, worded alike on every rank.
    pub warnings: Vec<Line>,
    pub functions: Vec<Function>,
    pub objects: Vec<Object>,
    pub sites: Vec<Site>,
    pub callers: Vec<Caller>,
    pub paths: Vec<Path>,
    #[serde(rename = "channels")]
    pub resources: Vec<Resource>,
    pub slots: Vec<Slot>,
    pub stretches: Vec<Stretch>,
    pub peers: Vec<Peer>,
    pub positions: Vec<Position>,
    pub awaited: Vec<Awaited>,
    pub handles: Vec<Handles>,
    pub regions: Vec<Region>,
    pub counters: Vec<Counter>,
    pub series: Vec<Usage>,
    pub threads: Vec<Thread>,
    pub frames: Vec<Frame>,
    pub script_lines: Vec<ScriptLine>,
    pub samples: Vec<Samples>,
    pub missed: Vec<Missed>,
}

/// Who the rank is, and how it stood when the file was written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Process {
    pub run_id: String,
    /// Empty for the job's first world; else the same on all ranks of one spawned world.
    pub world: String,
    pub host: String,
    pub pid: u32,
    /// The batch system's job id, or empty.
    pub job_id: String,
    /// The CPUs that the rank may use, such as `0-3,8`.
    pub cpu_binding: String,
    pub mpi_library: String,
    pub state: State,
    pub abort_code: Option<i32>,
    /// How a rank that died ended, where the kernel tells: its exit code, or 128 plus a signal.
    pub exit_status: Option<i32>,
    /// When the wall time began.
    pub started_unix_ns: u64,
    /// The moment that the file describes: the rank's end, or the time of the snapshot.
    pub observed_unix_ns: u64,
    /// From the end of `MPI_Init` to the start of `MPI_Finalize`, less `paused_ns`.
    pub wall_ns: u64,
    pub paused_ns: u64,
    /// That of `busiest_thread`, the one with most MPI time; at most `wall_ns`.
    pub mpi_ns: u64,
    pub busiest_thread: u32,
    /// An estimate of the time that mprof took from the rank.
    pub overhead_ns: u64,
    /// Sampling was off or forbidden, so the lack of samples says nothing.
    pub is_unsampled: bool,
    /// The launcher's own name for this launch, or empty. One run may hold several, as of a script.
    pub launch: String,
    /// How many processes the launcher started: 1 where there was none, and 0 in older files.
    pub launched_ranks: u32,
}
