//! Waits that are measured from a trace, against the program's own clock.

use super::planted;
use crate::support::Fields;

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
