//! `--log` and `MPROF_LOG`.

use super::steps::{self, assert_refused, names_in};
use crate::support::{Mpi, Scratch};

#[test]
fn the_launcher_and_the_merger_log_at_the_chosen_level() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let job =
        scratch.mprof(["--log", "debug", "-q", "-o", "out\x1b[2J"]).launch(mpi, 2).arg(steps::build(mpi));
    let output = job.succeeds();
    assert_eq!(output.stdout, "sum 2\n");
    for event in ["family=\"Open MPI 4\"", "the job has ended", "files=2", "DEBUG", "wrote the profile"] {
        assert!(output.stderr.contains(event), "no {event:?}: {output}");
    }
    assert!(!output.stderr.contains('\x1b') && !output.stderr.contains("TRACE"), "{output}");

    let merge = |level| scratch.mprof(["merge", "-q"]).env("MPROF_LOG", level).run();
    let output = merge("Info").exited_with(0);
    assert!(output.stderr.contains("wrote the profile") && !output.stderr.contains("DEBUG"), "{output}");
    assert_eq!(merge("warn").exited_with(0).stderr, "");
    assert_refused(&merge("loud"), &["MPROF_LOG", "debug"]);
    scratch.mprof(["report", "--log", "trace", "--format", "json"]).succeeds().json();
}

#[test]
fn keepers_get_the_level_and_the_run_points_to_their_logs() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let output =
        scratch.mprof(["--log", "debug", "-o", "out"]).launch(mpi, 2).arg(steps::build(mpi)).succeeds();
    assert_eq!(names_in(scratch.join("out/logs")).len(), 2);
    assert!(output.stderr.contains("left messages in out/logs"), "{output}");

    for (name, is_pointed_to) in [("own.log", false), ("rank-0-node-77.log", true)] {
        let log = scratch.write(&format!("none/logs/{name}"), "");
        let output = scratch.mprof(["-o", "none", "true"]).succeeds();
        assert!(output.stderr.contains("no profile") && log.exists(), "{output}");
        assert_eq!(output.stderr.contains("in none/logs"), is_pointed_to, "{output}");
    }
}
