//! `--log`: what the launcher and the merger do, on standard error.

use std::io::{self, Write};

use tracing::level_filters::LevelFilter;

use crate::arguments::LogLevel;
use crate::messages;

pub fn start(level: Option<LogLevel>) {
    let Some(Ok(level)) = level.map(|level| level.name().parse::<LevelFilter>()) else { return };
    let log =
        tracing_subscriber::fmt().with_max_level(level).with_writer(|| Printable).log_internal_errors(false);
    let _ = log.try_init();
    let (version, host) = (env!("CARGO_PKG_VERSION"), rustix::system::uname());
    tracing::info!(version, host = ?host.nodename(), pid = std::process::id(), "mprof starts");
}

/// Standard error, which no path or command in an event can steer.
struct Printable;

impl Write for Printable {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(messages::printable(String::from_utf8_lossy(bytes)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
