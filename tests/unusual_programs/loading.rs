//! Ways of loading MPI that pass a preloaded library by, or meet two libraries with the same names.

use std::path::PathBuf;

use super::{plugin, program};
use crate::mpi_calls::library_file;
use crate::support::{Build, Fields, Mpi, PYTHON, Report, Scratch, in_tests, line_of};

const TWENTY_REDUCTIONS: [u64; 3] = [2 * 20, 2 * 20 * 4, 2 * 20 * 4];

fn host_without_mpi() -> PathBuf {
    Build::without_mpi("unusual_programs/programs/host.c").build()
}

#[track_caller]
fn assert_reductions_are_counted(case: &str, report: &Report) {
    assert_eq!(report.counts("MPI_Allreduce"), TWENTY_REDUCTIONS, "{case}");
    assert_eq!(report.states(), ["finalized"; 2], "{case}");
}

#[test]
fn calls_from_deeply_bound_libraries_are_counted() {
    for mpi in Mpi::all() {
        let host_with_mpi = program(mpi, "host.c").flags(["-DWITH_MPI"]).build();
        for (host, how) in
            [&host_with_mpi, &host_without_mpi()].into_iter().flat_map(|host| [(host, "lazy"), (host, "now")])
        {
            let report = mpi.profile(2, host, &[how, plugin(mpi).to_str().unwrap(), "run"]).report;
            assert_reductions_are_counted(&format!("{mpi} {host:?} {how}"), &report);
            assert_eq!(report.row("sites", "function", "MPI_Allreduce")["caller"], "run", "{mpi}");
            assert!(report["ranks"][1].float("mpi_s") > 19.0 * 0.025 / 2.0, "{mpi}");
        }
    }
}

#[test]
fn a_deeply_bound_fortran_library_has_its_bytes_counted() {
    for mpi in Mpi::all().filter(|mpi| mpi.name != "mpich5-abi") {
        let host = program(mpi, "host.c").flags(["-DWITH_MPI"]).build();
        let library = program(mpi, "plugin.f90").shared("libfortran.so").build();
        for how in ["lazy", "now"] {
            let report = mpi.profile(2, &host, &[how, library.to_str().unwrap(), "run"]).report;
            assert_reductions_are_counted(&format!("{mpi} {how}"), &report);
            let line = line_of("unusual_programs/programs/plugin.f90", "call MPI_Allreduce");
            assert_eq!(report.row("sites", "function", "MPI_Allreduce")["line"], line, "{mpi} {how}");
        }
    }
}

#[test]
fn functions_taken_from_the_librarys_own_handle_are_counted() {
    for mpi in Mpi::all() {
        let (script, library) = (in_tests("unusual_programs/programs/by_handle.py"), library_file(mpi));
        let arguments = [script.to_str().unwrap(), library.to_str().unwrap(), &format!("{:?}", mpi.family)];
        let report = mpi.profile(2, PYTHON, &arguments).report;
        assert_eq!((report.calls("MPI_Barrier"), report.states()), (2 * 7, vec!["finalized"; 2]), "{mpi}");
    }
}

#[test]
fn a_plug_in_keeps_its_serial_stub_beside_a_real_library() {
    let stub = Build::without_mpi("mpi_calls/programs/serial_stub.c").shared("libmpi_stubs.so").build();
    let user = Build::without_mpi("unusual_programs/programs/stub_user.c")
        .flags([stub])
        .shared("libstub_user.so")
        .build();
    for mpi in Mpi::all() {
        let real = plugin(mpi);
        let (serial, parallel) =
            (["local", user.to_str().unwrap(), "use_stub"], ["local", real.to_str().unwrap(), "run"]);
        let job = mpi.profile(2, host_without_mpi(), &[serial, parallel].concat());
        assert_eq!(job.output.stdout, "use_stub gave 42\n".repeat(2), "{mpi}");
        assert_reductions_are_counted(mpi.name, &job.report);
        assert_eq!(job.report.calls("MPI_Barrier"), 0, "{mpi}");
    }
}

#[test]
fn a_library_that_was_only_loaded_gives_way_to_the_one_that_is_started() {
    let [open_mpi, mpich] = [Mpi::open_mpi(), Mpi::mpich()];
    for (idle, mpi) in [(mpich, open_mpi), (open_mpi, mpich)] {
        let (first, second) = (plugin(idle), plugin(mpi));
        for how in ["local-unload", "local", "local-lazy"] {
            let (load, run) =
                ([how, first.to_str().unwrap(), "getpagesize"], [how, second.to_str().unwrap(), "run"]);
            let report = mpi.profile(2, host_without_mpi(), &[load, run].concat()).report;
            assert_reductions_are_counted(&format!("{mpi} {how}"), &report);
        }
    }
}

#[test]
fn of_two_libraries_that_both_start_the_second_is_unharmed_and_named() {
    let (first, second) = (plugin(Mpi::mpich()), plugin(Mpi::open_mpi()));
    let words = ["local", first.to_str().unwrap(), "run", "local", second.to_str().unwrap(), "run"];
    let scratch = Scratch::new();
    let output = scratch.mprof(["-o", "out"]).arg(host_without_mpi()).args(words).succeeds();
    let report = scratch.report("out");
    assert_eq!((output.stdout.as_str(), report.calls("MPI_Allreduce")), ("", 20));
    assert!(report.warns_of("two MPI libraries"), "{:?}", report.warnings());
}

#[test]
fn a_plug_ins_own_tool_keeps_its_calls_and_may_be_unloaded() {
    // Open MPI makes itself global as it starts, and then outranks such a tool without mprof too.
    let mpi = Mpi::mpich();
    let tool = program(mpi, "plugin.c").flags(["-DWITH_TOOL"]).shared("libtool.so").build();
    let (tool, plain) = (tool.to_str().unwrap(), plugin(mpi));
    let [start, run, finish] =
        ["start", "run", "finish"].map(|function| ["local", plain.to_str().unwrap(), function]);

    let with_tool = [start, ["local", tool, "run"], ["local", tool, "count_reductions"], finish];
    let job = mpi.profile(2, host_without_mpi(), &with_tool.concat());
    assert_eq!(
        job.output.stdout,
        job.scratch.mpirun(mpi, 2).arg(host_without_mpi()).args(with_tool.concat()).succeeds().stdout
    );
    assert_eq!(job.output.stdout, "count_reductions gave 20\n".repeat(2));
    assert!(job.report.warns_of("another PMPI tool"), "{:?}", job.report.warnings());

    // The host loads a library once for each of its mentions, so the second unloading is the real one.
    let unload = ["local-unload-twice", tool, "count_reductions"];
    let after_tool = [["local", tool, "count_reductions"], start, unload, run, finish];
    assert_reductions_are_counted(
        "unloaded",
        &mpi.profile(2, host_without_mpi(), &after_tool.concat()).report,
    );
}

#[test]
fn children_forked_beside_a_busy_loader_do_not_hang() {
    let mpi = Mpi::open_mpi();
    assert_eq!(mpi.profile(1, program(mpi, "forks.c").build(), &[]).output.stdout, "0 hung\n");
}
