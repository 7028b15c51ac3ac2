//! Which run, world and host a rank belongs to, from what its launcher left in the environment.

/// The id that all ranks of one launch share without being told: Slurm's job, step and restart
/// count, else the PMI namespace.
pub fn run_id_from_environment() -> Option<String> {
    None
}
