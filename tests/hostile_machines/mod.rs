//! In hostile surroundings the job ends with its own output and status, and mprof says once what was lost.

mod file_times;
mod late_errors;
mod rebuilds;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::command_line::steps::{self, assert_counted, assert_refused, assert_tidy, skipped_without_root};
use crate::support::{Build, Cmd, MPROF, Mpi, Output, Scratch};

/// `sh -c 'SETUP; mprof ...'`; the arguments of mprof follow.
fn after(scratch: &Scratch, setup: &str) -> Cmd {
    scratch.command("bash").args(["-ec", &format!("{setup}\nexec \"$@\""), "bash", MPROF])
}

/// The same with mounts of its own, which vanish with it.
fn after_mounting(scratch: &Scratch, setup: &str) -> Cmd {
    scratch.command("unshare").args(["--mount", "sh", "-ec", &format!("{setup}\nexec \"$@\""), "sh", MPROF])
}

fn two_ranks(command: Cmd, arguments: &[&str]) -> Output {
    let mpi = Mpi::open_mpi();
    let output = command.launch(mpi, 2).arg(steps::build(mpi)).args(arguments).succeeds();
    assert_eq!(output.stdout, "sum 2\n", "{output}");
    output
}

#[track_caller]
fn assert_said_once(output: &Output, words: &str) {
    assert_eq!(output.stderr.matches(words).count(), 1, "wanted {words:?} once: {output}");
}

#[test]
fn odd_paths_work_in_any_locale() {
    let odd = "a b,c:d'e\"f$g é";
    for (mpi, locale) in Mpi::all().zip(["C", "C.UTF-8"].into_iter().cycle()) {
        let scratch = Scratch::new();
        let mprof = scratch.install(MPROF, &format!("{odd}/mprof"));
        let program = scratch.install(steps::build(mpi), &format!("{odd}/{odd}"));
        let command = scratch.command(&mprof).current_dir(scratch.join(odd)).env("LC_ALL", locale);
        command.args(["-o", &format!("{odd}.run")]).launch(mpi, 2).arg(&program).succeeds();
        assert_counted(&scratch.report(format!("{odd}/{odd}.run")), 2);

        let exec =
            scratch.mpirun(mpi, 2).arg(&mprof).args(["exec", "-o", &format!("{odd}/exec")]).arg(&program);
        assert_eq!(exec.succeeds().stderr, "");
        assert_counted(&scratch.report(format!("{odd}/exec")), 2);
    }
}

#[test]
fn the_library_is_never_preloaded_from_where_others_could_swap_it() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let shared = scratch.join("shared");
    fs::create_dir(&shared).unwrap();
    fs::set_permissions(&shared, fs::Permissions::from_mode(0o777)).unwrap();
    let show = "echo \"$LD_PRELOAD\"; stat -c %a \"${LD_PRELOAD%/*}\"";
    let output = scratch.mprof(["-o", "shared/run"]).launch(mpi, 1).args(["sh", "-c", show]).succeeds();
    assert!(
        !output.stdout.contains("/shared/") && output.stdout.ends_with("libmprof_shim.so\n700\n"),
        "{output}"
    );
    let output = scratch.mprof(["exec", "-o", "shared/exec", "sh", "-c", show]).succeeds();
    assert!(output.stdout.starts_with("/proc/"), "{output}");
}

#[test]
fn a_vanished_output_directory_does_not_fail_the_job() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let mut job = scratch.mprof(["-o", "out"]).launch(mpi, 2).arg(steps::build(mpi)).arg("hold").spawn();
    job.wait_for_stdout("holding", 1);
    crate::support::wait_until("both ranks' files", || scratch.rank_files("out").len() == 2);
    fs::rename(scratch.join("out"), scratch.join("moved")).unwrap();
    scratch.write("release", "");
    assert_said_once(&job.wait().exited_with(0), "out vanished");
}

#[test]
fn a_full_disk_does_not_fail_the_job() {
    if skipped_without_root() {
        return;
    }
    let scratch = Scratch::new();
    let small = "mkdir -p disk; mount -t tmpfs -o size=16k tmpfs disk";
    let full = format!("{small}; cat /dev/zero >disk/filler 2>/dev/null || true");
    let output = two_ranks(after_mounting(&scratch, &full).args(["-o", "disk/out"]), &[]);
    assert_said_once(&output, "no space left");
    // The disk fills up only when the ranks write.
    let nearly_full = format!("{small}; head -c 8192 /dev/zero >disk/filler");
    let output = two_ranks(after_mounting(&scratch, &nearly_full).args(["-o", "disk/out"]), &[]);
    assert_said_once(&output, "no profile");
}

#[test]
fn a_read_only_directory_is_refused_beforehand_and_survived_later() {
    if skipped_without_root() {
        return;
    }
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let read_only = "mkdir -p disk; mount -t tmpfs -o ro tmpfs disk";
    assert_refused(
        &after_mounting(&scratch, read_only).args(["-o", "disk", "echo", "ran"]).run(),
        &["read-only"],
    );

    let launcher =
        scratch.command("unshare").args(["--mount", "sh", "-ec", &format!("{read_only}; exec \"$@\""), "sh"]);
    let output =
        launcher.launch(mpi, 2).args([MPROF, "exec", "-o", "disk"]).arg(steps::build(mpi)).succeeds();
    assert_said_once(&output, "read-only");

    let command = after_mounting(&scratch, "mount -t tmpfs tmpfs disk").args(["-o", "disk/out"]);
    let remount = "until mount -o remount,ro disk 2>/dev/null; do sleep 0.1; done";
    assert_said_once(&two_ranks(command, &["shell", remount]), "ead-only");
}

