//! Calls that mprof cannot count are found in the samples and named, and no others are.

use super::samplers;
use crate::support::{Fields, Mpi, Output, Report, Scratch};

pub const WARNING: &str = "MPI calls were missed";

fn profile(mpi: &Mpi, sampler: &str, function: &str) -> (Output, Report) {
    let source = if function == "from_fortran" { "unseen.f90" } else { "unseen.c" };
    let library =
        mpi.compile(format!("outside_mpi/programs/{source}")).flags(["-ldl"]).shared("libunseen.so").build();
    let program = mpi.compile("outside_mpi/programs/caller.c").flags(["-ldl"]).build();
    let scratch = Scratch::new();
    let run = scratch.mprof(["-o", "out", "--sample", sampler]).launch(mpi, 1);
    // MPICH then has a thread that spins in MPI_Test.
    let run = run.env("MPIR_CVAR_ASYNC_PROGRESS", if function == "innocent" { "1" } else { "0" });
    let output = run.arg(program).arg(library).arg(function).succeeds();
    (output, scratch.report("out"))
}

#[test]
fn missed_calls_are_named_with_their_caller_and_the_verdict_does_not_reassure() {
    let cases = [
        ("by_profiling_name", "MPI_Allreduce"),
        ("by_address", "MPI_Waitany"),
        ("after_longjmp", "MPI_Allreduce"),
        ("after_longjmp_under_a_large_array", "MPI_Allreduce"),
    ];
    for (turn, mpi) in Mpi::all().enumerate() {
        for ((caller, function), sampler) in cases.into_iter().zip(samplers().iter().cycle().skip(turn)) {
            let (output, report) = profile(mpi, sampler, caller);
            let culprit = format!(": {caller} in libunseen.so called {function}");
            let is_ours = |warning: &&str| warning.contains(WARNING) && warning.contains(&culprit);
            assert!(report.warnings().iter().any(is_ours), "{mpi} {sampler} {caller}: {output}");
            let finding = report.row("findings", "kind", "missed_calls");
            assert!((0.2..0.4).contains(&finding.float("cost_s")), "{mpi} {sampler}: {finding}");
            assert!(
                output.stderr.contains("Missed calls") && !output.stderr.contains("No bottleneck"),
                "{output}"
            );
        }
    }
}

#[test]
fn a_missed_call_is_found_behind_a_fortran_binding() {
    // MPICH's binding goes on to the MPI_ name, which is counted.
    let (output, report) = profile(Mpi::open_mpi(), samplers()[0], "from_fortran");
    assert!(report.warns_of("from_fortran in libunseen.so called MPI_Allreduce"), "{output}");
}

#[test]
fn functions_left_out_pauses_callbacks_and_progress_threads_raise_no_alarm() {
    for mpi in Mpi::all() {
        let (output, report) = profile(mpi, samplers()[0], "innocent");
        assert!(!report.list("hotspots").is_empty(), "{output}");
        assert!(!report.warns_of(WARNING) && report.findings("missed_calls").is_empty(), "{mpi}: {output}");
    }
}
