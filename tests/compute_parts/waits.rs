//! Waits outside MPI, and page faults, have their call paths.

use super::{assert_near, figures, program, source, sum_at};
use crate::outside_mpi::has_perf_events;
use crate::support::{Fields, Mpi, Scratch, line_of, wait_for};

#[test]
fn each_wait_has_its_line_and_its_part() {
    let job = Mpi::open_mpi().profile(1, program("waits.c").flags(["-pthread"]).build(), &[]);
    let (report, measured) = (&job.report, figures(&job.output.stdout));
    let parts = [
        ("threads_s", ["pthread_mutex_lock", "pthread_cond_wait", "pthread_join"]),
        ("blocked_s", ["read", "nanosleep", "system"]),
    ];
    for (part, functions) in parts {
        for function in functions {
            let line = line_of(source("waits.c"), &format!("(\"{function}\""));
            assert_near(function, sum_at(report, function, line, "time_s.total"), measured[function]);
        }
        assert_near(
            part,
            report["ranks"][0]["compute_parts"].float(part),
            functions.iter().map(|name| measured[name]).sum(),
        );
    }
    if has_perf_events() {
        let first = &report["page_faults"][0];
        let line = line_of(source("waits.c"), "// touches");
        assert_eq!((first.text("caller"), first.int("line")), ("take_fresh_memory", line));
        assert!(first.int("faults").abs_diff(200_000) < 20_000, "{first}");
    }
}

#[test]
fn status_names_the_lock_and_the_file_that_ranks_are_stuck_on() {
    let (scratch, waits) = (Scratch::new(), program("waits.c").flags(["-pthread"]).build());
    let mut job = scratch.mprof(["-o", "out"]).launch(Mpi::open_mpi(), 2).arg(waits).arg("for good").spawn();
    let place = |marker| format!("from main (waits.c:{}) on ", line_of(source("waits.c"), marker));
    let phrases = [
        format!(
            "in pthread_mutex_lock {}the lock `table_lock`, held by thread",
            place("(\"pthread_mutex_lock")
        ),
        format!("in flock {}{}", place("// in a file"), scratch.join("guarded").display()),
    ];
    wait_for(&format!("a status with {phrases:?}"), || {
        assert!(!job.has_ended(), "{}", job.stderr());
        let status = scratch.mprof(["status", "out"]).run().stdout;
        phrases.iter().all(|phrase| status.contains(phrase)).then_some(())
    });
    job.signal(libc::SIGTERM);
    job.wait();
    let rank = &scratch.report("out")["ranks"][1];
    assert_eq!(rank.text("held_up.function"), "flock");
    assert_near("the unfinished call", rank.float("compute_parts.io_s"), rank.float("held_up.for_s"));
}
