//! What the launcher hands to the shim, and the shim to the keeper.
//!
//! The shim starts `$MPROF_RANK_KEEPER keeper` just before MPI starts: in a session of its own, as no
//! child of the rank, with `/dev/null` on descriptors 0 to 2, and with the environment that the rank was
//! loaded with, less `LD_PRELOAD`. All signals are blocked in it, so that none is lost or fatal before
//! the keeper is ready.

/// The absolute path of the `mprof` binary. Without it the shim only forwards.
pub const KEEPER_VARIABLE: &str = "MPROF_RANK_KEEPER";
/// The keeper's settings, which the shim passes on unread.
pub const SETTINGS_VARIABLE: &str = "MPROF_RANK_SETTINGS";
/// Set when events go to the trace rings.
pub const TRACE_VARIABLE: &str = "MPROF_RANK_TRACE";
/// Set when calls are told apart by their sites alone.
pub const NO_PATHS_VARIABLE: &str = "MPROF_RANK_NO_PATHS";
/// The names of the layers that are off, parted by dots.
pub const LAYERS_OFF_VARIABLE: &str = "MPROF_RANK_LAYERS_OFF";

/// `layers_off` is the value of [`LAYERS_OFF_VARIABLE`].
pub fn is_layer_on(layer: crate::layers::Layer, layers_off: &str) -> bool {
    layers_off.split('.').all(|name| name != layer.description().name)
}

/// The patterns of `--wrap`, as [`crate::layers::library::encode`] gives them.
pub const WRAP_VARIABLE: &str = "MPROF_RANK_WRAP";
/// Set when the shim samples with a timer signal.
pub const TIMER_VARIABLE: &str = "MPROF_RANK_TIMER";
/// Set when `MPI_Pcontrol(1, "name")` and `(-1, "name")` mark regions.
pub const PCONTROL_REGIONS_VARIABLE: &str = "MPROF_RANK_PCONTROL_REGIONS";

/// The variables in which launchers tell a process its rank, most specific first.
pub const RANK_VARIABLES: [&str; 4] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];

/// The keeper's only argument.
pub const KEEPER_COMMAND: &str = "keeper";
/// The keeper's descriptor for the record.
pub const RECORD_DESCRIPTOR: i32 = 3;
/// The keeper's end of a stream socket. Its closing says nothing: programs close descriptors.
pub const SOCKET_DESCRIPTOR: i32 = 4;
/// The rank's `/proc/self/mem`, for reading. The rank opens it, so rules on tracing have no say. A rank that
/// may not, as one that has made itself undumpable, leaves this descriptor closed.
pub const MEMORY_DESCRIPTOR: i32 = 5;

/// From the rank: MPI has started, so the header holds the rank's number. There is no answer.
pub const STARTED: u8 = b'S';
/// From the rank: the sample that the keeper awaits has just been taken. There is no answer.
pub const SAMPLED: u8 = b'T';
/// From the rank: write the file now. The keeper answers with the same byte, also if the write failed.
pub const FLUSH: u8 = b'F';
/// How long a rank waits for that answer.
pub const FLUSH_LIMIT_MS: u64 = 5_000;
/// A rank that lives on for less than this after MPI has ended is not worth another write.
pub const LEAST_AFTER_FINALIZE_NS: u64 = 100_000_000;
