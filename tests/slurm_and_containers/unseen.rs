//! Nodes that cannot see the directory in which mprof keeps its library still run their ranks.

use super::{on_cluster, prepared};
use crate::command_line::steps::skipped_without_root;
use crate::support::{Mpi, Output, Scratch};

/// The hosts exist only in this script, which hides the directory `out` from all but the first. Each has
/// its own session directory: of two daemons that race to make one, one may die, and `mpirun` then hangs.
const REMOTE_SHELL: &str = r#"while [ "${1#-}" != "$1" ]; do shift; done; host=$1; shift
    [ $host = n1 ] || set -- "mount -t tmpfs tmpfs $PWD/out;" "$@"
    exec unshare --mount sh -c "mount -t tmpfs tmpfs $OMPI_MCA_orte_tmpdir_base; $*""#;

#[track_caller]
fn assert_ran_half_profiled(scratch: &Scratch, run: &str, output: &Output) {
    let report = scratch.report(run);
    assert_eq!(report.states(), ["finalized", "missing"], "{output}");
    assert_eq!(report.calls("MPI_Allreduce"), 100);
    assert!(report.warns_of("mprof exec") && output.stderr.contains("mprof exec"), "{output}");
}

#[test]
fn a_rank_behind_a_remote_shell_runs_unprofiled() {
    if skipped_without_root() {
        return;
    }
    let open_mpi = "mpirun.openmpi --mca plm rsh --mca plm_rsh_agent $PWD/remote-shell \
        --mca plm_rsh_no_tree_spawn 1 --mca if_base_do_not_resolve 1 --host n1,two";
    let mpich = "mpirun.mpich -launcher ssh -launcher-exec $PWD/remote-shell -hosts n1,two";
    for (mpi, launcher) in [(Mpi::open_mpi(), open_mpi), (Mpi::mpich(), mpich)] {
        let scratch = prepared(mpi);
        scratch.script("remote-shell", REMOTE_SHELL);
        let output =
            on_cluster(&scratch, &format!("mprof -o out {launcher} -np 2 ./steps print 'A B'")).succeeds();
        assert!(
            output.stdout.contains("sum 2\n") && output.stdout.matches("A B=\n").count() == 2,
            "{output}"
        );
        assert_ran_half_profiled(&scratch, "out", &output);
    }
}

#[test]
fn a_host_that_only_the_librarys_own_settings_name_runs_unprofiled() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::open_mpi());
    scratch.script("remote-shell", REMOTE_SHELL);
    let hosts = scratch.write("etc/openmpi-default-hostfile", "n1 slots=1\ntwo slots=1\n");
    scratch.write("home/.openmpi/mca-params.conf", format!("orte_default_hostfile = {}\n", hosts.display()));
    let script = "export OMPI_MCA_plm=rsh OMPI_MCA_plm_rsh_agent=$PWD/remote-shell OMPI_MCA_plm_rsh_no_tree_spawn=1 \
            OMPI_MCA_if_base_do_not_resolve=1
        HOME=$PWD/home mprof -o out/user mpirun.openmpi -np 2 ./steps
        OMPI_MCA_orte_default_dash_host=n1,two mprof -o out/variable mpirun.openmpi -np 2 ./steps
        OMPI_MCA_mca_base_param_files=$PWD/home/.openmpi/mca-params.conf mprof -o out/named mpirun.openmpi -np 2 ./steps
        unshare --mount sh -c 'mount --bind etc/openmpi-default-hostfile /etc/openmpi/openmpi-default-hostfile &&
            mprof -o out/site mpirun.openmpi -np 2 ./steps'";
    let output = on_cluster(&scratch, script).succeeds();
    assert_eq!(output.stdout, "sum 2\n".repeat(4));
    for run in ["user", "variable", "named", "site"] {
        assert_ran_half_profiled(&scratch, &format!("out/{run}"), &output);
    }
}

#[test]
fn a_task_of_srun_runs_unprofiled() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::mpich());
    scratch.write("programs", "0-1 ./steps\n");
    let script = "mprof -o local/wrapped srun -N2 -n2 --mpi=pmi2 steps
        mprof -o local/listed srun -N2 -n2 --mpi=pmi2 --multi-prog programs";
    std::fs::create_dir(scratch.join("local")).unwrap();
    let output = on_cluster(&scratch, script).env("SLURM_SANDBOX_HIDDEN", scratch.join("local")).succeeds();
    assert_eq!(output.stdout, "sum 2\nsum 2\n");
    for run in ["local/wrapped", "local/listed"] {
        assert_ran_half_profiled(&scratch, run, &output);
    }
}
