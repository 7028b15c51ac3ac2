//! Jobs on a real two-node Slurm cluster, on nodes reached by a remote shell, and in containers.

mod containers;
mod endings;
mod srun;
mod unseen;

use std::fs;

use crate::command_line::steps::{
    self, assert_counted, assert_refused, assert_tidy, names_in, skipped_without_root,
};
use crate::support::{Cmd, Fields, MPROF, Mpi, Scratch, in_repository};

/// A scratch directory with `./steps` and `bin/mprof`.
fn prepared(mpi: &Mpi) -> Scratch {
    let scratch = Scratch::new();
    scratch.install(steps::build(mpi), "steps");
    fs::create_dir(scratch.join("bin")).unwrap();
    std::os::unix::fs::symlink(MPROF, scratch.join("bin/mprof")).unwrap();
    scratch
}

/// Shell commands beside the cluster, whose network is its own loopback and nothing else.
fn on_cluster(scratch: &Scratch, script: &str) -> Cmd {
    scratch.in_slurm("bash").args(["-euc", &format!("PATH=$PWD/bin:$PATH\n{script}")])
}

/// Until no job is left. `sbatch --wait` polls slowly.
const AWAIT_JOBS: &str = "while [ -n \"$(squeue -h)\" ]; do sleep 0.1; done";

#[test]
fn srun_reaches_every_rank_on_both_nodes() {
    if skipped_without_root() {
        return;
    }
    for mpi in [Mpi::open_mpi(), Mpi::mpich()] {
        let scratch = prepared(mpi);
        // With no environment, the settings that keep the job on this machine come from the prolog.
        let settings = [
            "OMPI_MCA_btl=self,tcp",
            "OMPI_MCA_btl_tcp_if_include=lo",
            "OMPI_MCA_pml=ob1",
            "UCX_TLS=sm,self",
        ];
        let exports = format!("printf 'export %s\\n' {} LD_PRELOAD=libm.so.6", settings.join(" "));
        scratch.script("prolog", &exports);
        scratch.script("epilog", "touch \"${0%/*}/epilog-$SLURM_PROCID\"");
        let script = format!(
            "mprof -o plain srun -N2 -n2 {0} ./steps
             mprof -o bare srun -N2 -n2 {0} --export=NONE --task-prolog=$PWD/prolog --task-epilog $PWD/epilog \
                 --chdir=/ $PWD/steps print LD_PRELOAD
             srun -N2 -n2 {0} mprof exec -o exec ./steps",
            mpi.srun_option()
        );
        let output = on_cluster(&scratch, &script).env("SITE_PASSWORD", "hunter2hunter2").succeeds();
        assert_eq!(output.stdout.matches("libmprof_shim.so:libm.so.6\n").count(), 2, "{output}");
        assert!(scratch.join("epilog-0").exists() && scratch.join("epilog-1").exists());
        for run in ["plain", "bare", "exec"] {
            assert_counted(&scratch.report(run), 2);
        }
        assert_tidy(&scratch, "plain");
        let search =
            scratch.command("grep").args(["-rl", "-e", "hunter2", "-e", "SITE_PASSWORD", "plain", "exec"]);
        search.run().exited_with(1);
    }
}

