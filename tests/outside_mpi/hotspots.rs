//! Hot functions and stacks against functions that use known CPU time.

use std::path::PathBuf;

use super::{assert_sampled, has_perf_events, profile_one_rank, restricted, samplers};
use crate::command_line::steps::assert_refused;
use crate::support::{Build, Cmd, Fields, MPROF, Mpi, Report, Scratch, line_of, run_alone};

const PLANTED: &str = "outside_mpi/programs/planted.c";
const NO_FRAME_POINTERS: &str = "-fomit-frame-pointer";

fn library(name: &str, flags: &[&str]) -> PathBuf {
    Build::without_mpi(PLANTED).flags([NO_FRAME_POINTERS]).flags(flags).shared(name).build()
}

fn hot(mpi: &Mpi) -> PathBuf {
    let planted = library("libplanted.so", &[]);
    mpi.compile("outside_mpi/programs/hot.c").flags([planted]).flags([NO_FRAME_POINTERS, "-ldl"]).build()
}

/// 0 for a function that is not listed.
fn seconds(report: &Report, function: &str, column: &str) -> f64 {
    report.rows("hotspots", "function", function).iter().map(|row| row.float(column)).sum()
}

fn folded(scratch: &Scratch) -> String {
    scratch.mprof(["report", "out", "--format", "folded"]).succeeds().stdout
}

#[test]
fn planted_functions_show_three_to_one_with_lines_and_stacks() {
    for &sampler in samplers() {
        let (scratch, report) = profile_one_rank(&["--sample", sampler], hot(Mpi::open_mpi()), &["ratio"]);
        for (name, planted_s) in [("heavy", 1.2), ("light", 0.4)] {
            let row = report.row("hotspots", "function", name);
            assert_sampled(row.float("self_s.total"), planted_s);
            assert_eq!(row.int("line"), line_of(PLANTED, &format!("{name}'s line")), "{sampler}");
            assert!(row.text("file").ends_with("planted.c") && row.text("object").ends_with("libplanted.so"));
        }
        assert_eq!(report.text("hotspots.0.function"), "heavy");
        assert_sampled(seconds(&report, "descend", "total_s.total"), 0.4);
        assert_sampled(seconds(&report, "main", "total_s.total"), 2.0);
        let stacks = folded(&scratch);
        assert!(stacks.contains(&format!(";main{} ", ";descend".repeat(21))), "{sampler}: {stacks}");
    }
}

#[test]
fn a_thread_that_switches_very_often_has_few_samples_until_it_stops() {
    let (sampler, program) = (samplers()[0], Mpi::open_mpi().build("outside_mpi/programs/switching.c"));
    let (scratch, report) = profile_one_rank(&["--sample", sampler, "--log", "trace"], program, &[]);
    // Each of its few samples weighs 0.1 s or more, and some fall on the calls between its pieces of work.
    let interrupted_s = seconds(&report, "interrupted", "self_s.total");
    assert!((interrupted_s - 8.0).abs() < 0.3 * 8.0, "{interrupted_s}");
    assert_sampled(seconds(&report, "in_peace", "self_s.total"), 1.0);

    let samples = scratch.logged_samples("out");
    // 100 in peace, and 80 in glimpses less those that the thread misses by being slower while it is watched.
    let expected = if sampler == "timer" { 850..usize::MAX } else { 100 + 25..300 };
    assert!(expected.contains(&samples), "{samples}");
    assert_eq!(report.warns_of("gave up their CPU"), sampler == "perf");
    if sampler == "perf" {
        let user_s: f64 = scratch.read("user_s").parse().unwrap();
        let sampled_s = seconds(&report, "main", "total_s.total");
        assert_sampled(sampled_s, user_s);
        // The faults that had no samples must not go to the code that had some.
        let share = report.row("page_faults", "caller", "touch").float("share");
        assert!((share - 10.0 / 50.0).abs() < 0.01, "{share}");
    }
}

#[test]
fn the_end_of_a_burst_of_page_faults_is_neither_lost_nor_charged_to_later_code() {
    run_alone();
    if !has_perf_events() {
        return;
    }
    let (_scratch, report) =
        profile_one_rank(&[], Mpi::open_mpi().build("outside_mpi/programs/bursts.c"), &[]);
    for (function, planted) in [("burst", 5 * 30_000), ("trickle", 4 * 1000)] {
        let found: u64 =
            report.rows("page_faults", "caller", function).iter().map(|row| row.int("faults")).sum();
        assert!(found.abs_diff(planted) < 200, "{found} in {function}");
    }
}

