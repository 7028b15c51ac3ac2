//! What a rank file holds. Times are nanoseconds, and rows refer to each other by position.
//!
//! Serde describes the file. `Encode` and `Decode` are only for the merger, which packs it between its passes.

mod account;
mod activity;
mod communication;
mod file;

use bitcode::{Decode, Encode};
use serde::{Deserialize, Serialize};

pub use account::*;
pub use activity::*;
pub use communication::*;
pub use file::*;

use crate::terms::{Line, PartsNs, State};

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
    pub over_time: Vec<Interval>,
    pub hot_over_time: Vec<Highlight>,
    pub parallel_regions: Vec<ParallelRegion>,
}

impl RankFile {
    pub fn work_samples(&self) -> impl Iterator<Item = &Samples> {
        self.samples.iter().filter(|samples| samples.activity == Activity::Work)
    }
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
    /// The names of the layers that were off, parted by commas.
    pub layers_off: String,
    /// From the start of the process to that of `MPI_Init`.
    pub before_init_ns: Option<u64>,
    /// All 0 where the kernel did not tell. Files count as `kernel_ns` or `blocked_ns` there.
    pub before_init: PartsNs,
    pub read_before_init_bytes: Option<u64>,
    /// From the end of `MPI_Finalize`.
    pub after_finalize_ns: Option<u64>,
    /// MPI time within parallel regions: that of `busiest_thread`, and that of all threads.
    pub parallel_mpi_ns: u64,
    pub team_mpi_ns: u64,
    pub memory: MemoryLimit,
    /// Its devices may have been busier than its kernels and copies show.
    pub lacks_device_times: bool,
}

/// Of the limits on the rank's memory, the one that it came nearest to. All 0 where none is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct MemoryLimit {
    pub limit_bytes: u64,
    /// By all processes that share the limit.
    pub used_bytes: u64,
    /// The limit is that of `ulimit -v`, and not that of the job or the node.
    pub is_address_space: bool,
    /// The rank was killed, and the kernel has killed a process under this limit for want of memory.
    pub was_killed: bool,
}
