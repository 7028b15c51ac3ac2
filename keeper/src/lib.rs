//! Watches one rank from outside and writes its file.

mod account;
mod convert;
mod counters;
mod faults;
mod identity;
mod log;
mod procfs;
mod sampling;
mod schedule;
mod settings;
mod system;
mod trace;
mod watch;
mod writer;

use std::process::ExitCode;
use std::time::Duration;

pub use counters::{Rights, check_counter_names, counter_rights};
pub use schedule::{END_TIME_VARIABLE, longest_silence};
pub use settings::{Sample, Settings, TraceSettings, Window};

/// The hidden `mprof keeper` command. Call it before any thread starts or any file is opened.
pub fn keep() -> ExitCode {
    let (code, patience) = match std::panic::catch_unwind(|| watch::Keeper::start().map(watch::Keeper::run)) {
        Ok(Ok(patience_left)) => (0, patience_left),
        Ok(Err(error)) => {
            tracing::error!("the keeper cannot start: {error:#}");
            eprintln!("mprof: only a profiled rank can start a keeper ({error}); see `mprof --help`");
            (2, Duration::MAX)
        }
        Err(_logged_panic) => {
            faults::release_rank();
            (101, Duration::MAX)
        }
    };
    log::finish(patience);
    ExitCode::from(code)
}
