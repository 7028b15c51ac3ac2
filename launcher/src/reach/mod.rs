//! Gets the shim into every rank, whatever the launcher passes on to them.

pub mod hooks;
pub mod library;
pub mod places;
pub mod plan;
pub mod slurm;
mod stage;
mod wiring;

pub use stage::Stage;
pub use wiring::Wiring;
