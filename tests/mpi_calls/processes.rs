//! Unusual ways for a process to get, start and share its MPI library.

use super::known::{assert_functions, assert_same, check, check_program, program, reported, stated};
use super::languages::{SAME, wheel};
use crate::support::{Build, Mpi, Scratch, in_tests};

#[test]
fn mpi_started_in_a_constructor_and_ended_after_main_is_counted() {
    for mpi in Mpi::all() {
        check(mpi, 2, "outside_main");
    }
}

#[test]
fn mpi_loaded_late_with_dlopen_is_counted() {
    let host = Build::without_mpi("mpi_calls/programs/host.c").build();
    for mpi in Mpi::all() {
        let library = program(mpi, "outside_main").shared("liblate.so").build();
        let library = library.to_str().unwrap();
        check_program(mpi, 2, host.clone(), &[library]);
        check_program(mpi, 2, host.clone(), &[library, "global"]);
    }
}

#[test]
fn a_serial_stub_of_mpi_is_passed_through() {
    let stub = Build::without_mpi("mpi_calls/programs/serial_stub.c").shared("libmpi_stubs.so").build();
    let program = Build::without_mpi("mpi_calls/programs/serial_user.c").flags([stub]).build();
    let output = Scratch::new().mprof(["-o", "out"]).arg(program).succeeds();
    assert_eq!(output.stdout, "7 42 53\n");
    assert!(output.stderr.contains("mprof") && output.stderr.contains("MPI"), "{output}");
}

#[test]
fn forks_and_wrapper_scripts_leave_one_file_a_rank() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        let wrapper = scratch.script("wrapper", "uname >/dev/null\n\"$@\" || exit\nuname >/dev/null");
        scratch
            .mprof(["-o", "out"])
            .launch(mpi, 2)
            .arg(wrapper)
            .arg(program(mpi, "forks").build())
            .succeeds();
        assert_eq!(scratch.rank_files("out").len(), 2, "{mpi}");
        let report = scratch.report("out");
        assert_same(mpi, &stated(&scratch), &reported(&report));
        assert_eq!(report.states(), ["finalized"; 2], "{mpi}");
    }
}

#[test]
fn a_preloaded_pmpi_tool_and_mprof_both_see_the_calls() {
    for mpi in Mpi::all() {
        let tool = program(mpi, "pmpi_tool").shared("libtool.so").build();
        let scratch = Scratch::new();
        let command = scratch.mprof(["-o", "out"]).env("LD_PRELOAD", tool).launch(mpi, 2);
        let output = command.arg(mpi.build("mpi_calls/programs/languages/same.c")).succeeds();
        assert_eq!(output.stdout, "the tool saw 10 sends\n", "{mpi}");
        assert_functions(mpi, &scratch.report("out"), SAME);
    }
}

#[test]
fn a_pmpi_tool_linked_into_the_program_is_named_in_a_warning() {
    for mpi in Mpi::all() {
        let tool = in_tests("mpi_calls/programs/pmpi_tool.c");
        let job =
            mpi.profile(2, mpi.compile("mpi_calls/programs/languages/same.c").flags([tool]).build(), &[]);
        assert_eq!(job.output.stdout, "the tool saw 10 sends\n", "{mpi}");
        assert!(job.report.warns_of("PMPI"), "{mpi}: {:?}", job.report.warnings());
        assert_eq!(job.report.counts("MPI_Recv"), [10, 0, 4000], "{mpi}");
    }
}

#[test]
fn a_program_with_its_own_hdf5_is_undisturbed() {
    for (mpi, python) in Mpi::all().filter_map(|mpi| Some((mpi, wheel(mpi)?))) {
        let report = python.profile("mpi_calls/programs/own_hdf5.py").report;
        assert_eq!(report.calls("MPI_Barrier"), 6, "{mpi}");
    }
}
