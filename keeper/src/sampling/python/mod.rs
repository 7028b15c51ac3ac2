//! Reads the Python frames of a sampled thread from the rank's memory, and puts them among its native frames.
//!
//! The interpreter is not stopped, so nothing that is read is trusted: each object must have the right type.

mod code_objects;
mod frames;
mod lateness;
mod line_tables;
mod runtime;
mod stand_ins;

pub use frames::Python;
pub use lateness::{Lateness, Reading};
