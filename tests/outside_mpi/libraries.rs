//! Hot functions in programs and libraries that have odd paths, or that change while the job runs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{assert_sampled, profile_one_rank, samplers};
use crate::support::{Build, Fields, Mpi, Report, Scratch};

fn program() -> PathBuf {
    Mpi::open_mpi().compile("outside_mpi/programs/changing.c").flags(["-ldl"]).build()
}

fn library() -> PathBuf {
    Build::without_mpi("outside_mpi/programs/planted.c").shared("libplanted.so").build()
}

fn copy(scratch: &Scratch, original: PathBuf, name: impl AsRef<Path>) -> PathBuf {
    let copy = scratch.join(name);
    scratch.command("install").arg("-D").arg(original).arg(&copy).succeeds();
    copy
}

#[track_caller]
fn assert_hot(report: &Report, function: &str, object: &Path) {
    let row = report.row("hotspots", "function", function);
    assert_sampled(row.float("self_s.total"), 0.3);
    assert_eq!(row.text("object"), object.to_string_lossy());
    assert!(row.int("line") > 0, "{row}");
}

#[test]
fn odd_paths_lose_no_hot_functions() {
    // The samplers take turns, and each gets the newline.
    let names: [&[u8]; 5] = [b"new\nline", b"new\nline", br"not\012one", b"here (deleted)", b"caf\xe9 \xff"];
    for (name, &sampler) in names.into_iter().zip(samplers().iter().cycle().skip(1)) {
        let (files, name) = (Scratch::new(), Path::new(OsStr::from_bytes(name)));
        let program = copy(&files, program(), name.join(name));
        let library = copy(&files, library(), name.join("lib").join(name));
        let run = files.mprof(["-o", "out", "--sample", sampler]).launch(Mpi::open_mpi(), 1);
        run.arg(&program).arg("work").arg(&library).succeeds();
        let report = files.report("out");
        assert_hot(&report, "own", &program);
        assert_hot(&report, "light", &library);
        assert_sampled(report.row("hotspots", "function", "main").float("total_s.total"), 0.6);
    }
}

#[test]
fn a_program_that_is_installed_anew_while_it_runs_keeps_its_hot_functions() {
    let scratch = Scratch::new();
    let program = copy(&scratch, program(), "program");
    let run = scratch.mprof(["-o", "out", "--sample", samplers()[0]]).launch(Mpi::open_mpi(), 1);
    run.arg(&program).arg("reinstall").succeeds();
    assert_hot(&scratch.report("out"), "own", &program);
}

#[test]
fn a_keeper_outlives_the_truncation_of_libraries() {
    // Each is likely, but not sure, to be truncated before the keeper has seen its last samples.
    let files = Scratch::new();
    let copies: Vec<_> = (0..8).map(|number| copy(&files, library(), format!("lib{number}.so"))).collect();
    let arguments: Vec<_> =
        ["truncate"].into_iter().chain(copies.iter().flat_map(|path| path.to_str())).collect();
    let (scratch, report) = profile_one_rank(&["--sample", samplers()[0]], program(), &arguments);
    assert_eq!((report.states(), report.calls("MPI_Barrier")), (vec!["finalized"], 8));
    assert!(!scratch.join("out/logs").exists());
}