#[test]
fn the_users_task_scripts_run_as_without_mprof_however_they_are_given() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::mpich());
    for name in ["a", "b"] {
        scratch.script(name, &format!("echo export PROLOG={name}; echo export UCX_TLS=sm,self"));
    }
    scratch.script("epilog", "touch epilog-$SLURM_PROCID");
    let steps = "$PWD/steps print PROLOG";
    let job = format!(
        "mprof -q -o plain srun --mpi=pmi2 {steps} >plain.out
         mprof -q -o prefixed env SLURM_TASK_PROLOG=$PWD/a srun --mpi=pmi2 {steps} >prefixed.out
         SLURM_TASK_PROLOG=$PWD/a mprof -q -o bare srun --mpi=pmi2 --export=NONE --task-prolog $PWD/b \
             --task-epilog=$PWD/epilog {steps} >bare.out"
    );
    scratch.script("job", &job);
    let output =
        on_cluster(&scratch, &format!("sbatch -Q -N1 -n2 job\n{AWAIT_JOBS}\ncat slurm-*")).succeeds();
    for (run, prolog) in [("plain", ""), ("prefixed", "a"), ("bare", "b")] {
        let printed = scratch.read(&format!("{run}.out"));
        assert_eq!(printed.matches(&format!("PROLOG={prolog}\n")).count(), 2, "{run}: {printed}{output}");
        assert_counted(&scratch.report(run), 2);
    }
    assert!(scratch.join("epilog-0").exists() && scratch.join("epilog-1").exists());
}

#[test]
fn each_part_of_a_heterogeneous_step_keeps_its_own_prolog() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::mpich());
    for name in ["a", "b"] {
        scratch.script(name, &format!("echo export PROLOG={name}"));
    }
    let script = "mprof -q -o out srun -l --mpi=pmi2 -N1 -n1 --task-prolog=$PWD/a ./steps print PROLOG \
        : -N1 -n1 --task-prolog=$PWD/b ./steps print PROLOG";
    let output = on_cluster(&scratch, script).succeeds();
    assert!(output.stdout.contains("0: PROLOG=a\n") && output.stdout.contains("1: PROLOG=b\n"), "{output}");
    assert_counted(&scratch.report("out"), 2);
}

#[test]
fn programs_started_from_one_interactive_step_are_different_runs() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::mpich());
    on_cluster(&scratch, "srun -n1 --mpi=none sh -c 'for _ in 1 2; do mprof exec -o out ./steps; done'")
        .succeeds();
    assert_refused(&scratch.mprof(["merge", "out"]).run(), &["2 different runs", "--run"]);
}

#[test]
fn mpirun_in_a_batch_job_tells_the_nodes_apart() {
    if skipped_without_root() {
        return;
    }
    for (mpi, launcher) in [(Mpi::open_mpi(), "mpirun.openmpi"), (Mpi::mpich(), "mpirun.mpich")] {
        let scratch = prepared(mpi);
        scratch.script("job", &format!("UCX_TLS=sm,self mprof -o out {launcher} ./steps"));
        let output =
            on_cluster(&scratch, &format!("sbatch -Q -N2 -n2 job\n{AWAIT_JOBS}\ncat slurm-*")).succeeds();
        let report = scratch.report("out");
        assert_eq!([report.text("ranks.0.host"), report.text("ranks.1.host")], ["n1", "n2"], "{output}");
    }
}

#[test]
fn steps_and_array_tasks_get_directories_named_after_the_job() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::open_mpi());
    scratch.script("two-steps", "mprof srun --mpi=pmix ./steps && mprof mpirun.openmpi ./steps");
    let example = in_repository("examples/job.sbatch");
    let script = format!(
        "sbatch -Q -N2 -n2 two-steps\nsbatch -Q '{}' ./steps\n\
         sbatch -Q -n1 --array=4-5 --wrap 'mprof srun --mpi=pmix ./steps'\n{AWAIT_JOBS}\ncat slurm-*",
        example.display()
    );
    let output = on_cluster(&scratch, &script).succeeds();
    let runs = [("1", 2), ("1.2", 2), ("2", 4), ("3_4", 1), ("3_5", 1)]
        .map(|(id, ranks)| (format!("mprof-steps-{id}"), ranks));
    let found: Vec<_> =
        names_in(scratch.path()).into_iter().filter(|name| name.starts_with("mprof-")).collect();
    assert_eq!(found, runs.clone().map(|(name, _)| name), "{output}");
    assert!(!scratch.join("mprof-steps-2/profile.h5").exists());
    scratch.mprof(["merge", "mprof-steps-2"]).succeeds();
    let report = scratch.report("mprof-steps-2");
    assert_eq!([report.text("job.job_id"), report.text("job.command.0")], ["2", "srun"]);
    assert!(
        report.text("job.mpi_library").contains("Open MPI") && !report.text("ranks.0.cpu_binding").is_empty()
    );
    for (name, ranks) in runs {
        assert_counted(&scratch.report(name), ranks);
    }
}

