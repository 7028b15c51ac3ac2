//! Keepers that are about to be killed put the counts first, and keepers that fail leave word.

use std::time::SystemTime;

use mprof_record::handover::{FLUSH_LIMIT_MS, KEEPER_VARIABLE};
use mprof_store::rank::{self, RankFile};
use mprof_store::terms::State;
use rustix::process::{Pid, Signal, kill_process};

use crate::command_line::steps::{names_in, processes_of};
use crate::outside_mpi::samplers;
use crate::support::{Build, Cmd, MPROF, Mpi, Output, Running, Scratch, wait_for, wait_until};

/// One rank of `stages.c`, whose keeper has `faulty_keeper.c` preloaded.
fn stages(scratch: &Scratch, options: &[&str]) -> Cmd {
    let faults = Build::without_mpi("job_endings/programs/faulty_keeper.c").shared("libfaulty.so").build();
    let keeper =
        scratch.script("keeper", &format!("LD_PRELOAD='{}' exec '{MPROF}' \"$@\"", faults.display()));
    let library = Build::without_mpi("outside_mpi/programs/planted.c").shared("libplanted.so").build();
    let program =
        Mpi::mpich().compile("job_endings/programs/stages.c").flags([library]).flags(["-pthread"]).build();
    let command = scratch.mprof(["exec", "-o", "out", "--sample", samplers()[0]]).args(options);
    command.args(["env", &format!("{KEEPER_VARIABLE}={}", keeper.display())]).arg(program)
}

fn start(command: Cmd) -> Running {
    let mut job = command.spawn();
    job.wait_for_stdout("awaiting second", 1);
    job
}

fn release(scratch: &Scratch, job: Running) -> Output {
    scratch.write("second", "");
    scratch.write("last", "");
    job.wait().exited_with(0)
}

#[track_caller]
fn assert_rank_did_not_wait(output: &Output) {
    let finalize_ms: u64 = output.stdout.lines().last().unwrap().parse().unwrap();
    assert!(finalize_ms < FLUSH_LIMIT_MS, "{output}");
}

/// Kills the keeper when dropped, since one that hangs would outlive the test.
struct Keeper(Pid);

impl Keeper {
    fn of(scratch: &Scratch) -> Self {
        let is_keeper = |(_, command): &(i32, String)| command == &format!("{MPROF} keeper ");
        let (id, _) = wait_for("the keeper", || processes_of(scratch).into_iter().find(is_keeper));
        Self(Pid::from_raw(id).unwrap())
    }

    fn send(&self, signal: Signal) {
        kill_process(self.0, signal).unwrap();
    }

    /// Stops it while it sleeps between two looks.
    fn freeze(&self) {
        let read = |name| std::fs::read_to_string(format!("/proc/{}/{name}", self.0.as_raw_pid())).unwrap();
        wait_until("the keeper to sleep", || {
            self.send(Signal::STOP);
            wait_until("the keeper to stop", || read("stat").contains(") T "));
            let sleeps = read("syscall").starts_with(&format!("{} ", libc::SYS_ppoll));
            if !sleeps {
                self.send(Signal::CONT);
                // It heeds that signal only once a second.
                std::thread::sleep(std::time::Duration::from_secs(1));
            }
            sleeps
        });
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        kill_process(self.0, Signal::KILL).ok();
    }
}

fn rank_file(scratch: &Scratch) -> Option<RankFile> {
    rank::read(scratch.rank_files("out").first()?).ok()
}

fn barriers(file: &RankFile) -> u64 {
    let slots = file.slots.iter().filter(|slot| file.functions[slot.function as usize].name == "MPI_Barrier");
    slots.map(|slot| slot.volume.calls).sum()
}

fn log(scratch: &Scratch) -> String {
    let logs = std::fs::read_dir(scratch.join("out/logs")).into_iter().flatten().flatten();
    logs.map(|entry| std::fs::read_to_string(entry.path()).unwrap()).collect()
}

#[test]
fn exact_counts_are_written_before_anything_slow() {
    for (ending, state) in
        [("continue", State::Snapshot), ("terminate", State::Snapshot), ("death", State::Died)]
    {
        let scratch = Scratch::new();
        let mut job = start(stages(&scratch, &[]).env("HANG_AT", "libplanted.so"));
        wait_for("the first snapshot", || rank_file(&scratch));
        let keeper = Keeper::of(&scratch);
        keeper.freeze();
        scratch.write("second", "");
        job.wait_for_stdout("awaiting last", 1);
        match ending {
            "terminate" => keeper.send(Signal::TERM),
            "death" => {
                let rank = job.stdout().lines().next().unwrap().parse().unwrap();
                kill_process(Pid::from_raw(rank).unwrap(), Signal::KILL).unwrap();
                wait_until("the rank to end", || job.has_ended());
            }
            _ => {}
        }
        keeper.send(Signal::CONT);

        // The samples of the second stage make it open the library, which is the last that it ever does.
        wait_until("the keeper to hang", || scratch.join("hung").exists());
        let file = wait_for("the counts", || rank_file(&scratch).filter(|file| barriers(file) == 200));
        assert_eq!(file.process.state, state, "{ending}");
    }
}

