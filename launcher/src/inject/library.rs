//! The embedded shim, and the ways to give it a path that the dynamic loader can open.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

use super::{library_directories, owner};

pub const FILE_NAME: &str = "libmprof_shim.so";
pub static CONTENT: &[u8] = include_bytes!(env!("EMBEDDED_SHIM"));

/// Where `mprof exec` keeps the library within a run directory, until the merge.
const EXEC_DIRECTORY: &str = ".mprof-library";
/// How long a rank waits for the one that writes it there.
const PATIENCE: Duration = Duration::from_secs(2);

/// A copy installed beside the binary or in `../lib/mprof`, if it is this very build.
pub fn installed() -> Option<PathBuf> {
    let binary = std::env::current_exe().ok()?;
    let copies = [".", "../lib/mprof"].map(|directory| binary.with_file_name(directory).join(FILE_NAME));
    copies.iter().filter_map(|path| path.canonicalize().ok()).find(|path| is_usable(path))
}

fn is_usable(path: &Path) -> bool {
    library_directories::is_fit(path) && fs::read(path).is_ok_and(|content| content == CONTENT)
}

/// The file appears whole or not at all: a truncated library would crash the ranks.
pub fn write_into(directory: &Path) -> io::Result<PathBuf> {
    let path = directory.join(FILE_NAME);
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(CONTENT)?;
    file.as_file().set_permissions(fs::Permissions::from_mode(0o500))?;
    // NFS reports a full disk only now.
    file.as_file().sync_all()?;
    file.persist_noclobber(&path)?;
    Ok(path)
}

/// For a process that becomes the rank, and so cannot tidy up after it.
pub fn for_exec(run_directory: &Path) -> Result<PathBuf> {
    let in_run_directory = || {
        let parent = run_directory.canonicalize().ok().filter(|path| library_directories::is_fit(path))?;
        let directory = parent.join(EXEC_DIRECTORY);
        let path = directory.join(FILE_NAME);
        // Only one rank can make the directory, on any file system.
        if DirBuilder::new().mode(0o700).create(&directory).is_ok() {
            let _ = owner::note_in(&directory).and_then(|_| write_into(&directory));
        } else if library_directories::is_fit(&directory) {
            let deadline = Instant::now() + PATIENCE;
            while !path.exists() && !owner::is_of_another_job(&directory) && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(20));
            }
        }
        // Another job's library goes as soon as that job is over.
        (!owner::is_of_another_job(&directory) && is_usable(&path)).then_some(path)
    };
    installed().or_else(in_run_directory).map_or_else(in_memory, Ok)
}

/// Ranks that were killed with their keepers never say that they have ended, but Slurm may.
pub fn remove_after_exec(run_directory: &Path, ranks_have_ended: bool) {
    let directory = run_directory.join(EXEC_DIRECTORY);
    if ranks_have_ended || owner::job_has_ended(&directory) {
        let _ = owner::remove_with(&directory);
    }
}

/// The last resort: a sealed file in memory, whose path holds on this node while this process keeps it open.
pub fn in_memory() -> Result<PathBuf> {
    let create = || -> io::Result<PathBuf> {
        let mut file = File::from(memfd_create(FILE_NAME, MemfdFlags::ALLOW_SEALING)?);
        file.write_all(CONTENT)?;
        fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        // Scripts redirect the low numbers.
        let high = rustix::io::fcntl_dupfd_cloexec(&file, 200).unwrap_or_else(|_| file.into());
        rustix::io::fcntl_setfd(&high, rustix::io::FdFlags::empty())?;
        let path = PathBuf::from(format!("/proc/{}/fd/{}", std::process::id(), high.into_raw_fd()));
        path.metadata().map(|_| path)
    };
    create().context("cannot store the library to preload (raise `ulimit -f`, or install mprof's tarball)")
}
