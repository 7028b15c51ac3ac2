//! The command line: what a run passes on, what it refuses, and how it reaches ranks.

mod batch;
mod launches;
mod logging;
mod reaching;
mod refusals;
pub mod steps;

use crate::support::{Build, Fields, MPROF, Mpi, PYTHON, Scratch, in_repository};
use steps::{assert_counted, assert_tidy, names_in};

#[test]
fn input_output_and_status_are_those_of_an_unprofiled_run() {
    for mpi in Mpi::all() {
        let (scratch, program) = (Scratch::new(), steps::build(mpi));
        let job = scratch.mprof(["-q", "-o", "out"]).launch(mpi, 2).arg(&program).arg("echo");
        let output = job.stdin("typed in\n").succeeds();
        assert_eq!((&*output.stdout, &*output.stderr), ("sum 2\ntyped in\n", "to standard error\n"), "{mpi}");
        assert_counted(&scratch.report("out"), 2);
        assert_tidy(&scratch, "out");

        scratch
            .mprof(["run", "-o", "failed", "--"])
            .launch(mpi, 1)
            .arg(&program)
            .args(["status", "3"])
            .run()
            .exited_with(3);
        assert_eq!(scratch.report("failed").int("job.exit_status"), 3);
    }
}

#[test]
fn each_run_gets_a_new_directory_and_the_newest_is_the_default() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let summaries = [1, 2]
        .map(|ranks| scratch.command(MPROF).launch(mpi, ranks).arg(steps::build(mpi)).succeeds().stderr);
    let names = names_in(scratch.path());
    assert_eq!(names.len(), 2, "{names:?}");
    for (name, summary) in names.iter().zip(summaries) {
        assert!(
            name.starts_with("mprof-steps-") && summary.trim_end().lines().last().unwrap().contains(name),
            "{summary}"
        );
    }
    assert_eq!(scratch.mprof(["report", "--format", "json"]).succeeds().json().int("job.ranks"), 2);
}

#[test]
fn variables_stand_for_options_and_a_report_merges_when_needed() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let command =
        scratch.command(MPROF).env("MPROF_OUTPUT", "out").env("MPROF_NO_MERGE", "1").env("MPROF_QUIET", "0");
    let output = command.launch(mpi, 2).arg(steps::build(mpi)).succeeds();
    assert!(
        output.stderr.contains("mprof merge out") && !scratch.join("out/profile.h5").exists(),
        "{output}"
    );
    assert_counted(&scratch.report("out"), 2);
    assert_counted(&scratch.report("out/profile.h5"), 2);
}

#[test]
fn variables_choose_what_is_recorded_as_users_type_them() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let run = |[output, sample, counters, trace]: [&str; 4]| {
        let command = scratch.command(MPROF).env("HOME", scratch.path()).env("MPROF_OUTPUT", output);
        let command =
            command.env("MPROF_SAMPLE", sample).env("MPROF_COUNTERS", counters).env("MPROF_TRACE", trace);
        let command = command.env("MPROF_TRACE_LIMIT", "").args(["-q", "-q"]).launch(mpi, 1);
        command
            .arg(steps::build(mpi))
            .args(["print", mprof_record::handover::TIMER_VARIABLE])
            .succeeds()
            .stdout
    };
    let counts = |run, name| scratch.report(run).at("ranks.0.counters").get(name).is_some();

    assert!(run(["~/set/", "Timer", "Page-Faults, cs task_clock,", " Yes"]).ends_with("=1\n"));
    assert!(counts("set", "page_faults") && counts("set", "task_clock_s"));
    scratch.mprof(["timeline", "set"]).succeeds();
    scratch.mprof(["timeline", "set", "-o", "set.otf2"]).succeeds();
    assert!(scratch.join("timeline.pftrace").is_file() && scratch.join("set.otf2").is_dir());

    assert!(run(["blank", "", " ", ""]).ends_with("=\n"));
    assert!(!counts("blank", "page_faults"));
    scratch.mprof(["timeline", "blank"]).run().exited_with(2);
}

#[test]
fn a_profile_whose_ranks_were_discarded_is_neither_replaced_nor_shown_for_a_later_run() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let run = || {
        let launcher = scratch.command("env").launch(mpi, 2);
        launcher.args([MPROF, "exec", "-o", "out"]).arg(steps::build(mpi)).succeeds()
    };
    run();
    scratch.command(MPROF).env("MPROF_DISCARD_RANKS", "1").args(["merge", "out"]).succeeds();
    let first = std::fs::read(scratch.join("out/profile.h5")).unwrap();
    run();
    for command in ["merge", "report"] {
        let output = scratch.mprof([command, "out"]).run();
        assert!(output.stderr.contains("move it away"), "{output}");
    }
    assert!(std::fs::read(scratch.join("out/profile.h5")).unwrap() == first);
}

#[test]
fn a_plain_program_runs_as_one_rank_under_a_binary_copied_alone() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        let copy = scratch.install(MPROF, "elsewhere/mprof");
        scratch.command(copy).environment_of(mpi).args(["-o", "out"]).arg(steps::build(mpi)).succeeds();
        assert_counted(&scratch.report("out"), 1);
    }
}

