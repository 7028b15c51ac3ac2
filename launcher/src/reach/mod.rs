//! Gets the shim into every rank, whatever the launcher passes on to them.

pub mod hooks;
pub mod library;
pub mod overrides;
mod owner;
pub mod places;
pub mod plan;
mod slurm;
mod stage;
mod wiring;

pub use stage::Stage;
pub use wiring::Wiring;
