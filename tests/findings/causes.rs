//! Each cause is found, with its line, in a program that has it, and not in one that does not.

use std::path::PathBuf;

use serde_json::Value;

use crate::command_line::steps::skipped_without_root;
use crate::outside_mpi::{has_perf_events, profile_one_rank, samplers};
use crate::support::{Build, Fields, MPROF, Mpi, PYTHON, Report, Scratch, in_tests, line_of, run_alone};

const SOURCE: &str = "findings/programs/faults.c";
/// Tests share the machine, so any of them may get these.
const OF_THE_MACHINE: [&str; 2] = ["busy_node", "oversubscribed"];

fn faults(level: &str) -> PathBuf {
    Mpi::open_mpi().compile(SOURCE).flags([level, "-fopenmp", "-fno-builtin", "-w", "-lblas"]).build()
}

fn run(arguments: &[&str]) -> Report {
    profile_one_rank(&["--sample", samplers()[0]], faults("-O1"), arguments).1
}

fn of_the_program(report: &Report) -> Vec<&Value> {
    report.list("findings").iter().filter(|finding| !OF_THE_MACHINE.contains(&finding.text("kind"))).collect()
}

#[track_caller]
fn verdict<'a>(report: &'a Report, kind: &str) -> &'a Value {
    let first = of_the_program(report).into_iter().next().filter(|finding| finding["kind"] == kind);
    first.unwrap_or_else(|| panic!("{kind} is not first in {} for {}", report["findings"], report["ranks"]))
}

#[track_caller]
fn assert_at(finding: &Value, marker: &str) {
    assert_eq!(finding["line"], line_of(SOURCE, &format!("// {marker}")), "{finding}");
}

#[test]
fn faults_in_a_ranks_own_time_have_their_kind_line_and_saving() {
    let cases = [
        ("many_files", "file_io", "opening, closing"),
        ("text", "formatting", "into text"),
        ("copies", "memory_churn", "copying"),
        ("pages", "kernel_time", "page faults"),
        ("naps", "blocked", "usleep"),
    ];
    for (fault, kind, words) in cases.into_iter().filter(|case| case.0 != "pages" || has_perf_events()) {
        let report = run(&[fault]);
        let finding = verdict(&report, kind);
        assert_at(finding, fault);
        assert!(finding.text("text").contains(words) && finding["from_s"].is_null(), "{finding}");
        // Calls on files hold the time without a CPU too.
        assert!((0.7..=report.float("job.wall_s")).contains(&finding.float("cost_s")), "{finding}");
    }
    assert_eq!(of_the_program(&run(&["text", "cured"])), [] as [&Value; 0]);
}

#[test]
fn the_file_is_the_verdict_when_ranks_wait_for_the_one_that_writes() {
    run_alone();
    let job = Mpi::open_mpi().profile(2, faults("-O1"), &["tiny_writes"]);
    let finding = verdict(&job.report, "file_io");
    assert_at(finding, "tiny_writes");
    assert_eq!(finding["ranks"], Value::from([0]));
    assert!(
        finding.text("text").contains("very small") && finding.text("text").contains("file is data"),
        "{finding}"
    );
    assert!(finding.float("cost_s") > 0.75 * job.report.float("ranks.1.mpi_s"), "{finding}");
    assert!(!job.report["findings"].to_string().contains("Move work"));
}

#[test]
fn a_fault_in_a_part_of_the_run_says_when() {
    let report = run(&["late_naps"]);
    let (finding, end_s) = (verdict(&report, "blocked"), report.float("job.wall_s"));
    assert!(
        (finding.float("from_s") - (end_s - 1.0)).abs() < 0.3 && finding.float("to_s") > end_s - 0.2,
        "{finding}"
    );
}

#[test]
fn a_reference_blas_and_unoptimised_code_are_told_from_tuned_ones() {
    let libraries = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let with_blas = |folder: &str| {
        let (path, program) = (format!("LD_LIBRARY_PATH={libraries}/{folder}"), faults("-O1"));
        profile_one_rank(&["--sample", samplers()[0]], "env", &[&path, program.to_str().unwrap(), "products"])
            .1
    };
    assert_at(verdict(&with_blas("blas"), "slow_library"), "products");
    assert_eq!(of_the_program(&with_blas("openblas-serial")), [] as [&Value; 0]);

    if cfg!(target_arch = "x86_64") {
        let (_scratch, report) = profile_one_rank(&["--sample", samplers()[0]], faults("-O0"), &["stencil"]);
        assert_at(verdict(&report, "unoptimised"), "stencil");
        assert_eq!(of_the_program(&run(&["stencil"])), [] as [&Value; 0]);
    }
}

