//! Samples and paths show Python's functions and lines, among the native frames.

use super::{calls_by_path, expected, functions, share_with, stack_shares};
use crate::outside_mpi::{assert_sampled, profile_one_rank, samplers};
use crate::support::{Fields, Mpi, PYTHON, Scratch, in_tests, interpreters, line_of, run_alone};

const FIT: &str = "your_code/programs/fit.py";

#[test]
fn samples_and_paths_have_their_python_frames() {
    for (python, &sampler) in interpreters().iter().zip(samplers().iter().cycle()) {
        let scratch = Scratch::new();
        let run = scratch.mprof(["-o", "out", "--sample", sampler]).launch(Mpi::open_mpi(), 1);
        run.arg(python).arg("-B").arg(in_tests(FIT)).succeeds();
        let (report, stacks) = (scratch.report("out"), stack_shares(&scratch));
        println!("{python:?} with {sampler}: {stacks:#?}");

        let line = |marker| {
            let mut lines = report.rows("lines", "file", in_tests(FIT).to_str().unwrap()).into_iter();
            lines.find(|row| row.int("line") == line_of(FIT, marker)).unwrap()
        };
        assert_sampled(line("pure Python").float("self_s.total"), 2.0);
        assert_sampled(line("compiled code").float("self_s.total"), 0.5);
        assert_sampled(line("called directly").float("total_s.total"), 0.6);
        assert_eq!(line("compiled code").text("function"), "größe");
        for (part, seconds) in [(";main;loop", 0.6), (";main;key;loop", 0.4), (";run;helper;loop", 1.0)] {
            assert_sampled(2.5 * share_with(&stacks, part), seconds);
        }
        let compressing = stacks.iter().filter(|(stack, _)| stack.contains(";deflate"));
        let (named, all) = (Vec::from_iter(compressing.cloned()), share_with(&stacks, ";deflate"));
        assert!(all > 0.1 && share_with(&named, ";main;größe;") > 0.9 * all);

        let paths = [
            ("<module> > main > twice > meet", 200),
            ("<module> > main > meet", 100),
            ("<module> > main > <module>", 1),
        ];
        assert_eq!(calls_by_path(&report, "MPI_Barrier"), expected(paths));
        assert!(!report.warns_of("Python"), "{:?}", report.warnings());
    }
}

#[test]
fn each_function_gets_only_its_own_samples() {
    let script = in_tests("your_code/programs/methods.py");
    for python in interpreters() {
        let scratch = Scratch::new();
        let run = scratch.mprof(["-o", "out", "--sample", samplers()[0]]).launch(Mpi::open_mpi(), 1);
        run.arg(&python).arg(&script).succeeds();
        let report = scratch.report("out");
        let times = |name| {
            Vec::from_iter(
                report.rows("hotspots", "function", name).iter().map(|row| row.float("total_s.total")),
            )
        };
        println!("{python:?}");
        assert_eq!(times("run").len(), 2);
        times("run").into_iter().zip([0.8, 0.4]).for_each(|(found, planted)| assert_sampled(found, planted));
        assert_sampled(times("rare")[0], 0.5);
        assert!(times("nap").iter().sum::<f64>() < 0.06, "{:?}", times("nap"));
    }
}

#[test]
fn a_late_keeper_does_not_silently_move_work_to_a_line_with_a_system_call() {
    const SOURCE: &str = "your_code/programs/late.py";
    run_alone();
    let script = in_tests(SOURCE);
    let run = |late_share| {
        let options = ["--sample", samplers()[0]];
        let (_, report) = profile_one_rank(&options, PYTHON, &[script.to_str().unwrap(), late_share]);
        let mut lines = report.rows("lines", "file", script.to_str().unwrap()).into_iter();
        let work = lines.find(|row| row.int("line") == line_of(SOURCE, "the work"));
        (work.map_or(0.0, |row| row.float("self_s.total")), report.warns_of("samples in Python were read"))
    };
    assert_sampled(run("0.25").0, 3.0);
    // Some schedulers still let half of these samples be read on time, which is enough.
    let (work_s, is_warned) = run("1");
    if !is_warned {
        assert_sampled(work_s, 3.0);
    }
}

#[test]
fn a_long_run_has_fewer_samples_and_the_same_times() {
    let (scratch, sampler) = (Scratch::new(), samplers()[0]);
    let run = scratch.mprof(["-o", "out", "--sample", sampler, "--log", "trace"]).launch(Mpi::open_mpi(), 1);
    run.arg(PYTHON).arg(in_tests("your_code/programs/long.py")).succeeds();
    let report = scratch.report("out");
    for (function, seconds) in [("early", 10.0), ("late", 4.0)] {
        assert_sampled(report.row("hotspots", "function", function).float("total_s.total"), seconds);
    }
    let samples = scratch.logged_samples("out");
    let expected = if sampler == "timer" { 1000 + 400 } else { 1000 + 200 };
    assert!(samples.abs_diff(expected) < 80, "{samples}");
}

#[test]
fn a_path_through_h5py_begins_in_the_script() {
    const SOURCE: &str = "your_code/programs/checkpoint.py";
    let report = Mpi::open_mpi().profile(2, PYTHON, &[in_tests(SOURCE).to_str().unwrap()]).report;
    let path = report.rows("paths", "function", "MPI_File_open")[0];
    assert_eq!((path.text("caller"), path.int("line")), ("save", line_of(SOURCE, "the file")));
    let functions = functions(path);
    assert!(
        functions.starts_with("<module> > save > __init__ > ") && functions.contains("H5Fcreate"),
        "{functions}"
    );
}
