//! A program that is overwritten during the merge costs its lines, and nothing else.

use crate::command_line::steps::{self, assert_counted};
use crate::support::{Build, Fields, MPROF, Mpi, Scratch};

#[test]
fn a_program_that_is_overwritten_during_the_merge_costs_only_its_lines() {
    let mpi = Mpi::open_mpi();
    let fault =
        Build::without_mpi("hostile_machines/programs/rebuilding.c").shared("librebuilding.so").build();
    for rebuild in [": >steps", "cp other steps"] {
        let scratch = Scratch::new();
        scratch.install(steps::build(mpi), "steps");
        scratch.install(mpi.build("reports/programs/paused.c"), "other");
        let job = scratch.command(MPROF).env("LD_PRELOAD", &fault).env("REBUILD", rebuild);
        job.args(["-o", "out"]).launch(mpi, 1).args(["./steps", "status", "3"]).run().exited_with(3);

        let report = scratch.report("out/profile.h5");
        assert_counted(&report, 1);
        assert!(report.warns_of("steps was overwritten during the merge"), "{:?}", report.warnings());
        let site = report.sites("MPI_Allreduce")[0];
        assert!(site.text("caller") == "main" && site["line"].as_u64().unwrap_or(0) == 0, "{site}");

        scratch.install(steps::build(mpi), "steps");
        scratch.mprof(["merge", "out"]).succeeds();
        assert!(scratch.report("out").sites("MPI_Allreduce")[0].int("line") > 0);
    }
}
