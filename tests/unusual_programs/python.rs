//! Python code that is long, is made as the program runs, or holds the interpreter's lock.

use std::collections::BTreeMap;

use crate::support::{Fields, Mpi, in_tests, interpreters, line_of};

#[test]
fn generated_code_has_its_own_lines_and_is_not_kept_alive() {
    let script = in_tests("unusual_programs/programs/generated_code.py");
    let generated =
        (0..2).flat_map(|file| (1..=3).map(move |line| ((format!("généré-{file}"), line), 600 / 6)));
    let expected: BTreeMap<_, _> = generated.chain([(("long".into(), 5000 + 2), 10)]).collect();
    for python in interpreters() {
        let job = Mpi::open_mpi().profile(1, &python, &[script.to_str().unwrap()]);
        assert_eq!(job.output.stdout, "0 alive\n", "{python:?}");
        let sites = [job.report.sites("MPI_Barrier"), job.report.sites("MPI_Bcast")].concat();
        let place =
            |site: &&serde_json::Value| ((site.text("file").to_owned(), site.int("line")), site.int("calls"));
        assert_eq!(sites.iter().map(place).collect::<BTreeMap<_, _>>(), expected, "{python:?}");
    }
}

#[test]
fn a_call_does_not_wait_for_the_interpreters_lock() {
    let script = in_tests("unusual_programs/programs/held_lock.py");
    for python in interpreters() {
        let report = Mpi::open_mpi().profile(1, &python, &[script.to_str().unwrap()]).report;
        let site = report.row("sites", "function", "MPI_Send");
        assert_eq!((site.int("calls"), site.int("line")), (10, line_of(&script, ".Send(")), "{python:?}");
    }
}