#[test]
fn noexec_directories_and_no_home_still_give_a_profile() {
    if skipped_without_root() {
        return;
    }
    let scratch = Scratch::new();
    let setup =
        "mount --bind . .; mount -o remount,bind,noexec .; cd \"$PWD\"; export TMPDIR=$PWD; unset HOME";
    two_ranks(after_mounting(&scratch, setup).args(["-o", "out"]), &[]);
    assert_counted(&scratch.report("out"), 2);
    assert_tidy(&scratch, "out");
}

#[test]
fn low_limits_do_not_fail_the_job() {
    let mpi = Mpi::mpich();
    for limit in ["-f 4", "-f 20000", "-v 400000", "-n 32"] {
        let scratch = Scratch::new();
        // One process with no shared memory is all that MPICH itself can do within these limits.
        let plain = scratch.command("bash").args(["-c", &format!("ulimit {limit}; exec \"$0\" status 3")]);
        // A plugin of hwloc may map hundreds of megabytes.
        let frugal = |command: Cmd| {
            command.env("UCX_TLS", "self").env("HWLOC_PLUGINS_PATH", scratch.join("no-plugins"))
        };
        let plain = frugal(plain).arg(steps::build(mpi)).run().exited_with(3);
        let command = frugal(after(&scratch, &format!("ulimit {limit}"))).args(["-o", "out"]);
        let output = command.arg(steps::build(mpi)).args(["status", "3"]).run().exited_with(3);
        assert_eq!(output.stdout, plain.stdout);
        if scratch.join("out/profile.h5").exists() {
            assert_counted(&scratch.report("out"), 1);
        } else {
            assert!(output.stderr.contains("ulimit"), "{limit}: {output}");
        }
    }
}

#[test]
fn a_low_process_limit_does_not_fail_the_job() {
    if skipped_without_root() {
        return;
    }
    let scratch = Scratch::new();
    let (mprof, program) =
        (scratch.install(MPROF, "mprof"), scratch.install(steps::build(Mpi::mpich()), "steps"));
    // The limit binds only ordinary users, and counts all their processes: this number belongs to nobody else.
    let user = (3_000_000 + std::process::id()).to_string();
    scratch.command("chown").args([&user, "."]).succeeds();
    let limited = || {
        let command = scratch.command("setpriv").args(["--reuid", &user, "--regid", &user, "--clear-groups"]);
        // The limit is made for the program's two threads. A plugin of hwloc may start one for each core.
        let command = command.env("HWLOC_PLUGINS_PATH", scratch.join("no-plugins"));
        command.args(["prlimit", "--nproc=4"]).env("HOME", scratch.path())
    };
    limited().arg(&program).succeeds();
    let output = limited().arg(mprof).args(["-o", "out"]).arg(&program).succeeds();
    assert_eq!(output.stdout, "sum 1\n");
    assert!(scratch.join("out/profile.h5").exists() || output.stderr.contains("ulimit -u"), "{output}");
}

#[test]
fn a_keeper_that_cannot_start_does_not_fail_the_job() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let command = scratch.mprof(["-o", "out"]).launch(mpi, 2).args(["env", "MPROF_RANK_KEEPER=/absent"]);
    let output = command.arg(steps::build(mpi)).succeeds();
    assert_eq!(output.stdout, "sum 2\n");
    assert_said_once(&output, "cannot start");
    assert_said_once(&output, "no profile");
}

#[test]
fn a_program_may_reap_all_children_or_close_all_descriptors() {
    let scratch = Scratch::new();
    two_ranks(scratch.mprof(["-o", "reaped"]), &["reap"]);
    assert_counted(&scratch.report("reaped"), 2);
    scratch.mprof(["-o", "closed"]).arg(steps::build(Mpi::mpich())).arg("close").succeeds();
    assert_eq!(scratch.report("closed").calls("MPI_Barrier"), 11);
}

#[test]
fn file_locks_are_not_needed() {
    let scratch = Scratch::new();
    let trace =
        ["-f", "-o", "calls", "-e", "trace=flock", "-e", "inject=flock:error=ENOSYS", "--seccomp-bpf", MPROF];
    scratch.command("strace").args(trace).args(["-o", "out"]).arg(steps::build(Mpi::mpich())).succeeds();
    assert_counted(&scratch.report("out"), 1);
}

#[test]
fn a_file_system_that_hangs_does_not_hold_the_job() {
    let scratch = Scratch::new();
    let fault =
        Build::without_mpi("hostile_machines/programs/hanging_disk.c").shared("libhanging.so").build();
    let command = scratch.mprof(["-o", "hangs"]).env("LD_PRELOAD", fault);
    assert_said_once(&two_ranks(command, &["shell", "touch hang-now"]), "gave no answer");
}
