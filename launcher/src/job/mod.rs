//! Running the user's command as if mprof were not there, and seeing it out.

pub mod keepers;
pub mod relay;
pub mod slurm;
pub mod watchdog;
pub mod witness;
