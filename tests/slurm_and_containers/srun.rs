//! A step under `mprof srun` is the step that it is without mprof.

use super::{AWAIT_JOBS, on_cluster, prepared};
use crate::command_line::steps::{assert_counted, assert_tidy, skipped_without_root};
use crate::support::{Fields, Mpi};

/// Slurm sleeps a second for each task's epilog, and fails a task whose prolog is out of sight.
#[test]
fn a_sites_srun_script_gets_no_task_script_but_the_users_own() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::mpich());
    let site =
        "export I_MPI_PMI_LIBRARY=libpmi2.so\n{ echo \"$@\"; env; } >>srun.log\nexec /usr/bin/srun \"$@\"";
    scratch.script("bin/srun", site);
    scratch.script("own", "cat /proc/$PPID/comm >parent-$SLURM_PROCID");
    scratch.write("programs", "0-1 ./steps\n");
    let job = "mprof -o plain srun --mpi=pmi2 ./steps
        mprof -o listed srun --mpi=pmi2 --export=UCX_TLS --multi-prog programs
        mprof -o unknown srun --mpi=pmi2 -lu ./steps
        mv srun.log seen.log
        mprof -o epilog srun --mpi=pmi2 --task-epilog=$PWD/own ./steps";
    scratch.script("job", job);
    on_cluster(&scratch, &format!("sbatch -Q -N2 -n2 job\n{AWAIT_JOBS}")).succeeds();
    for run in ["plain", "listed", "unknown", "epilog"] {
        assert!(scratch.join(run).exists(), "{}", scratch.read("slurm-1.out"));
        assert_counted(&scratch.report(run), 2);
    }
    let seen = scratch.read("seen.log").to_lowercase().replace('_', "-");
    assert_eq!(seen.matches("--mpi=pmi2").count(), 3, "{seen}");
    assert!(!seen.contains("task-epilog") && !seen.contains("task-prolog"), "{seen}");
    assert_eq!([scratch.read("parent-0"), scratch.read("parent-1")], ["slurmstepd\n"; 2]);
}

#[test]
fn a_task_keeps_its_names_its_process_id_and_its_functions() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::mpich());
    let task = "echo $SLURM_JOB_NAME $(squeue -hs -o %j | grep -v batch) $(($$ - SLURM_TASK_PID))";
    scratch.script("task", task);
    let steps = "$M srun ./task; $M srun -J own ./task; $M srun -o %x.$M bash -c greet";
    let script = format!(
        "greet() {{ echo hello; }}; export -f greet; export M
         printf '%s\\n' '#!/bin/bash' '{steps}' >job
         for M in env mprof; do
           $M srun -o %x.$M ./task; sbatch -Q -J 'my job' -o $M.log -e /dev/null job; {AWAIT_JOBS}
         done"
    );
    on_cluster(&scratch, &script).succeeds();
    for way in ["env", "mprof"] {
        assert_eq!(scratch.read(&format!("task.{way}")), "task task 0\n");
        assert_eq!(scratch.read(&format!("{way}.log")), "my job task 0\nown own 0\n");
        assert_eq!(scratch.read(&format!("my job.{way}")), "hello\n");
    }
}

#[test]
fn lammps_is_profiled_in_a_batch_script() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::open_mpi());
    let job = "#SBATCH --nodes=2 --ntasks-per-node=2 --time=10
        mprof srun --mpi=pmix lmp -in /usr/share/lammps/examples/melt/in.melt -log none";
    scratch.script("job", job);
    on_cluster(&scratch, &format!("sbatch -Q job\n{AWAIT_JOBS}")).succeeds();
    let log = scratch.read("slurm-1.out");
    assert!(log.contains("Total wall time") && log.contains("mprof-lmp-1"), "{log}");
    assert_tidy(&scratch, "mprof-lmp-1");

    // The counts that other profilers agree on.
    let report = scratch.report("mprof-lmp-1");
    assert_eq!(report.states(), ["finalized"; 4]);
    assert_eq!([report.text("ranks.0.host"), report.text("ranks.3.host")], ["n1", "n2"]);
    assert_eq!(report.counts("MPI_Send"), [8136, 120_263_040, 0]);
    assert_eq!(report.calls("MPI_Allreduce"), 360);
}
