//! The keeper's log, in `logs/` of the run directory. There is a file only if there is something to say.
//!
//! Lines wait in memory, and a passing thread appends them, so a file system that hangs holds up nothing.

use std::ffi::{CString, OsStr};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use mprof_record::handover::RANK_VARIABLES;
use mprof_store::run::RunDirectory;
use rustix::fs::{Mode, OFlags};
use tracing::level_filters::LevelFilter;

/// While the file takes nothing, lines beyond this are dropped.
const MOST_WAITING_BYTES: usize = 256 << 10;
const STACK_BYTES: usize = 128 << 10;
/// How long the log may delay the keeper's end.
const PATIENCE: Duration = Duration::from_secs(2);

static LOG: OnceLock<Log> = OnceLock::new();

struct Log {
    directory: CString,
    file: CString,
    may_use_thread: bool,
    state: Mutex<State>,
    rested: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<u8>,
    is_appending: bool,
}

/// Sends `tracing`'s events from `level` on, and panics, to the log. Only the first call counts.
pub fn start(run_directory: &Path, level: Option<&str>, may_use_thread: bool) {
    let directory = RunDirectory::new(run_directory).logs();
    let c_path = |path: PathBuf| CString::new(path.into_os_string().into_vec()).unwrap_or_default();
    let log = LOG.get_or_init(|| Log {
        file: c_path(directory.join(file_name())),
        directory: c_path(directory),
        may_use_thread,
        state: Mutex::default(),
        rested: Condvar::new(),
    });
    let level = level.and_then(|name| name.parse().ok()).unwrap_or(LevelFilter::WARN);
    let subscriber = tracing_subscriber::fmt().with_max_level(level).with_writer(move || log);
    if tracing::subscriber::set_global_default(subscriber.with_target(false).finish()).is_ok() {
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            tracing::error!("the keeper {panic}; this is a bug in mprof");
            earlier(panic);
        }));
    }
}

fn file_name() -> String {
    let rank = RANK_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse::<u32>().ok());
    let host = rustix::system::uname().nodename().to_string_lossy().replace('/', "-");
    let whose = rank.map_or("keeper".to_owned(), |rank| format!("rank-{rank}"));
    format!("{whose}-{host}-{}.log", std::process::id())
}

/// A keeper without threads appends its lines only here, so call it where waiting does no harm.
pub fn catch_up() {
    LOG.get().inspect(|log| log.deliver());
}

/// Gives the last lines a moment, and at most `limit`, to reach the file.
pub fn finish(limit: Duration) {
    let Some(log) = LOG.get() else { return };
    log.deliver();
    drop(log.rested.wait_timeout_while(log.state(), limit.min(PATIENCE), |state| state.is_appending));
}

/// For a signal handler: it takes no lock and allocates nothing.
pub fn append_last_words(line: &str) {
    let Some(log) = LOG.get() else { return };
    let _ = rustix::fs::mkdir(&*log.directory, Mode::from(0o777));
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::APPEND;
    if let Ok(file) = rustix::fs::open(&*log.file, flags, Mode::from(0o666)) {
        let _ = rustix::io::write(file, line.as_bytes());
    }
}

impl Log {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn deliver(&'static self) {
        {
            let mut state = self.state();
            if state.waiting.is_empty() || std::mem::replace(&mut state.is_appending, true) {
                return;
            }
        }
        if !self.may_use_thread {
            self.append_waiting();
        } else if std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| self.append_waiting()).is_err()
        {
            self.state().is_appending = false;
        }
    }

    /// Lines that the file refuses are tried again with the next ones.
    fn append_waiting(&self) {
        let mut state = self.state();
        while !state.waiting.is_empty() {
            let lines = state.waiting.clone();
            drop(state);
            let appended = self.append(&lines);
            state = self.state();
            if appended.is_err() {
                break;
            }
            state.waiting.drain(..lines.len());
        }
        state.is_appending = false;
        self.rested.notify_all();
    }

    /// A run directory that has been removed is left so.
    fn append(&self, lines: &[u8]) -> io::Result<()> {
        let _ = fs::create_dir(OsStr::from_bytes(self.directory.as_bytes()));
        File::options()
            .create(true)
            .append(true)
            .open(OsStr::from_bytes(self.file.as_bytes()))?
            .write_all(lines)
    }
}

impl Write for &'static Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut state = self.state();
        if state.waiting.len() < MOST_WAITING_BYTES {
            state.waiting.extend(line);
        }
        drop(state);
        if self.may_use_thread {
            self.deliver();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_logged_without_being_asked_for_and_mere_news_is_not() {
        let run = tempfile::tempdir().unwrap();
        start(run.path(), None, false);
        tracing::info!("all is well");
        assert!(std::thread::spawn(|| panic!("planted")).join().is_err());
        finish(Duration::MAX);
        let text = fs::read_to_string(run.path().join("logs").join(file_name())).unwrap();
        assert!(text.contains("ERROR") && text.contains("log.rs") && text.contains("planted"), "{text}");
        assert!(!text.contains("all is well"), "{text}");
    }
}
