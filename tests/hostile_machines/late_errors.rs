//! A write whose error shows only at `close` or `fsync` never replaces a good file.

use std::fs;

use crate::command_line::steps::{self, assert_counted, names_in};
use crate::support::{Build, Cmd, MPROF, Mpi, Scratch, wait_until};

const CALLS: [&str; 2] = ["close", "fsync"];

/// On a file system that is over its quota while the file `full` exists.
fn with_quota(scratch: &Scratch, call: &str, program: &str) -> Cmd {
    let fault = Build::without_mpi("hostile_machines/programs/late_errors.c").shared("liblate.so").build();
    let command = scratch.command(program).env("LD_PRELOAD", &fault).env("FAULT", fault);
    command.env("OVER_QUOTA", scratch.join("full")).env("TOLD_BY", call)
}

fn mprof(scratch: &Scratch, call: &str, arguments: &[&str]) -> Cmd {
    with_quota(scratch, call, MPROF).args(arguments)
}

#[test]
fn snapshots_traces_and_the_manifest_outlast_a_quota() {
    let mpi = Mpi::open_mpi();
    for call in CALLS {
        let scratch = Scratch::new();
        // A keeper gets no preloaded library from its rank.
        let keeper = scratch.script("keeper", &format!("LD_PRELOAD=$FAULT exec '{MPROF}' \"$@\""));
        let job = mprof(&scratch, call, &["--trace", "-o", "out"]).launch(mpi, 2).arg("env");
        let job = job.arg(format!("MPROF_RANK_KEEPER={}", keeper.display()));
        let mut job = job.arg(steps::build(mpi)).arg("hold").spawn();
        job.wait_for_stdout("holding", 1);
        wait_until("snapshots with all reductions", || {
            let is_past = |file: &std::path::Path| {
                let functions = mprof_store::rank::read(file).unwrap().functions;
                functions.iter().any(|function| function.name == "MPI_Barrier")
            };
            scratch.rank_files("out").iter().filter(|file| is_past(file)).count() == 2
        });
        scratch.write("full", "");
        scratch.write("release", "");
        let output = job.wait().exited_with(0);
        assert!(output.stdout.starts_with("sum 2\n"), "{output}");
        if call == "close" {
            assert!(output.stderr.contains("not saved") && output.stderr.contains("quota"), "{output}");
            assert!(!scratch.join("out/profile.h5").exists());
        }

        scratch.mprof(["merge", "out"]).succeeds();
        let report = scratch.report("out");
        assert_counted(&report, 2);
        assert_eq!(report.states(), ["snapshot"; 2], "{call}");
        assert_eq!(report["job"]["command"][1], "-np", "{call}");
        assert!(report["job"]["trace"]["events"].as_u64().unwrap() >= 200, "{call}: {:?}", report.warnings());
        assert_eq!(names_in(scratch.join("out/ranks/000")).len(), 2);
    }
}

#[test]
fn profiles_pages_and_exports_outlast_a_quota() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    scratch.mprof(["--trace", "-o", "out"]).launch(mpi, 2).arg(steps::build(mpi)).succeeds();
    std::os::unix::fs::symlink("table.csv", scratch.join("link.csv")).unwrap();
    let writers: [(&[&str], &str); 6] = [
        (&["merge", "out"], "out/profile.h5"),
        (&["report", "out", "-o", "out/report.html"], "out/report.html"),
        (&["report", "out", "-o", "table.csv"], "table.csv"),
        (&["report", "out", "-o", "link.csv"], "table.csv"),
        (&["diff", "out", "out", "-o", "diff.json"], "diff.json"),
        (&["timeline", "out"], "timeline.pftrace"),
    ];
    scratch.write("full", "");
    for (arguments, file) in writers {
        scratch.mprof(arguments).succeeds();
        let good = fs::read(scratch.join(file)).unwrap();
        for call in CALLS {
            let output = mprof(&scratch, call, arguments).run().exited_with(2);
            assert!(output.stderr.contains("quota"), "{call}: {output}");
            assert!(!good.is_empty() && fs::read(scratch.join(file)).unwrap() == good, "{call}: {output}");
        }
    }
    assert!(scratch.join("link.csv").is_symlink());

    mprof(&scratch, "close", &["timeline", "out", "-o", "new.otf2"]).run().exited_with(2);
    assert!(!scratch.join("new.otf2").exists());
    let output =
        with_quota(&scratch, "close", "sh").args(["-c", "exec \"$0\" report out >text", MPROF]).run();
    assert!(output.code == 2 && output.stderr.contains("quota"), "{output}");
}
