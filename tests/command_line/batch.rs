//! A batch job is never refused over a directory that holds a run.

use super::steps::{self, assert_counted, names_in, skipped_without_root};
use crate::support::{Fields, MPROF, Mpi, Scratch, wait_until};

#[test]
fn a_batch_job_runs_into_a_directory_beside_one_that_is_taken() {
    let mpi = Mpi::open_mpi();
    let scratch = mpi.profile(2, steps::build(mpi), &[]).scratch;
    for (variable, own) in [("SLURM_JOB_ID", "out.2"), ("PBS_JOBID", "out.3"), ("LSB_JOBID", "out.4")] {
        let job = scratch.command(MPROF).env("MPROF_OUTPUT", "out/").env(variable, "7");
        let output = job.arg("-q").launch(mpi, 1).arg(steps::build(mpi)).succeeds();
        assert!(output.stderr.contains(&format!("goes to {own}\n")), "{output}");
        assert_counted(&scratch.report(own), 1);
    }
    assert_counted(&scratch.report("out"), 2);

    // Somebody at a terminal can choose again.
    let at_terminal = scratch.python("import pty, sys; pty.spawn(sys.argv[1:])").env("SLURM_JOB_ID", "7");
    let output = at_terminal.args([MPROF, "-o", "out", "true"]).succeeds();
    assert!(output.stdout.contains("choose another directory"), "{output}");
}

#[test]
fn a_job_that_slurm_requeues_runs_again() {
    if skipped_without_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.install(steps::build(Mpi::mpich()), "steps");
    let job = format!(
        "set -e; '{MPROF}' -o out srun --mpi=pmi2 ./steps\n\
         MPROF_OUTPUT=shared srun --mpi=pmi2 '{MPROF}' exec ./steps attempt-$SLURM_RESTART_COUNT\n\
         [ \"$SLURM_RESTART_COUNT\" ] && '{MPROF}' merge shared\n\
         [ \"$SLURM_RESTART_COUNT\" ] && exec touch done\n\
         scontrol requeue $SLURM_JOB_ID; sleep 60"
    );
    scratch.script("job", &job);
    // For two minutes Slurm holds a requeued job back, and its first node refuses it.
    let script = "sbatch -Q -n2 -x n2 --requeue job
        until [ -e out ]; do sleep 0.1; done
        until [ -e done ]; do scontrol update JobId=1 ExcNodeList=n1 StartTime=now 2>/dev/null; sleep 0.5; done";
    scratch.in_slurm("sh").args(["-c", script]).succeeds();
    assert_eq!(names_in(scratch.path()).iter().filter(|name| name.starts_with("out")).count(), 2);
    ["out", "out.2", "shared"].iter().for_each(|run| assert_counted(&scratch.report(run), 2));
    assert_eq!(scratch.report("shared/profile.h5").text("job.program.1"), "attempt-1");
    assert_eq!(names_in(scratch.join("shared")), ["profile.h5", "ranks", "report.html"]);
}

#[test]
fn a_report_shows_the_last_attempt_of_a_job_under_exec_unless_another_is_chosen() {
    let (scratch, mpi) = (Scratch::new(), Mpi::mpich());
    // Hydra leaves this variable alone, and it names the job as Slurm's does.
    let attempt = |job: &str, name: &str| {
        let exec = scratch.mpirun(mpi, 1).args(["env", &format!("JOB_ID={job}"), MPROF, "exec", "-o", "out"]);
        exec.arg(steps::build(mpi)).arg(name).succeeds();
    };
    attempt("7", "first");
    let first = scratch.report("out").text("job.run_id").to_owned();
    attempt("7", "second");
    let status = scratch.mprof(["status", "out", "--format", "json"]).succeeds().json();
    assert_ne!(status.text("job.run_id"), first);
    for _ in 0..2 {
        let report = scratch.report("out");
        assert_counted(&report, 1);
        assert!(
            report.text("job.program.1") == "second" && report.warns_of(&first),
            "{:?}",
            report.warnings()
        );
    }
    assert!(scratch.mprof(["report", "out"]).succeeds().stderr.contains("job 7 left 2 runs"));

    scratch.mprof(["merge", "--run", &first, "out"]).succeeds();
    assert_eq!(scratch.report("out").text("job.program.1"), "first");
    attempt("8", "third");
    let report = scratch.report("out");
    assert!(report.text("job.program.1") == "first" && report.warns_of("also holds files of run"));
}

#[test]
fn a_run_that_shares_its_directory_keeps_its_library_whatever_becomes_of_the_other() {
    let (scratch, mpi) = (Scratch::new(), Mpi::mpich());
    let exec = |variables: &[&str], mode: &[&str]| {
        let words = scratch.mpirun(mpi, 1).arg("env").args(variables).args([MPROF, "exec", "-o", "out"]);
        words.arg(steps::build(mpi)).args(mode)
    };
    exec(&[], &[]).succeeds();
    let first = scratch.report("out").text("job.run_id").to_owned();
    let mut second = exec(&[], &["hold"]).spawn();
    second.wait_for_stdout("holding", 1);
    scratch.report("out");
    wait_until("the second run's file", || scratch.rank_files("out").len() == 2);
    scratch.mprof(["merge", "--run", &first, "out"]).succeeds();
    assert!(scratch.join("out/.mprof-library/libmprof_shim.so").exists());

    let other_job = exec(&["SLURM_CLUSTER_NAME=c", "SLURM_JOB_ID=8"], &["print", "LD_PRELOAD"]).succeeds();
    assert!(other_job.stdout.contains("LD_PRELOAD=/proc/"), "{other_job}");
    scratch.write("release", "");
    second.wait().exited_with(0);
    scratch.mprof(["merge", "--run", &first, "out"]).succeeds();
    assert!(!scratch.join("out/.mprof-library").exists());
}
