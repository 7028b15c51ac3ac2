//! The keeper's loop: sleep, look at the rank, and write its file when there is cause.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use mprof_record::handover::{
    FLUSH, LEAST_AFTER_FINALIZE_NS, MEMORY_DESCRIPTOR, RECORD_DESCRIPTOR, SAMPLED, SETTINGS_VARIABLE,
    SOCKET_DESCRIPTOR,
};
use mprof_record::{Phase, Record};
use mprof_store::rank::{Process, RankFile};
use mprof_store::run::RunDirectory;
use mprof_store::terms::{Line, State};
use rustix::net::RecvFlags;

use crate::account::{self, Account};
use crate::convert::{self, Fingerprint, Stuck};
use crate::counters::Counters;
use crate::identity::Launch;
use crate::procfs::Proc;
use crate::sampling::Sampling;
use crate::schedule::{self, Schedule};
use crate::settings::Settings;
use crate::system::{self, Life, Omen, Termination};
use crate::trace::Tracer;
use crate::writer::{Order, Writer};
use crate::{faults, log};

/// Looks come quickly while a job is young and starts its threads, and then just often enough to
/// empty the rings of samples.
const SHORTEST_LOOK_INTERVAL: Duration = Duration::from_millis(20);
const LONGEST_LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// Until then there are no samples, and the rank says when MPI has started.
const LOOK_INTERVAL_BEFORE_MPI: Duration = Duration::from_secs(1);
/// How long a keeper outlives its rank when the file system hangs.
const PATIENCE: Duration = Duration::from_secs(20);
/// After a signal, slow work waits this long, so that it is not in the way if the rank dies of the signal too.
const CALM_AFTER_SIGNAL: Duration = Duration::from_millis(50);

pub struct Keeper {
    record: Record,
    settings: Settings,
    socket: Arc<OwnedFd>,
    socket_is_open: bool,
    termination: Termination,
    life: Arc<Life>,
    launch: Launch,
    process: Process,
    /// Random. In containers, even host and process id may be the same for many ranks that claim to be 0.
    tag: u32,
    command: Vec<Line>,
    began: Instant,
    schedule: Schedule,
    writer: Writer,
    /// Chosen once, so that a rank never leaves two files.
    path: Option<PathBuf>,
    counters: Counters,
    sampling: Sampling,
    account: Account,
    /// On the clock of `began`.
    mpi_started: Option<Duration>,
    /// Likewise.
    job_end: Option<Duration>,
    own_cpu_before_mpi_ns: u64,
    tracer: Option<Tracer>,
    /// What the last snapshot showed.
    written_stuck: Stuck,
    /// Set while the last file written is that of a rank that finalized or aborted.
    written_final: Option<Fingerprint>,
    written_after_finalize_ns: u64,
    /// The last file was written in haste, and the next look replaces it.
    owes_full_file: bool,
}

impl Keeper {
    pub fn start() -> Result<Self> {
        let memory = system::inherited(MEMORY_DESCRIPTOR).ok().map(File::from);
        let settings = Settings::decode(&std::env::var(SETTINGS_VARIABLE).context("it has no settings")?)?;
        let may_use_threads = !system::threads_are_scarce();
        log::start(&settings.output, settings.log.as_deref(), may_use_threads);
        let socket = Arc::new(system::inherited(SOCKET_DESCRIPTOR).context("it has no socket")?);
        let record = Record::open(system::inherited(RECORD_DESCRIPTOR).context("it has no record")?.as_fd())?;
        system::settle_in();
        let termination = Termination::watch();
        faults::catch();

        let pid = record.header().pid.get();
        let life = Arc::new(Life::of(pid));
        let launch = Launch::of(pid);
        let (rank, world_size) = launch.rank_and_size().unwrap_or((0, 1));
        let unix_now = Duration::from_nanos(system::unix_ns());
        let job_end = schedule::time_left(|name| std::env::var(name).ok(), unix_now);
        tracing::info!(pid, rank, world_size, time_left = ?job_end, "watching a rank");
        Ok(Self {
            record,
            socket_is_open: true,
            termination,
            life,
            process: launch.process(pid, settings.run_id.clone()),
            tag: RandomState::new().hash_one(pid) as u32,
            launch,
            command: Proc::of(pid).arguments().into_iter().map(|text| Line { text }).collect(),
            began: Instant::now(),
            schedule: Schedule::before_mpi(rank, world_size).ending_at(job_end),
            writer: Writer::start(settings.output.clone(), Arc::clone(&socket), may_use_threads),
            path: None,
            counters: Counters::start(record, &settings.counters),
            // Attaching can take tens of milliseconds, which the start of MPI hides.
            sampling: Sampling::start(record, memory, settings.sample),
            account: Account::new(record),
            mpi_started: None,
            job_end,
            own_cpu_before_mpi_ns: 0,
            tracer: None,
            written_stuck: Stuck::default(),
            written_final: None,
            written_after_finalize_ns: 0,
            owes_full_file: false,
            socket,
            settings,
        })
    }

