//! Writes the rank's file in a thread of its own, so that a slow file system holds up nothing else.

use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use mprof_record::handover::FLUSH;
use mprof_store::rank::{self, RankFile};
use mprof_store::replace::Provisional;
use mprof_store::{Problem, trace};
use rustix::net::SendFlags;

use crate::log;

const STACK_BYTES: usize = 512 << 10;
/// What a trace gives up for the rank file on a full disk.
const ROOM_BYTES: u64 = 4 << 20;

pub struct Order {
    pub path: PathBuf,
    pub file: RankFile,
    /// The next bytes of the rank's trace.
    pub trace: Vec<u8>,
    /// It waits neither for the trace nor for the disk. Another order will follow.
    pub is_hasty: bool,
    /// How many answers the rank is owed after this write.
    pub answers: usize,
}

#[derive(Default)]
struct State {
    /// Only the newest file is worth writing.
    waiting: Option<Order>,
    is_writing: bool,
    has_failed: bool,
    trace_has_failed: bool,
    has_seen_run_directory: bool,
}

struct Shared {
    run_directory: PathBuf,
    socket: Arc<OwnedFd>,
    state: Mutex<State>,
    changed: Condvar,
    trace: Mutex<trace::Appender>,
    /// The files since the last one that the disk has confirmed, oldest first.
    unconfirmed: Mutex<Vec<Provisional>>,
}

pub struct Writer {
    shared: Arc<Shared>,
    has_thread: bool,
}

impl Writer {
    pub fn start(run_directory: PathBuf, socket: Arc<OwnedFd>, may_use_thread: bool) -> Self {
        let shared = Arc::new(Shared {
            run_directory,
            socket,
            state: Mutex::default(),
            changed: Condvar::new(),
            trace: Mutex::default(),
            unconfirmed: Mutex::default(),
        });
        let theirs = Arc::clone(&shared);
        let serve = move || {
            theirs.prepare();
            loop {
                drop(theirs.changed.wait_while(theirs.state(), |state| state.waiting.is_none()));
                theirs.write_waiting();
            }
        };
        let has_thread =
            may_use_thread && std::thread::Builder::new().stack_size(STACK_BYTES).spawn(serve).is_ok();
        if !has_thread {
            shared.prepare();
        }
        Self { shared, has_thread }
    }

    pub fn submit(&self, mut order: Order) {
        {
            let mut state = self.shared.state();
            if let Some(mut overtaken) = state.waiting.take() {
                order.answers += overtaken.answers;
                overtaken.trace.append(&mut order.trace);
                order.trace = overtaken.trace;
            }
            state.waiting = Some(order);
        }
        if self.has_thread { self.shared.changed.notify_all() } else { self.shared.write_waiting() }
    }

    /// Whether all that was submitted has been dealt with in time.
    pub fn wait(&self, limit: Duration) -> bool {
        let is_busy = |state: &mut State| state.is_writing || state.waiting.is_some();
        let waited = self.shared.changed.wait_timeout_while(self.shared.state(), limit, is_busy);
        waited.is_ok_and(|(_state, waited)| !waited.timed_out())
    }

    /// Of the last write.
    pub fn has_failed(&self) -> bool {
        self.shared.state().has_failed
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A node-local run directory has to be made here. One that has been removed is left so.
    fn prepare(&self) -> bool {
        if self.state().has_seen_run_directory {
            return self.run_directory.is_dir();
        }
        let exists = self.run_directory.is_dir() || std::fs::create_dir_all(&self.run_directory).is_ok();
        self.state().has_seen_run_directory = exists;
        exists
    }

    fn trace(&self) -> MutexGuard<'_, trace::Appender> {
        self.trace.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A failure also shows when the trace is read, since it then ends before the rank file.
    fn append_trace(&self, rank_file: &Path, bytes: Vec<u8>) {
        if !bytes.is_empty() && self.prepare() {
            let appended = self.trace().append(&trace::path_for(rank_file), bytes);
            let had_failed = std::mem::replace(&mut self.state().trace_has_failed, appended.is_err());
            if let (Err(error), false) = (appended, had_failed) {
                tracing::warn!(error = error.to_string(), "the trace could not be written");
            }
        } else {
            self.trace().postpone(bytes);
        }
    }

    fn make_room(&self, problem: &Problem) {
        if let Problem::Unwritable(error) = problem
            && matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
        {
            self.trace().give_way(ROOM_BYTES);
        }
    }

    fn write_waiting(&self) {
        let order = {
            let mut state = self.state();
            let Some(order) = state.waiting.take() else { return };
            state.is_writing = true;
            order
        };
        // Whatever happens, the rank must get its answers, and the next order its turn.
        let answers = Answers { socket: &self.socket, count: order.answers };
        let is_written = catch_unwind(AssertUnwindSafe(|| self.carry_out(order, answers))).unwrap_or(false);
        log::catch_up();
        let mut state = self.state();
        (state.is_writing, state.has_failed) = (false, !is_written);
        self.changed.notify_all();
    }

    fn carry_out(&self, Order { path, file, trace, is_hasty, .. }: Order, answers: Answers<'_>) -> bool {
        let began = Instant::now();
        // The trace comes first, so that whoever sees a rank's last file finds its trace complete.
        if is_hasty {
            self.trace().postpone(trace)
        } else {
            self.append_trace(&path, trace)
        }
        let write = || rank::write_promptly(&path, &file).inspect_err(|error| self.make_room(&error.problem));
        // The second try may find that the trace has made room, or that the run directory could be made.
        let written = write().or_else(|error| if self.prepare() { write() } else { Err(error) });
        let took = began.elapsed();
        drop(answers);
        let written = written.map(|provisional| self.unconfirmed().push(provisional));
        let written = if is_hasty { written } else { written.and(self.confirm()) };
        let had_failed = self.state().has_failed;
        match &written {
            Ok(()) if had_failed => tracing::warn!("the rank's file could be written again"),
            Ok(()) => tracing::debug!(state = ?file.process.state, is_hasty, ?took, "wrote the rank's file"),
            Err(_) if had_failed => {}
            Err(error) => tracing::error!(error = error.to_string(), "the rank's file could not be written"),
        }
        written.is_ok()
    }

    fn unconfirmed(&self) -> MutexGuard<'_, Vec<Provisional>> {
        self.unconfirmed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the disk. Each file that it refuses gives way to the one before.
    fn confirm(&self) -> mprof_store::Result<()> {
        let mut outcome = Ok(());
        for provisional in std::mem::take(&mut *self.unconfirmed()).into_iter().rev() {
            let Err(error) = provisional.confirm() else { break };
            self.make_room(&error.problem);
            outcome = Err(error);
        }
        outcome
    }
}

/// They are sent when dropped.
struct Answers<'a> {
    socket: &'a OwnedFd,
    count: usize,
}

impl Drop for Answers<'_> {
    fn drop(&mut self) {
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        let _ = rustix::net::send(self.socket, &vec![FLUSH; self.count], flags);
    }
}
