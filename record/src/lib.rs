//! The table of layers, with their functions, and the layout of a rank's shared memory.
//!
//! The shim writes a [`Record`] and the keeper reads it. Both come from one `mprof` binary, so this
//! layout may change freely; only the files that the keeper writes are a stable format.

mod cell;
pub mod clock;
pub mod handover;
mod header;
pub mod instructions;
pub mod layers;
mod libraries;
mod loss;
mod marker;
mod memory;
mod pause_log;
pub mod python;
mod rows;
pub mod samples;
pub mod trace;
mod whereabouts;

pub use cell::{Counter, Text, Word};
pub use header::{Header, Phase, ThreadTimes, Usage};
pub use libraries::Library;
pub use loss::{Loss, Noted};
pub use marker::Marker;
pub use memory::{Appender, Block, PAGE_BYTES, Priority, Record, Row, SHARED, Table, TextRoom};
pub use rows::*;
pub use whereabouts::{OpenCall, TeamPlace};

/// While a thread is inside an MPI call, one aligned word of its stack holds its own address XOR this.
/// A stray copy of the word elsewhere on the stack therefore never looks like the marker.
pub const IN_MPI_MARKER: u64 = 0x6d70_726f;

/// The section of the shim that holds the frame through which every MPI call passes. It tells the keeper those
/// calls from the calls of other layers.
pub const MPI_SECTION: &str = "mprof_mpi";