#[test]
fn snapshots_come_quickly_around_the_known_end_of_a_job() {
    for variable in ["SLURM_JOB_END_TIME", mprof_keeper::END_TIME_VARIABLE] {
        let scratch = Scratch::new();
        let command = stages(&scratch, &[]);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
        let job = start(command.env(variable, (now + 2).to_string()).time_limit(300));
        // Otherwise they would be over three seconds apart by then.
        let mut earlier_s = 0.0;
        wait_until("two snapshots in a row", || {
            let wall_s = rank_file(&scratch).map_or(0.0, |file| file.process.wall_ns as f64 / 1e9);
            let earlier_s = std::mem::replace(&mut earlier_s, wall_s);
            earlier_s > 2.5 && wall_s > earlier_s && wall_s < earlier_s + 1.5
        });
        release(&scratch, job);
    }
}

#[test]
fn a_keeper_that_cannot_write_says_so_without_being_asked() {
    let scratch = Scratch::new();
    scratch.write("out/ranks", "in the way");
    release(&scratch, start(stages(&scratch, &[])));
    wait_until("the keeper to end", || processes_of(&scratch).is_empty());
    let log = log(&scratch);
    assert_eq!(log.lines().count(), 1, "{log}");
    assert!(["ERROR", "out/ranks/", "Not a directory"].iter().all(|words| log.contains(words)), "{log}");
}

#[test]
fn a_keeper_that_crashes_leaves_word_and_its_rank_does_not_wait() {
    let scratch = Scratch::new();
    assert_rank_did_not_wait(&release(&scratch, start(stages(&scratch, &[]).env("CRASH", "1"))));
    wait_until("the keeper to end", || processes_of(&scratch).is_empty());
    assert!(log(&scratch).contains("died of SIGSEGV"), "{}", log(&scratch));
}

#[test]
fn a_rank_does_not_wait_for_a_keeper_that_was_killed() {
    let scratch = Scratch::new();
    let job = start(stages(&scratch, &[]));
    drop(Keeper::of(&scratch));
    assert_rank_did_not_wait(&release(&scratch, job));
}

#[test]
fn fault_signals_that_are_sent_to_a_whole_job_do_not_end_a_keeper() {
    let scratch = Scratch::new();
    let job = start(stages(&scratch, &[]));
    wait_for("the first snapshot", || rank_file(&scratch));
    let keeper = Keeper::of(&scratch);
    [Signal::ABORT, Signal::BUS, Signal::SEGV].into_iter().for_each(|signal| keeper.send(signal));
    release(&scratch, job);
    wait_until("the keeper to end", || processes_of(&scratch).is_empty());
    assert_eq!(rank_file(&scratch).unwrap().process.state, State::Finalized);
    assert!(!names_in(scratch.join("out")).contains(&"logs".into()), "{}", log(&scratch));
}

#[test]
fn a_keeper_logs_more_when_asked_and_a_log_that_hangs_holds_up_nothing() {
    for hangs in [false, true] {
        let scratch = Scratch::new();
        let command = stages(&scratch, &["--log", "debug"]);
        let command = if hangs { command.env("HANG_AT", "out/logs/") } else { command };
        assert_rank_did_not_wait(&release(&scratch, start(command)));
        wait_until("the keeper to end", || processes_of(&scratch).is_empty());
        assert_eq!(rank_file(&scratch).map(|file| barriers(&file)), Some(200));
        assert_eq!(scratch.join("hung").exists(), hangs);
        assert_eq!(
            log(&scratch).contains("wrote the rank's file state=Finalized"),
            !hangs,
            "{}",
            log(&scratch)
        );
    }
}

#[test]
fn a_rank_that_seems_to_be_dying_has_its_counts_saved_once_and_may_yet_finish() {
    let scratch = Scratch::new();
    let job = start(stages(&scratch, &["--log", "debug"]).env("MAIN_LEAVES", "1"));
    wait_for("the first snapshot", || rank_file(&scratch));
    // Without its main thread a process shows no memory, as a dying one does.
    scratch.write("second", "");
    wait_until("a hasty file and a full one", || {
        log(&scratch).split_once("is_hasty=true").is_some_and(|(_, later)| later.contains("is_hasty=false"))
    });
    release(&scratch, job);
    wait_until("the keeper to end", || processes_of(&scratch).is_empty());
    assert_eq!(log(&scratch).matches("is_hasty=true").count(), 1, "{}", log(&scratch));
    assert_eq!(rank_file(&scratch).unwrap().process.state, State::Finalized);
}
