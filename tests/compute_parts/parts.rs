//! The parts of compute, and the time outside the wall time.

use serde_json::Value;

use super::{assert_near, figures, program, source};
use crate::support::{Fields, Mpi, Scratch};

const PARTS: [&str; 6] = ["work_s", "kernel_s", "io_s", "threads_s", "blocked_s", "no_cpu_s"];

#[test]
fn each_part_is_what_the_program_measures_and_they_add_up() {
    for mpi in Mpi::all() {
        let job = mpi.profile(1, mpi.compile(source("parts.c")).flags(["-pthread"]).build(), &[]);
        let (measured, rank) = (figures(&job.output.stdout), &job.report["ranks"][0]);
        for part in PARTS {
            assert_near(&format!("{mpi} {part}"), rank["compute_parts"].float(part), measured[part]);
            assert_eq!(job.report["job"]["compute_parts"][part]["max"], rank["compute_parts"][part]);
        }
        let sum: f64 = PARTS.iter().map(|part| rank["compute_parts"].float(part)).sum();
        assert!((sum - rank.float("compute_s")).abs() < 1e-6, "{rank}");

        // Loading and ending a process take further time, which the program cannot measure.
        assert!(rank.float("before_init_s") >= measured["before_init_s"] - 0.02, "{rank}");
        assert_near("asleep before MPI_Init", rank.float("before_init.blocked_s").min(0.7), 0.7);
        assert!(rank.float("after_finalize_s") >= measured["after_finalize_s"] - 0.11, "{rank}");
        let summary = &job.output.stderr;
        for words in [
            "before MPI_Init",
            "after MPI_Finalize",
            "k kernel",
            "f files",
            "t threads",
            "b blocked",
            "n no CPU",
        ] {
            assert!(summary.contains(words), "{words}: {summary}");
        }
    }
}

#[test]
fn a_layer_that_is_off_has_no_calls_and_its_part_is_null() {
    let (scratch, parts) = (Scratch::new(), program("parts.c").flags(["-pthread"]).build());
    for (off, on, part) in [("files", "threads", "io_s"), ("threads,-openmp", "files", "threads_s")] {
        let options = ["-o", on, "--layers", &format!("-{off}")];
        scratch.mprof(options).launch(Mpi::open_mpi(), 1).arg(&parts).succeeds();
        let report = scratch.report(on);
        let layers =
            report.list("paths").iter().map(|path| path.text("layer")).filter(|&layer| layer != "memory");
        assert_eq!(std::collections::BTreeSet::from_iter(layers), ["mpi", on].into());
        assert_eq!(report["ranks"][0]["compute_parts"][part], Value::Null);
    }
    let refusal = scratch.mprof(["--layers", "-disks", "true"]).run().exited_with(2);
    assert!(refusal.stderr.contains("disks") && refusal.stderr.contains("files"), "{refusal}");
}