#[test]
fn a_serial_section_and_a_contended_lock_are_found() {
    assert_at(verdict(&run(&["serial"]), "serial_section"), "serial");
    assert!(run(&["serial", "cured"]).findings("serial_section").is_empty());
    // Four threads wait for 0, 0.5, 1 and 1.5 s.
    let finding = run(&["lock"]).row("findings", "kind", "lock_contention").clone();
    assert!(
        (0.65..1.0).contains(&finding.float("cost_s")) && finding.text("text").contains("omp critical"),
        "{finding}"
    );
    assert!(run(&["lock", "cured"]).findings("lock_contention").is_empty());
}

#[test]
fn a_loop_in_python_is_named_and_one_in_numpy_is_not() {
    let run = |work: &str| {
        let script = format!(
            "import time, numpy, mpi4py.MPI\nx = numpy.arange(5e4)\nend = time.thread_time() + 1\nwhile time.thread_time() < end:\n    {work}"
        );
        profile_one_rank(&["--sample", samplers()[0]], PYTHON, &["-c", &script]).1
    };
    assert_eq!(verdict(&run("sum(n % 7 for n in range(50000))"), "interpreter")["line"], 5);
    // Most of this loop's time is within NumPy, which it calls for each single number.
    let on_elements = run("sum(abs(value) for value in x)");
    let finding = verdict(&on_elements, "interpreter");
    assert!(finding["line"] == 5 && finding.float("cost_s") > 0.7, "{finding}");
    assert_eq!(of_the_program(&run("numpy.sin(x, out=x)")), [] as [&Value; 0]);
}

#[test]
fn the_users_compiled_code_is_no_part_of_a_loop_in_python_on_the_same_line() {
    let library = Build::without_mpi("outside_mpi/programs/planted.c").shared("libplanted.so").build();
    let script = "import ctypes, sys, time, mpi4py.MPI
heavy, end = ctypes.CDLL(sys.argv[1]).heavy, time.thread_time() + 0.8
any(time.thread_time() > end for _ in iter(lambda: sum(n % 7 for n in range(50000)), None)); heavy(ctypes.c_double(0.8))";
    let arguments = ["-c", script, library.to_str().unwrap()];
    let report = profile_one_rank(&["--sample", samplers()[0]], PYTHON, &arguments).1;
    let finding = verdict(&report, "interpreter");
    assert!((0.5..0.95).contains(&finding.float("cost_s")), "{finding}");
}

#[test]
fn time_before_mpi_init_is_found_and_short_or_failed_jobs_are_not_praised() {
    assert!(verdict(&run(&["early"]), "before_init").float("cost_s") > 2.25);
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    for (fault, words) in [("early", "too short to judge"), ("fail", "failed with exit status 1")] {
        let summary = scratch
            .mprof(["-o", fault])
            .launch(mpi, 1)
            .arg(faults("-O1"))
            .args([fault, "cured"])
            .run()
            .stderr;
        assert!(
            summary.contains(words) && !summary.contains("efficiency") && !summary.contains("not counted"),
            "{summary}"
        );
        assert!(scratch.report(fault).findings("before_init").is_empty());
    }
}

#[test]
fn a_rank_that_runs_out_of_memory_is_told_so_with_what_took_it() {
    let scratch = Scratch::new();
    let limited = ["sh", "-c", r#"ulimit -v 1200000; exec "$0" hoard"#];
    let summary =
        scratch.mprof(["-o", "out"]).launch(Mpi::open_mpi(), 1).args(limited).arg(faults("-O1")).run().stderr;
    assert!(summary.contains("Out of memory: rank 0 failed close to the limit of 1.14 GiB"), "{summary}");
    if has_perf_events() {
        assert_at(verdict(&scratch.report("out"), "out_of_memory"), "hoard");
    }
}

#[test]
fn a_slow_link_is_not_blamed_on_a_rank() {
    if skipped_without_root() {
        return;
    }
    run_alone();
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let even = mpi.build("findings/programs/even.c");
    for (name, options) in [("plain", &[][..]), ("traced", &["--trace"])] {
        let hosts = scratch.command(in_tests("two-hosts")).args(["5", MPROF, "-o", name]).args(options);
        hosts.launch(mpi, 2).args(["-host", "a,b"]).arg(&even).succeeds();
        let report = scratch.report(name);
        // Each of 200 calls takes one trip at least.
        assert!(verdict(&report, "slow_network").float("cost_s") > 0.5, "{}", report["findings"]);
        assert!(report.findings("late_sender").is_empty(), "{}", report["findings"]);
    }
    assert!(mpi.profile(2, &even, &[]).report.findings("slow_network").is_empty());
}
