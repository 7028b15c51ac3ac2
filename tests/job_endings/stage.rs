//! After `scancel`, mprof sees its job end and is killed a moment later, often while it removes the stage.

use crate::command_line::steps::{self, assert_counted, assert_tidy};
use crate::support::{Build, MPROF, Mpi, Scratch};

#[test]
fn a_report_clears_a_stage_whose_removal_was_cut_short_at_any_point() {
    let fault = Build::without_mpi("job_endings/programs/killed_tidying.c").shared("libkilled.so").build();
    let is_killed_at = |removal: &u32| {
        let scratch = Scratch::new();
        let job = scratch.command(MPROF).env("LD_PRELOAD", &fault).env("FATAL_REMOVAL", removal.to_string());
        let output = job.args(["-q", "-o", "out"]).arg(steps::build(Mpi::mpich())).run();
        assert_counted(&scratch.report("out"), 1);
        assert_tidy(&scratch, "out");
        output.code != 0
    };
    // The library, the plan, the owner's note, two links to the binary, the directory and the link to it.
    assert!((1..).take_while(is_killed_at).count() >= 7);
}