#[test]
fn spinning_in_mpi_is_no_work_and_the_imbalance_names_the_extra_function() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        let run = scratch.mprof(["-o", "out", "--sample", samplers()[0]]).launch(mpi, 2);
        run.env("OMPI_MCA_mpi_yield_when_idle", "0").arg(hot(mpi)).arg("lopsided").succeeds();
        let report = scratch.report("out");
        assert_sampled(report.list("hotspots").iter().map(|row| row.float("self_s.total")).sum(), 1.6);
        let heavy = report.row("hotspots", "function", "heavy");
        assert_eq!((heavy.float("self_s.min"), heavy.int("self_s.min_rank")), (0.0, 1), "{mpi}");

        let finding = report.row("findings", "kind", "load_imbalance").text("text");
        assert!(finding.contains("heavy") && !finding.contains("light"), "{mpi}: {finding}");
        // A library that yields when idle leaves few samples, if any.
        if mpi.name == "openmpi" {
            let stacks = folded(&scratch);
            assert!(stacks.contains(";main;exchange;wrapper;"), "{stacks}");
        }
    }
}

#[test]
fn libraries_loaded_later_are_told_apart_and_a_stripped_one_blames_no_neighbour() {
    let libraries = [library("libfirst.so", &[]), library("libstripped.so", &["-s"])];
    let [first, stripped] = libraries.each_ref().map(|path| path.to_str().unwrap());
    for &sampler in samplers() {
        let (_scratch, report) =
            profile_one_rank(&["--sample", sampler], hot(Mpi::open_mpi()), &["loaded", first, stripped]);
        let light = report.rows("hotspots", "function", "light");
        assert_eq!(light[0].text("object"), first);
        assert_sampled(light[0].float("self_s.total"), 0.5);
        let nameless = report.rows("hotspots", "object", stripped)[0];
        assert!(nameless.text("function").starts_with("[libstripped.so+0x"), "{nameless}");
        assert_sampled(nameless.float("self_s.total"), 0.5);
        assert_sampled(seconds(&report, "call_nameless", "total_s.total"), 0.5);
        assert_eq!(light.len(), 1, "{sampler}: {light:?}");
    }
}

#[test]
fn paused_time_leaves_no_samples() {
    let (_scratch, report) =
        profile_one_rank(&["--sample", samplers()[0]], hot(Mpi::open_mpi()), &["paused"]);
    assert_sampled(seconds(&report, "light", "self_s.total"), 0.4);
    assert_eq!(seconds(&report, "heavy", "self_s.total"), 0.0);
}

#[test]
fn a_killed_rank_keeps_its_samples() {
    let scratch = Scratch::new();
    let run = scratch.mprof(["-o", "out", "--sample", samplers()[0]]).launch(Mpi::open_mpi(), 1);
    run.arg(hot(Mpi::open_mpi())).arg("killed").run();
    let report = scratch.report("out");
    assert_eq!(report.states(), ["died"]);
    assert_sampled(seconds(&report, "heavy", "self_s.total"), 0.6);
}

#[test]
fn the_timer_needs_no_perf_events_and_off_means_off() {
    for (sampler, planted_s) in [("timer", 0.4), ("off", 0.0)] {
        let scratch = Scratch::new();
        restricted(&scratch, &["--sample", sampler], 1).arg(hot(Mpi::open_mpi())).arg("paused").succeeds();
        let report = scratch.report("out");
        assert_sampled(seconds(&report, "light", "self_s.total"), planted_s);
        assert!(!report.warns_of("hot functions"), "{:?}", report.warnings());
    }
}

#[test]
fn only_sample_perf_insists_on_perf_events() {
    let scratch = Scratch::new();
    let output = restricted(&scratch, &["--sample", "perf"], 1).args(["echo", "ran"]).run();
    assert_refused(&output, &["--sample perf", "forbids", "--sample timer"]);
    let output = restricted(&scratch, &["--sample", "auto"], 1).args(["echo", "ran"]).succeeds();
    assert_eq!(output.stdout, "ran\n");
}

#[test]
fn a_rank_without_samples_is_left_out_of_the_spreads() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let rank = |command: Cmd, sampler| {
        command.args([MPROF, "exec", "-o", "out", "--sample", sampler]).arg(hot(mpi)).arg("paused")
    };
    rank(rank(scratch.mpirun(mpi, 1), "off").args([":", "-np", "1"]), samplers()[0]).succeeds();
    let report = scratch.report("out");
    let light = report.row("hotspots", "function", "light");
    assert_sampled(light.float("self_s.min"), 0.4);
    assert_sampled(light.float("self_s.mean"), 0.4);
    assert_eq!(light.int("self_s.min_rank"), 1);
}