#[test]
fn ranks_are_discarded_only_after_a_complete_merge() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let run = |name| scratch.mprof(["--discard-ranks", "-o", name]).launch(mpi, 2).arg(steps::build(mpi));
    run("whole").succeeds();
    assert_eq!(names_in(scratch.join("whole")), ["profile.h5", "report.html", "run.json"]);
    scratch.mprof(["merge", "whole"]).succeeds();
    assert_counted(&scratch.report("whole"), 2);

    let output = run("broken").arg("abort").run();
    assert!(output.stderr.contains("rank files are kept"), "{output}");
    assert_eq!(scratch.rank_files("broken").len(), 2);
}

#[test]
fn a_job_with_no_mpi_call_in_sight_runs_and_is_explained() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let output = scratch.command(MPROF).launch(mpi, 2).args(["echo", "hello"]).succeeds();
    assert_eq!(output.stdout, "hello\nhello\n");
    assert!(
        output.stderr.contains("no profile") && output.stderr.contains("not be an MPI program"),
        "{output}"
    );

    let linked_statically = Build::without_mpi("command_line/programs/empty.c").flags(["-static"]).build();
    let output = scratch.command(MPROF).launch(mpi, 2).arg(&linked_statically).succeeds();
    assert!(output.stderr.contains("statically linked"), "{output}");
    assert_eq!(names_in(scratch.path()), [""; 0]);
}

#[test]
fn a_report_ends_quietly_when_its_reader_leaves() {
    let job = Mpi::open_mpi().profile(1, steps::build(Mpi::open_mpi()), &[]);
    // The pipe's reading end is closed before mprof starts.
    let script = "import os, subprocess, sys\nr, w = os.pipe()\nos.close(r)\nsys.exit(subprocess.call(sys.argv[1:], stdout=w))";
    for format in ["text", "json", "csv", "html"] {
        let output = job.scratch.python(script).args([MPROF, "report", "out", "--format", format]).succeeds();
        assert_eq!(output.stderr, "", "{format}");
    }
}

#[test]
fn every_help_has_an_example() {
    let scratch = Scratch::new();
    for command in ["", "run", "exec", "merge", "report", "status", "diff", "timeline", "doctor"] {
        let help = scratch.mprof(command.split_whitespace()).arg("--help").succeeds().stdout;
        let examples = help.split_once("Example").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("mprof {command}")), "{help}");
    }
}

#[test]
fn doctor_names_launchers_and_judges_programs() {
    let scratch = Scratch::new();
    let text = scratch.mprof(["doctor"]).arg(steps::build(Mpi::mpich())).succeeds().stdout;
    for wanted in
        ["Open MPI", "MPICH (Hydra)", "libmpich.so", "the library loads", "Clock", "can be intercepted"]
    {
        assert!(text.contains(wanted), "no {wanted:?} in {text}");
    }
    let linked_statically = Build::without_mpi("command_line/programs/empty.c").flags(["-static"]).build();
    let text = scratch.mprof(["doctor"]).arg(linked_statically).succeeds().stdout;
    assert!(text.contains("cannot be intercepted: it is statically linked"), "{text}");
}

#[test]
fn the_python_package_loads_tables_and_runs_the_command() {
    let scratch = Mpi::open_mpi().profile(2, steps::build(Mpi::open_mpi()), &[]).scratch;
    let path = format!("{}:/usr/bin:/bin", std::path::Path::new(MPROF).parent().unwrap().display());
    let python = || {
        let command = scratch.command(PYTHON).arg("-B");
        command.env("PYTHONPATH", in_repository("bindings/python")).env("PATH", &path)
    };
    let script = "import mprof
with mprof.region('outside any run'):
    tables = mprof.load('out')
functions = tables['functions'].set_index('name')
print(functions.calls['MPI_Allreduce'], 'time_s.max' in functions, list(tables['ranks']['rank']), tables['job'].ranks[0])
try:
    mprof.load('absent')
except mprof.ProfileError as error:
    print(error)";
    let output = python().args(["-c", script]).succeeds();
    assert!(output.stdout.starts_with("200 True [0, 1] 2\ncannot open absent"), "{output}");
    python().args(["-m", "mprof", "sh", "-c", "exit 3"]).run().exited_with(3);
}

#[test]
fn a_large_merge_shows_progress_only_on_a_terminal() {
    let scratch = Mpi::open_mpi().profile(1, steps::build(Mpi::open_mpi()), &[]).scratch;
    let mut file = mprof_store::rank::read(&scratch.rank_files("out")[0]).unwrap();
    std::fs::create_dir_all(scratch.join("large/ranks")).unwrap();
    for rank in 0..500 {
        (file.rank, file.world_size) = (rank, 500);
        mprof_store::rank::write(&scratch.join(format!("large/ranks/{rank}.h5")), &file).unwrap();
    }
    let on_terminal = scratch.python("import pty, sys; pty.spawn(sys.argv[1:])").env("TERM", "xterm");
    let output = on_terminal.args([MPROF, "merge", "-q", "large"]).succeeds();
    assert!(output.stdout.contains("mprof: merging ["), "{output}");
    assert_eq!(scratch.mprof(["merge", "-q", "large"]).succeeds().stderr, "");
}
