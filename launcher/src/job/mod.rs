//! Running the user's command as if mprof were not there, and seeing it out.

pub mod keepers;
pub mod signal_probe;
pub mod signal_relay;
pub mod slurm;
pub mod watchdog;