    /// Returns how much longer the file system may be waited for.
    pub fn run(mut self) -> Duration {
        self.watch();
        let patience_left = self.finish();
        // Slurm sleeps for a second if a process is slow to go, and the kernel frees all this anyway.
        std::mem::forget(self);
        patience_left
    }

    /// Until the rank ends.
    fn watch(&mut self) {
        let mut next_look = Duration::ZERO;
        loop {
            let longest_sleep = self
                .tracer
                .as_ref()
                .map_or(Duration::MAX, Tracer::interval)
                .min(self.sampling.before_sleep());
            let socket = self.socket_is_open.then(|| self.socket.as_fd());
            let sleep = next_look.saturating_sub(self.began.elapsed()).min(longest_sleep);
            let named = [self.life.descriptor(), socket, self.termination.descriptor()];
            let ([has_ended, has_message, has_signal], has_sample) =
                system::wait(named, &self.sampling.descriptors(), sleep);
            if has_ended || (self.life.descriptor().is_none() && self.life.has_ended()) {
                return;
            }
            let messages = if has_message { self.receive() } else { Vec::new() };
            let flushes = messages.iter().filter(|&&message| message == FLUSH).count();
            let now = self.began.elapsed();
            if has_signal && self.is_threatened(now) {
                self.save_counts(State::Snapshot);
                next_look = now + CALM_AFTER_SIGNAL;
            }
            if (has_sample || messages.contains(&SAMPLED)) && !has_signal {
                self.sampling.catch_up();
            }
            if self.notice_start(now) {
                next_look = now;
            }
            self.tracer.iter_mut().for_each(Tracer::drain);
            let is_trace_due = self.tracer.as_ref().is_some_and(Tracer::wants_snapshot);
            if flushes > 0 || is_trace_due || (self.owes_full_file && now >= next_look) {
                self.write(State::Snapshot, flushes);
            } else if now >= next_look {
                next_look = now + self.look_interval(now);
                self.look(now);
            }
        }
    }

    fn is_threatened(&mut self, now: Duration) -> bool {
        let Some(omen) = self.termination.take().filter(|_| !self.is_settled() || self.has_lingered()) else {
            return false;
        };
        // Before the rank knows its number, a file would take the wrong name for good.
        omen == Omen::Terminate || (self.knows_its_rank() && self.schedule.heeds_continue(now))
    }

    fn knows_its_rank(&self) -> bool {
        self.mpi_started.is_some() || self.launch.rank_and_size().is_some()
    }

    fn look_interval(&self, now: Duration) -> Duration {
        let Some(start) = self.mpi_started else { return LOOK_INTERVAL_BEFORE_MPI };
        (now.saturating_sub(start) / 2).clamp(SHORTEST_LOOK_INTERVAL, LONGEST_LOOK_INTERVAL)
    }

    /// `STARTED` only wakes us: the header says the same.
    fn receive(&mut self) -> Vec<u8> {
        let mut messages = [0; 64];
        match rustix::net::recv(&self.socket, &mut messages, RecvFlags::DONTWAIT) {
            Ok((length @ 1.., _)) => return messages[..length].to_vec(),
            Err(rustix::io::Errno::AGAIN | rustix::io::Errno::INTR) => {}
            _ => self.socket_is_open = false,
        }
        Vec::new()
    }

    fn notice_start(&mut self, now: Duration) -> bool {
        let header = self.record.header();
        let is_new = self.mpi_started.is_none() && header.phase() != Phase::Starting;
        if is_new {
            self.sampling.follow_wall_time();
            let (rank, world_size) = (header.rank.get(), header.world_size.get());
            tracing::info!(rank, world_size, "MPI has started");
            self.schedule = Schedule::new(rank, world_size, now).ending_at(self.job_end);
            self.mpi_started = Some(now);
            self.own_cpu_before_mpi_ns = system::cpu_ns(0).unwrap_or(0);
            self.tracer =
                self.settings.trace.map(|trace| Tracer::start(self.record, trace, &self.identify()));
        }
        is_new
    }

    /// The rank has finalized or aborted, and its file says all that there is to say.
    fn is_settled(&self) -> bool {
        self.written_final.as_ref().is_some_and(|written| *written == Fingerprint::of(self.record))
    }

    /// Its file leaves out some time that it has spent after `MPI_Finalize`.
    fn has_lingered(&self) -> bool {
        account::after_finalize_ns(self.record.header())
            .is_some_and(|after_ns| after_ns >= self.written_after_finalize_ns + LEAST_AFTER_FINALIZE_NS)
    }

    fn look(&mut self, now: Duration) {
        if self.is_settled() {
            return;
        }
        let seemed_to_be_dying = self.counters.seems_to_be_dying();
        self.counters.look();
        // Freeing gigabytes takes tenths of a second, which is a head start on the batch system.
        if self.counters.seems_to_be_dying() && !seemed_to_be_dying && self.knows_its_rank() {
            return self.save_counts(State::Snapshot);
        }
        self.sampling.look(self.counters.threads());
        self.account.look(&mut self.sampling);
        let has_started = self.mpi_started.is_some();
        let has_news =
            has_started && (self.written_final.is_some() || Stuck::of(self.record) != self.written_stuck);
        if self.knows_its_rank() && self.schedule.is_due(now, has_news) {
            self.write(State::Snapshot, 0);
        }
    }

