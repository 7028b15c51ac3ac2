//! Waits that are measured from a trace, against the program's own clock.

use super::{build, planted};
use crate::support::{Fields, Mpi, Scratch};

#[test]
fn late_senders_late_receivers_and_late_members_are_measured() {
    // A rank may lose its CPU between reading the clock and entering the call, so one of a few runs must agree.
    let mut errors = Vec::new();
    for _ in 0..3 {
        let (scratch, output) = planted(&["--trace"], &["waits"]);
        let mut entered: Vec<Vec<f64>> = output
            .stdout
            .lines()
            .map(|line| line.split(' ').map(|word| word.parse().unwrap()).collect())
            .collect();
        entered.sort_by_key(|times| times[3] as u32);
        let late = |call: usize, rank: usize| (entered[rank][call] - entered[1 - rank][call]).max(0.0);
        let report = scratch.report("out");
        for rank in report.list("ranks") {
            assert_eq!(rank["wait_s"], rank["wait_upper_s"], "a measurement has no range");
        }
        let expected = [
            ("MPI_Recv", late(0, 0) + late(1, 0)),
            ("MPI_Ssend", late(1, 1)),
            ("MPI_Allreduce", late(2, 0) + late(2, 1)),
            ("MPI_Send", 0.0),
        ];
        let error =
            expected.map(|(function, wait_s)| report.function(function).float("wait_s.total") - wait_s);
        if error.iter().all(|error| error.abs() < 0.001) {
            return;
        }
        errors.push(error);
    }
    panic!("measured waits are off by {errors:?} s");
}

#[test]
fn cancelled_sends_leave_the_other_waits_measured() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    scratch.mprof(["--trace", "-o", "out"]).launch(mpi, 2).arg(build(mpi, "cancelled")).succeeds();
    let report = scratch.report("out");
    assert_eq!(report["job"]["waits_measured"], true, "{:?}", report.warnings());
    assert!(report.function("MPI_Recv").float("wait_s.total") > 0.0 && !report.warns_of("partner"));
    assert!(scratch.mprof(["timeline", "out"]).succeeds().stderr.contains(" and 1 messages"));
}
