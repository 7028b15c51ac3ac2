//! However a job ends, its counts are there, its status is the launcher's, and nothing stays behind.

mod keepers;
mod stage;

use libc::{SIGINT, SIGKILL, SIGTERM, SIGUSR1};

use crate::command_line::steps::{self, assert_counted, assert_tidy, processes_of};
use crate::support::{Fields, Mpi, Running, Scratch, wait_until};

fn start(scratch: &Scratch, mpi: &Mpi) -> Running {
    let mut job = scratch.mprof(["-o", "out"]).launch(mpi, 2).arg(steps::build(mpi)).arg("hold").spawn();
    job.wait_for_stdout("holding", 1);
    job
}

#[track_caller]
fn assert_nothing_is_left(scratch: &Scratch) {
    assert_tidy(scratch, "out");
    let is_ours =
        |(_, command): &(i32, String)| command.contains("mprof") || command.contains("signal-probe");
    assert_eq!(processes_of(scratch).into_iter().find(is_ours), None);
    wait_until("the job's processes to end", || processes_of(scratch).is_empty());
}

/// Until a snapshot shows rank 0 waiting for rank 1, and both with all their reductions.
fn await_snapshots(scratch: &Scratch) {
    wait_until("snapshots", || {
        let status = scratch.mprof(["status", "out", "--format", "json"]).run();
        status.code == 0 && {
            let status = status.json();
            status["ranks"][0]["in_call"]["function"] == "MPI_Recv"
                && status["ranks"][1]["wall_s"].as_f64() > Some(2.0)
        }
    });
}

#[test]
fn counts_survive_a_rank_that_ends_early() {
    for mpi in Mpi::all() {
        for (mode, state) in [("abort", "aborted"), ("crash", "died"), ("kill", "died"), ("exit", "died")] {
            let scratch = Scratch::new();
            let output = scratch.mprof(["-o", "out"]).launch(mpi, 2).arg(steps::build(mpi)).arg(mode).run();
            let report = scratch.report("out");
            assert_counted(&report, 2);
            assert_eq!(report.states(), ["died", state], "{output}");
            assert_eq!(report.int("job.exit_status"), output.code as u64);
            assert!(output.code != 0 && output.stderr.to_lowercase().contains("rank 1 "), "{output}");
            assert_nothing_is_left(&scratch);
        }
    }
}

#[test]
fn counts_survive_ctrl_c_and_sigterm() {
    for mpi in Mpi::all() {
        for signal in [SIGINT, SIGTERM] {
            let scratch = Scratch::new();
            let job = start(&scratch, mpi);
            if signal == SIGINT {
                job.signal_group(signal)
            } else {
                job.signal(signal)
            }
            let output = job.wait();
            let report = scratch.report("out");
            assert_counted(&report, 2);
            assert_eq!(report.states(), ["died", "died"], "{output}");
            assert_nothing_is_left(&scratch);
        }
    }
}

#[test]
fn ranks_get_a_checkpoint_signal_once() {
    let scratch = Scratch::new();
    // An OpenCL driver that hwloc loads into mpirun takes SIGUSR1 from it, with or without mprof.
    let command = scratch.mprof(["-o", "out"]).env("HWLOC_PLUGINS_PATH", scratch.join("no-plugins"));
    let mpi = Mpi::open_mpi();
    let mut job = command.launch(mpi, 2).arg(steps::build(mpi)).arg("checkpoint").spawn();
    job.wait_for_stdout("holding", 2);
    job.signal_group(SIGUSR1);
    let output = job.wait().exited_with(0);
    assert_eq!(output.stdout.matches("checkpoints 1\n").count(), 2, "{output}");
    assert_eq!(scratch.report("out").states(), ["finalized"; 2]);
}

#[test]
fn the_launcher_gets_each_signal_once_whoever_was_addressed() {
    let counter = "import signal
signal.pthread_sigmask(signal.SIG_BLOCK, range(1, 32))
print('ready', flush=True)
for _ in range(4):
    first = signal.sigwaitinfo(range(1, 17)).si_signo
    print('got', first, 'twice' if signal.sigtimedwait([first], 0.6) else 'once', flush=True)";
    let scratch = Scratch::new();
    let mut job = scratch.mprof([crate::support::PYTHON, "-c", counter]).spawn();
    job.wait_for_stdout("ready", 1);
    wait_until("the probe", || {
        processes_of(&scratch).iter().any(|process| process.1.contains("signal-probe"))
    });
    let sent = [(SIGUSR1, true), (SIGUSR1, false), (SIGTERM, true), (SIGINT, false)];
    for (done, (signal, to_group)) in sent.into_iter().enumerate() {
        if to_group {
            job.signal_group(signal)
        } else {
            job.signal(signal)
        }
        job.wait_for_stdout("got", done + 1);
    }
    assert_eq!(
        job.wait().exited_with(0).stdout,
        "ready\ngot 10 once\ngot 10 once\ngot 15 once\ngot 2 once\n"
    );
}

