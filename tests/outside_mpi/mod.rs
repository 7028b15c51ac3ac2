//! What ranks do outside MPI. The programs use known CPU time, so the answers hold on a busy machine.

mod counters;
mod hotspots;
mod libraries;
pub mod missed;
mod threads;

use std::ffi::OsStr;

use crate::support::{Build, Cmd, MPROF, Mpi, Report, Scratch};

pub fn has_perf_events() -> bool {
    mprof_keeper::counter_rights().sampling.is_ok()
}

/// The values of `--sample` that work on this machine, the better one first.
pub fn samplers() -> &'static [&'static str] {
    if has_perf_events() { &["perf", "timer"] } else { &["timer"] }
}

/// `mprof -o out OPTIONS mpirun -np RANKS`, where the kernel refuses perf events and pidfds.
fn restricted(scratch: &Scratch, options: &[&str], ranks: u32) -> Cmd {
    let wrapper = Build::without_mpi("outside_mpi/programs/restricted.c").build();
    scratch.command(wrapper).args([MPROF, "-o", "out"]).args(options).launch(Mpi::open_mpi(), ranks)
}

pub fn profile_one_rank(
    options: &[&str],
    program: impl AsRef<OsStr>,
    arguments: &[&str],
) -> (Scratch, Report) {
    let scratch = Scratch::new();
    scratch
        .mprof(["-o", "out"])
        .args(options)
        .launch(Mpi::open_mpi(), 1)
        .arg(program)
        .args(arguments)
        .succeeds();
    let report = scratch.report("out");
    (scratch, report)
}

/// Within 15%, plus the few samples that the start of a thread may cost.
#[track_caller]
pub fn assert_sampled(found_s: f64, planted_s: f64) {
    assert!((found_s - planted_s).abs() <= 0.15 * planted_s + 0.05, "sampled {found_s} s of {planted_s} s");
}
