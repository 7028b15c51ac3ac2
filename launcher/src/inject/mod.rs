//! Gets the shim into every rank, whatever the launcher passes on to them.

mod hooked_command;
pub mod hooks;
pub mod library;
pub mod library_directories;
mod owner;
pub mod preload_overrides;
pub mod rank_environment;
mod slurm;
mod stage;

pub use hooked_command::HookedCommand;
pub use stage::StagingDirectory;
