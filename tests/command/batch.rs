//! A batch job is never refused over a directory that holds a run.

use super::steps::{self, assert_counted, names_in, skipped_without_root};
use crate::support::{MPROF, Mpi, Scratch};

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
        "'{MPROF}' -o out srun --mpi=pmi2 ./steps\n\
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
    ["out", "out.2"].iter().for_each(|run| assert_counted(&scratch.report(run), 2));
}