    fn finish(&mut self) -> Duration {
        let deadline = Instant::now() + PATIENCE;
        let patience = || deadline.saturating_duration_since(Instant::now());
        if self.is_settled()
            && !self.has_lingered()
            && !(self.writer.wait(patience()) && self.writer.has_failed())
        {
            return patience();
        }
        self.process.exit_status = self.life.exit_status();
        // A trace must be complete before a file says that its rank has ended.
        self.save_counts(if self.settings.trace.is_some() { State::Snapshot } else { State::Died });
        // The writer gets the CPU to itself. If it is slow, the full file goes in place of that one.
        self.writer.wait(CALM_AFTER_SIGNAL);
        tracing::info!(exit_status = self.process.exit_status, "the rank has ended");
        self.notice_start(self.began.elapsed());
        self.write(State::Died, 0);
        // The log needs a moment of the patience too.
        if !self.writer.wait(patience().saturating_sub(Duration::from_secs(1))) {
            tracing::error!("the file system gave no answer, so the rank's last counts are lost");
        }
        patience()
    }

    /// For when `SIGKILL` may be a millisecond away: exact counts, and the rest as the last look found it.
    fn save_counts(&mut self, otherwise: State) {
        self.owes_full_file = true;
        let mut file = self.counts(otherwise, false);
        self.complete(&mut file);
        if self.settings.trace.is_none() || file.process.state == State::Snapshot {
            let path = self.path();
            self.written_final = None;
            self.writer.submit(Order { path, file, trace: Vec::new(), is_hasty: true, answers: 0 });
        }
    }

    fn write(&mut self, otherwise: State, answers: usize) {
        self.owes_full_file = false;
        self.counters.look_closely();
        self.sampling.look(self.counters.threads());
        let fingerprint = Fingerprint::of(self.record);
        self.written_stuck = Stuck::of(self.record);
        let mut file = self.counts(otherwise, true);
        // The trace must see only the rows that have their numbers from the record.
        let trace = self.tracer.as_mut().map(|tracer| tracer.snapshot(&file)).unwrap_or_default();
        self.complete(&mut file);
        let is_final = matches!(file.process.state, State::Finalized | State::Aborted);
        self.written_final = is_final.then_some(fingerprint);
        self.schedule.wrote(self.began.elapsed());
        let path = self.path();
        self.writer.submit(Order { path, file, trace, is_hasty: false, answers });
    }

    /// `otherwise` is the state of a rank that has neither finalized nor aborted.
    fn counts(&mut self, otherwise: State, is_thorough: bool) -> RankFile {
        let mut file = RankFile { command: self.command.clone(), ..self.identify() };
        self.account.read(&mut self.sampling);
        let name_lock = |address, function: &str| self.sampling.name_lock(address, function, is_thorough);
        convert::fill(self.record, otherwise, name_lock, &mut file);
        file
    }

    /// Adds all that the keeper has found out itself.
    fn complete(&mut self, file: &mut RankFile) {
        self.counters.fill(file);
        self.sampling.fill(file);
        self.account.fill(&self.sampling, file);
        self.written_after_finalize_ns = file.process.after_finalize_ns.unwrap_or(0);
        file.process.layers_off = self.settings.layers_off.join(",");
        let overhead_ns = file.process.overhead_ns + self.cpu_taken_ns() + self.sampling.cost_ns();
        file.process.overhead_ns = overhead_ns.min(file.process.wall_ns);
    }

    /// On an idle core the keeper costs nothing, so it took no more than the rank has waited for a CPU.
    fn cpu_taken_ns(&self) -> u64 {
        let used = system::cpu_ns(0).unwrap_or(0).saturating_sub(self.own_cpu_before_mpi_ns);
        used.min(self.counters.threads().totals().runnable_ns.unwrap_or(u64::MAX))
    }

    fn identify(&self) -> RankFile {
        let header = self.record.header();
        let ((rank, world_size), is_spawned) = match header.world_size.get() {
            0 => (self.launch.rank_and_size().unwrap_or((0, 1)), self.launch.looks_spawned()),
            size => ((header.rank.get(), size), header.spawned.get() != 0),
        };
        let world = if is_spawned { self.launch.spawned_world() } else { String::new() };
        let mut process = Process { world, ..self.process.clone() };
        if world_size == 1 && !is_spawned && self.settings.run_id.is_none() && self.launch.may_share_run_id()
        {
            process.run_id += &format!("-{:08x}", self.tag);
        }
        RankFile { rank, world_size, process, ..RankFile::default() }
    }

    fn path(&mut self) -> PathBuf {
        let path = self.path.take().unwrap_or_else(|| {
            let RankFile { rank, process, .. } = self.identify();
            RunDirectory::new(&self.settings.output).rank_file(rank, &Process { pid: self.tag, ..process })
        });
        self.path.insert(path).clone()
    }
}
