//! Waits for this node's keepers, which write their last file a moment after their ranks have died.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use mprof_record::handover::KEEPER_COMMAND;

/// Waits, until the deadline, for the keepers whose environment has all these variables. They are detached, so
/// only `/proc` knows them.
pub fn wait_for(variables: &[(&str, &OsStr)], deadline: Instant) {
    let entry = |(name, value): &(&str, &OsStr)| [name.as_bytes(), b"=", value.as_bytes()].concat();
    let entries: Vec<_> = variables.iter().map(entry).collect();
    let mut keepers: Vec<PathBuf> =
        processes().filter(|path| is_keeper(path) && has(path, &entries)).collect();
    while !keepers.is_empty() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(2));
        keepers.retain(|process| is_keeper(process));
    }
}

/// Whether a process of this node has `path` in its arguments or its environment, as a job's processes have the stage.
pub fn any_process_names(path: &Path) -> bool {
    let holds_path = |file: PathBuf| {
        fs::read(file)
            .is_ok_and(|content| memchr::memmem::find(&content, path.as_os_str().as_bytes()).is_some())
    };
    processes().any(|process| holds_path(process.join("cmdline")) || holds_path(process.join("environ")))
}

fn processes() -> impl Iterator<Item = PathBuf> {
    fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path())
}

/// A process that has ended has no command line, even before it is reaped.
fn is_keeper(process: &Path) -> bool {
    let command = fs::read(process.join("cmdline")).unwrap_or_default();
    command.split(|&byte| byte == 0).nth(1) == Some(KEEPER_COMMAND.as_bytes())
}

fn has(process: &Path, entries: &[Vec<u8>]) -> bool {
    let environment = fs::read(process.join("environ")).unwrap_or_default();
    entries.iter().all(|wanted| environment.split(|&byte| byte == 0).any(|entry| entry == wanted))
}
