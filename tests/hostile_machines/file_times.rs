//! Nothing rests on fractions of a second in a file's time, which Lustre does not keep.

use std::fs;

use crate::command_line::steps::{self, assert_counted};
use crate::support::{Fields, MPROF, Mpi, Scratch, wait_until};

/// Gives everything below the directory the same whole second.
fn level_times(scratch: &Scratch, directory: &str, second: u64) {
    let touch = ["-exec", "touch", "-d", &format!("@{second}"), "{}", "+"];
    scratch.command("find").arg(directory).args(touch).succeeds();
}

#[test]
fn a_report_notices_new_rank_files_whatever_their_times() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let job = scratch.mprof(["--no-merge", "-o", "out"]).launch(mpi, 2);
    let mut job = job.arg(steps::build(mpi)).arg("hold").spawn();
    job.wait_for_stdout("holding", 1);
    wait_until("both ranks' files", || scratch.rank_files("out").len() == 2);
    assert_eq!(scratch.report("out").states(), ["snapshot"; 2]);
    scratch.write("release", "");
    job.wait().exited_with(0);
    level_times(&scratch, "out", 1_000_000_000);
    level_times(&scratch, "out/profile.h5", 1_000_000_001);
    assert_eq!(scratch.report("out").states(), ["finalized"; 2]);

    // A profile that is up to date is left alone.
    level_times(&scratch, "out/profile.h5", 5);
    assert_counted(&scratch.report("out"), 2);
    assert_eq!(
        std::os::unix::fs::MetadataExt::mtime(&fs::metadata(scratch.join("out/profile.h5")).unwrap()),
        5
    );
}

#[test]
fn the_newest_of_two_runs_within_one_second_is_found() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    for (run, ranks) in [("z", 1), ("a", 2)] {
        scratch.mpirun(mpi, ranks).args([MPROF, "exec", "-o", run]).arg(steps::build(mpi)).succeeds();
    }
    level_times(&scratch, ".", 1_000_000_000);
    assert_eq!(scratch.mprof(["report", "--format", "json"]).succeeds().json().int("job.ranks"), 2);
}

#[test]
fn a_program_without_a_build_id_keeps_its_names_when_its_time_loses_the_fraction() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let built = mpi.compile("command_line/programs/steps.c").flags(["-Wl,--build-id=none"]).build();
    let program = scratch.install(built, "steps");
    scratch.command("touch").args(["-d", "@4000000000.5", "steps"]).succeeds();
    scratch.mprof(["--no-merge", "-o", "out"]).launch(mpi, 1).arg(program).succeeds();
    for (second, is_named) in [(4_000_000_001, false), (4_000_000_000, true)] {
        level_times(&scratch, "steps", second);
        scratch.mprof(["merge", "out"]).succeeds();
        assert_eq!(scratch.report("out").sites("MPI_Allreduce")[0]["caller"] == "main", is_named);
    }
}
