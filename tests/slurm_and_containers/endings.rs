//! What is left of a job that Slurm ends. The sandbox kills keepers with their step, as real clusters do.

use super::{AWAIT_JOBS, on_cluster, prepared};
use crate::command_line::steps::{assert_counted, assert_tidy, names_in, skipped_without_root};
use crate::support::{Fields, Mpi};

/// `hold RUN COMMAND` submits a job of two ranks, and waits until both have a snapshot.
const HOLD: &str = r#"hold() {
    sbatch -Q -N2 -n2 -t 5 -o $1.log --wrap "$2 ./steps hold; echo the batch shell stays"
    until [ "$(ls $1/ranks/*/*.h5 2>/dev/null | wc -l)" = 2 ]; do sleep 0.1; done
}"#;

/// Runs its command as another node would: with another kernel's id, and none of this node's processes in sight.
const ELSEWHERE: &str = r#"echo another kernel >boot_id
exec unshare --pid --fork --mount-proc sh -c 'mount --bind boot_id /proc/sys/kernel/random/boot_id && "$@"' - "$@""#;

#[test]
fn the_sandbox_warns_only_tasks_and_kills_all_that_they_leave() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::mpich());
    let linger = "trap 'touch $0-warned; exit' TERM; echo $$ >$0-id; while :; do sleep 0.1; done";
    scratch.script("orphan", linger);
    scratch.script("task", &format!("(setsid ./orphan >/dev/null 2>&1 &)\n{linger}"));
    let script = format!(
        "sbatch -Q --wrap 'srun ./task'
         until [ -s orphan-id ] && [ -s task-id ]; do sleep 0.1; done
         scancel 1; {AWAIT_JOBS}
         ! grep -s '^State:.[RS]' /proc/$(cat orphan-id)/status"
    );
    on_cluster(&scratch, &script).succeeds();
    assert!(scratch.join("task-warned").exists() && !scratch.join("orphan-warned").exists());
}

#[test]
fn after_scancel_or_the_time_limit_a_report_gives_the_profile_and_clears_the_stage() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::open_mpi());
    // mprof may see its step end a moment before it is killed. Stopped, it is sure to leave the stage.
    scratch.script("noted", "echo $$ >>noted-ids; exec \"$@\"");
    let script = format!(
        "{HOLD}
         for run in cancelled expired; do hold $run \"./noted mprof -o $run srun --mpi=pmix\"; done
         kill -STOP $(cat noted-ids)
         scancel 1
         scontrol update JobId=2 TimeLimit=0:00:01 EndTime=now+1 || scontrol update JobId=2 EndTime=now+1
         {AWAIT_JOBS}"
    );
    on_cluster(&scratch, &script).succeeds();
    assert!(scratch.read("expired.log").contains("TIME LIMIT"), "{}", scratch.read("expired.log"));
    for run in ["cancelled", "expired"] {
        assert!(scratch.join(run).join(".mprof-stage").exists(), "mprof should have been killed");
        scratch.write(&format!("{run}/ranks/000/.mprof-0.tmp"), "as a keeper leaves it when it is killed");
        let report = scratch.report(run);
        assert_counted(&report, 2);
        assert_eq!(report["job"]["complete"], false);
        assert_eq!(names_in(scratch.join(run).join("ranks/000")).len(), 2);
        assert_tidy(&scratch, run);
    }
}

#[test]
fn a_report_on_another_node_clears_the_library_only_once_the_job_has_ended() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::open_mpi());
    scratch.script("elsewhere", ELSEWHERE);
    // A copy has no lock, which is how a locked file looks from another node on GPFS. Keepers often lose the race
    // with SIGKILL, and the saved profile is then up to date: a profile merged from a copy makes sure of that case.
    let script = format!(
        "{HOLD}
         hold run 'mprof -o run srun --mpi=pmix'; hold exec 'srun --mpi=pmix mprof exec -o exec'
         cp run/.mprof-stage/owner copy; mv copy run/.mprof-stage/owner
         for run in run exec; do ./elsewhere mprof report $run; done
         ls run/.mprof-stage/*.so exec/.mprof-library/*.so
         scancel 1 2; {AWAIT_JOBS}
         mkdir merged; cp -r exec/ranks merged; mprof merge merged; cp merged/profile.h5 exec
         for run in run exec; do ./elsewhere mprof report $run; done"
    );
    on_cluster(&scratch, &script).succeeds();
    assert_tidy(&scratch, "run");
    assert_eq!(names_in(scratch.join("exec")), ["profile.h5", "ranks", "report.html"]);
    assert_counted(&scratch.report("exec"), 2);
}

#[test]
fn keepers_learn_when_the_job_will_end() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::mpich());
    scratch.script("job", "mprof -q srun --export=NONE --mpi=pmi2 ./steps print MPROF_RANK_END_TIME");
    let script =
        format!("sbatch -Q -t 7 -o log job; {AWAIT_JOBS}; SLURM_TIME_FORMAT=%s squeue -h -t all -o %S");
    let started: u64 = on_cluster(&scratch, &script).succeeds().stdout.trim().parse().unwrap();
    assert_eq!(scratch.read("log"), format!("sum 1\nMPROF_RANK_END_TIME={}\n", started + 7 * 60));
}

#[test]
fn a_rank_that_dies_under_srun_keeps_its_counts_while_its_node_has_other_tasks() {
    if skipped_without_root() {
        return;
    }
    let scratch = prepared(Mpi::mpich());
    // Without `-K` the other rank waits for ever, so the step is killed once both have written.
    let script = "mprof -o out srun -N1 -n2 --mpi=pmi2 ./steps kill &
        until [ \"$(ls out/ranks/*/*.h5 2>/dev/null | wc -l)\" = 2 ]; do sleep 0.1; done
        scancel --signal=KILL 1.0; ! wait $!";
    let output = on_cluster(&scratch, script).succeeds();
    let report = scratch.report("out");
    assert_counted(&report, 2);
    assert_eq!(report.text("ranks.1.state"), "died", "{output}");
    assert_tidy(&scratch, "out");
}
