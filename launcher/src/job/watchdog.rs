//! Does mprof's own file work so that a file system that hangs cannot hold the job's allocation for ever.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use rustix::time::{ClockId, clock_gettime};

use crate::system::{RELAYED, SignalSet};

/// Work that uses no CPU time for this long is stuck in the file system.
const STALL_LIMIT: Duration = Duration::from_secs(15);
/// Signals this early belong to the ending of the job, and do not ask mprof to drop its results.
const GRACE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(250);

pub enum Abandoned {
    Stalled,
    Interrupted,
    Panicked,
}

impl std::fmt::Display for Abandoned {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Stalled => write!(formatter, "the file system gave no answer for {STALL_LIMIT:?}"),
            Self::Interrupted => write!(formatter, "a signal interrupted mprof"),
            Self::Panicked => write!(formatter, "mprof met an internal error"),
        }
    }
}

pub fn watch<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Abandoned> {
    let (sender, results) = mpsc::channel();
    let work = Arc::new(Mutex::new(Some(work)));
    let perform = move || {
        let work = work.lock().ok().and_then(|mut work| work.take());
        work.map(|work| sender.send(work()).is_ok())
    };
    let in_thread = perform.clone();
    let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(move || {
        // It may outlive this call, and must not take the job's signals then.
        SignalSet::of(&RELAYED).block();
        in_thread()
    });
    // Under a low `ulimit -u` there is no second thread, and the work goes unwatched.
    if thread.is_err() {
        perform();
    }
    drop(perform);

    let endings = SignalSet::of(&[SIGHUP, SIGINT, SIGQUIT, SIGTERM]);
    let (start, mut last_progress, mut used) = (Instant::now(), Instant::now(), others_cpu_time());
    loop {
        match results.recv_timeout(TICK) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Disconnected) => return Err(Abandoned::Panicked),
            Err(RecvTimeoutError::Timeout) => {}
        }
        if endings.take(Duration::ZERO).is_some() && start.elapsed() > GRACE {
            return Err(Abandoned::Interrupted);
        }
        if others_cpu_time() > used + Duration::from_millis(1) {
            (last_progress, used) = (Instant::now(), others_cpu_time());
        } else if last_progress.elapsed() > STALL_LIMIT {
            return Err(Abandoned::Stalled);
        }
    }
}

/// The CPU time of all threads but this one.
fn others_cpu_time() -> Duration {
    let read = |clock| Duration::try_from(clock_gettime(clock)).unwrap_or_default();
    read(ClockId::ProcessCPUTime).saturating_sub(read(ClockId::ThreadCPUTime))
}