#[test]
fn the_wrong_mpi_option_of_srun_is_called_out() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::mpich());
    let output = on_cluster(&scratch, "mprof -o out srun -N2 -n2 --mpi=none ./steps").succeeds();
    assert!(
        output.stderr.contains("2 separate jobs of one rank") && output.stderr.contains("--mpi=pmi2"),
        "{output}"
    );
}

#[test]
fn node_local_directories_merge_but_two_runs_never_mix() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::open_mpi());
    scratch.script("local", "exec mprof exec -o \"$1-$SLURMD_NODENAME\" ./steps");
    on_cluster(&scratch, "for run in first second; do srun -N2 -n2 --mpi=pmix ./local $run; done").succeeds();
    assert_refused(&scratch.mprof(["merge", "first-n1", "second-n2"]).run(), &["--run"]);
    scratch.mprof(["merge", "first-n1", "first-n2"]).succeeds();
    assert_counted(&scratch.report("first-n1"), 2);
    assert_eq!(scratch.report("second-n1").states(), ["finalized", "missing"]);
}

#[test]
fn ranks_behind_a_remote_shell_are_profiled() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::open_mpi());
    // Like ssh: no environment, another directory, and one more shell. The hosts exist only in this script.
    // Each has its own session directory, since two daemons would race to make one.
    let shell = r#"while [ "${1#-}" != "$1" ]; do shift; done; shift; cd /
        exec env -i REMOTE=yes PATH=/usr/bin:/bin unshare --mount sh -c "mount -t tmpfs tmpfs $OMPI_MCA_orte_tmpdir_base; $*""#;
    scratch.script("remote-shell", shell);
    scratch.write("hosts", "one slots=1\ntwo slots=1\n");
    scratch.write("site.conf", format!("orte_default_hostfile = {}\n", scratch.join("hosts").display()));
    let script = "launch=\"mpirun.openmpi --mca plm rsh --mca plm_rsh_agent $PWD/remote-shell \
            --mca plm_rsh_no_tree_spawn 1 --mca if_base_do_not_resolve 1 -x OWN=1 -np 2\"
        mprof -o 'far, away' $launch --host one,two ./steps
        OMPI_MCA_mca_base_param_files=$PWD/site.conf mprof -o site $launch ./steps print REMOTE";
    let output = on_cluster(&scratch, script).succeeds();
    assert_eq!(output.stdout.matches("REMOTE=yes").count(), 2, "{output}");
    for run in ["far, away", "site"] {
        assert_counted(&scratch.report(run), 2);
    }
}

#[test]
fn exec_works_in_a_container_that_sees_only_the_binary_and_the_output() {
    if skipped_without_root() {
        return;
    }
    let (scratch, mpi) = (Scratch::new(), Mpi::mpich());
    fs::create_dir(scratch.join("out")).unwrap();
    // The system's files stand for the image. There is no /tmp and no home.
    let image = ["/usr", "/lib", "/lib64", "/bin", "/etc", "/sys"].map(|path| ["--ro-bind-try", path, path]);
    let command =
        scratch.mpirun(mpi, 1).arg("bwrap").args(image.concat()).args(["--proc", "/proc", "--dev", "/dev"]);
    let command = command.args(["--ro-bind", MPROF, "/mprof", "--bind", "out", "/out", "--ro-bind"]);
    let command = command.arg(steps::build(mpi)).args(["/steps", "--remount-ro", "/"]);
    command.args(["/mprof", "exec", "-o", "/out", "/steps"]).succeeds();
    let report = scratch.report("out");
    assert_counted(&report, 1);
    assert_eq!(report.text("ranks.0.state"), "finalized");
}