#[test]
fn a_launcher_that_dies_of_a_signal_is_seen_to() {
    let output = Scratch::new().mprof(["sh", "-c", "kill -TERM $$"]).run();
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&output.status), Some(SIGTERM), "{output}");
}

#[test]
fn the_job_starts_with_the_signal_state_that_mprof_was_given() {
    let scratch = Scratch::new();
    let state = |prefix: &[&str]| {
        let shell = scratch.command("sh").args(["-c", "trap '' HUP; exec \"$@\"", "sh"]);
        let masks = shell.args(prefix).args(["grep", "^Sig[BI]", "/proc/self/status"]).succeeds().stdout;
        // Signals 32 and 33 are glibc's own, and no program can use them.
        let mask = |line: &str| u64::from_str_radix(&line["SigBlk:\t".len()..], 16).unwrap() & !(0b11 << 31);
        masks.lines().map(mask).collect::<Vec<_>>()
    };
    assert_eq!(state(&[])[1] & 1, 1, "SIGHUP is ignored");
    assert_eq!(state(&[crate::support::MPROF]), state(&[]));
    assert_eq!(state(&[crate::support::MPROF, "exec", "-o", "out"]), state(&[]));
}

#[test]
fn a_run_is_recovered_after_mprof_itself_is_killed() {
    let scratch = Scratch::new();
    let job = start(&scratch, Mpi::open_mpi());
    job.signal(SIGKILL);
    job.wait();
    scratch.write("release", "");
    wait_until("the job to end by itself", || processes_of(&scratch).is_empty());
    scratch.mprof(["merge", "out"]).succeeds();
    let report = scratch.report("out");
    assert_counted(&report, 2);
    assert_eq!((report.states(), report["job"]["exit_status"].as_i64()), (vec!["finalized"; 2], None));
    assert_nothing_is_left(&scratch);
}

#[test]
fn the_last_snapshots_stand_when_keepers_die_with_their_ranks() {
    let scratch = Scratch::new();
    let job = start(&scratch, Mpi::open_mpi());
    await_snapshots(&scratch);
    let keepers: Vec<_> =
        processes_of(&scratch).into_iter().filter(|process| process.1.ends_with(" keeper ")).collect();
    assert_eq!(keepers.len(), 2, "{keepers:?}");
    for (id, _) in keepers {
        let keeper = rustix::process::Pid::from_raw(id).unwrap();
        rustix::process::kill_process(keeper, rustix::process::Signal::KILL).unwrap();
    }
    job.signal(SIGTERM);
    let output = job.wait();
    let report = scratch.report("out");
    assert_counted(&report, 2);
    assert_eq!(report.states(), ["snapshot"; 2]);
    assert!(report.float("ranks.0.age_s") > 0.0 && output.stderr.contains("snapshot"), "{output}");

    // As if mprof had been killed too, an hour ago.
    std::fs::remove_file(scratch.join("out/run.json")).unwrap();
    for path in scratch.rank_files("out") {
        let mut file = mprof_store::rank::read(&path).unwrap();
        file.process.started_unix_ns -= 3600 * 1_000_000_000;
        file.process.observed_unix_ns -= 3600 * 1_000_000_000;
        mprof_store::rank::write(&path, &file).unwrap();
    }
    let watched = scratch.mprof(["status", "out", "--watch"]).succeeds();
    assert!(watched.stderr.contains("stopped writing"), "{watched}");
}

#[test]
fn status_watches_a_job_until_it_ends_and_an_early_report_does_not_stick() {
    let scratch = Scratch::new();
    let job = start(&scratch, Mpi::open_mpi());
    let mut watcher = scratch.mprof(["status", "out", "--watch"]).spawn();
    watcher.wait_for_stdout("MPI_Recv", 1);
    await_snapshots(&scratch);
    assert_eq!(scratch.report("out").states(), ["snapshot"; 2]);
    scratch.write("release", "");
    job.wait().exited_with(0);
    assert!(!watcher.wait().exited_with(0).stderr.contains("stopped writing"));
    assert_eq!(scratch.report("out").states(), ["finalized"; 2]);
}
