//! Tasks that a Slurm plug-in puts into a container start as they do without mprof.

use std::path::Path;

use super::{AWAIT_JOBS, on_cluster, prepared};
use crate::command_line::steps::{self, assert_counted, skipped_without_root};
use crate::support::{MPROF, Mpi, Output, Scratch, in_tests};

fn with_containers(scratch: &Scratch, script: &str) -> Output {
    let command = on_cluster(scratch, script)
        .env("SLURM_SANDBOX_PLUGIN", in_tests("slurm_and_containers/container_plugin.c"));
    command.env("STEPS", steps::build(Mpi::mpich())).succeeds()
}

/// The job's own output, and one line of mprof's that holds the remedy.
#[track_caller]
fn assert_ran_unprofiled(log: &str, remedy: &str) {
    let (ours, theirs): (Vec<_>, Vec<_>) = log.lines().partition(|line| line.starts_with("mprof: "));
    let theirs: Vec<_> = theirs.into_iter().filter(|line| !line.starts_with("salloc: ")).collect();
    assert_eq!(theirs, ["sum 2", "status 0"], "{log}");
    assert!(ours.len() == 1 && ours[0].contains(remedy), "{log}");
}

#[test]
fn a_container_that_lacks_the_directory_runs_unprofiled_however_it_is_asked_for() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::mpich());
    scratch.script("job", "mprof srun --mpi=pmi2 \"$@\" $STEPS; echo status $?");
    let script = format!(
        "sbatch -Q -N1 -n2 -o joined.log job --container-image=$PWD
         sbatch -Q -N2 -n2 -o apart.log job --container-image $PWD
         sbatch -Q -N1 -n2 -o variable.log --wrap 'SLURM_SPANK__SLURM_SPANK_OPTION_container_container_image=$PWD ./job'
         salloc -N1 -n2 --container-image=$PWD ./job >salloc.log 2>&1
         sbatch -Q -N1 -n2 -o oci.log job --container=$PWD
         {AWAIT_JOBS}"
    );
    with_containers(&scratch, &script);
    for way in ["joined", "apart", "variable", "salloc"] {
        let mount = format!("--container-mounts={0}:{0}`", scratch.path().display());
        assert_ran_unprofiled(&scratch.read(&format!("{way}.log")), &mount);
    }
    assert_ran_unprofiled(&scratch.read("oci.log"), "mprof exec");
}

#[test]
fn a_container_that_has_the_directory_is_profiled_if_it_can_run_mprof() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::mpich());
    // The first lacks mprof's own file, and the second a library that mprof needs.
    let script = format!(
        "mprof -o out srun -N2 -n2 --mpi=pmi2 --container-image='{}' $STEPS
         library=$(ldd bin/mprof | grep -o '/[^ ]*libgcc_s[^ ]*')
         mprof -o old srun -n1 --container-image=$library echo started",
        Path::new(MPROF).parent().unwrap().display()
    );
    let output = with_containers(&scratch, &script);
    assert_eq!(output.stdout, "sum 2\nstarted\n");
    assert!(!output.stderr.contains("libgcc_s.so.1: "), "{output}");
    assert_counted(&scratch.report("out"), 2);
}
