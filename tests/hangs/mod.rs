//! Hung jobs: `mprof status` names whom the ranks wait for, and so does the report once the job is killed.

use serde_json::Value;

use crate::support::{Fields, Mpi, Report, Scratch, line_of, wait_for};

const SOURCE: &str = "hangs/programs/hang.c";

/// Lets a job hang until its status says all of `phrases`, kills it, and returns its report.
fn hang(mpi: &Mpi, ranks: u32, way: &str, phrases: &[&str]) -> Report {
    let scratch = Scratch::new();
    let mut job = scratch.mprof(["-o", "out"]).launch(mpi, ranks).arg(mpi.build(SOURCE)).arg(way).spawn();
    wait_for(&format!("a status with {phrases:?}"), || {
        assert!(!job.has_ended(), "{}", job.stderr());
        let status = scratch.mprof(["status", "out"]).run().stdout;
        let status = status.split_whitespace().collect::<Vec<_>>().join(" ");
        phrases.iter().all(|phrase| status.contains(phrase)).then_some(())
    });
    job.signal(libc::SIGTERM);
    job.wait();
    scratch.report("out")
}

#[test]
fn deadlock_names_its_cycle_and_not_its_victims() {
    for mpi in Mpi::all() {
        let place = format!("hang.c:{}", line_of(SOURCE, "// in the cycle"));
        let report = hang(mpi, 4, "cycle", &["Deadlock", "0 -> 1 -> 2 -> 0", &place]);
        let finding = report.row("findings", "kind", "deadlock");
        assert_eq!(finding["ranks"], Value::from([0, 1, 2]), "{mpi}");
        assert!(finding.text("text").contains(&place), "{finding}");
        let peers: Vec<u64> = report.list("ranks").iter().map(|rank| rank.int("in_call.peer")).collect();
        assert_eq!(peers, [1, 2, 0, 0]);
        assert!(report.findings("late_sender").is_empty() && report.findings("load_imbalance").is_empty());
    }
}

#[test]
fn straggler_is_found_through_two_communicators() {
    for mpi in Mpi::all() {
        let report = hang(mpi, 4, "straggler", &["ranks 0-2 had waited", "for rank 3"]);
        assert_eq!(report.row("findings", "kind", "stalled")["ranks"], Value::from([3]), "{mpi}");
        assert!(report.findings("deadlock").is_empty());
        assert_eq!(report["ranks"][1]["in_call"]["function"], "MPI_Barrier");
        assert_eq!(report["ranks"][3]["in_call"], Value::Null);
    }
}

#[test]
fn barrier_against_a_polling_loop_is_a_deadlock() {
    let report = hang(Mpi::open_mpi(), 2, "mismatch", &["Deadlock", "0 -> 1 -> 0"]);
    assert_eq!(report.row("findings", "kind", "deadlock")["ranks"], Value::from([0, 1]));
}

#[test]
fn waiting_for_a_rank_that_has_finalized_names_it() {
    let report = hang(Mpi::open_mpi(), 2, "finalized", &["rank 1 had waited", "MPI_Finalize"]);
    assert_eq!(report.row("findings", "kind", "stalled")["ranks"], Value::from([0]));
}
