//! Keeps what a later pass needs, packed: in memory for a small run, else in a nameless temporary file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MEMORY_BYTES: u64 = if cfg!(test) { 4096 } else { 192 << 20 };

pub struct Spill {
    /// For the file, in order of preference.
    directories: Vec<PathBuf>,
    file: OnceLock<std::io::Result<File>>,
    offered_bytes: AtomicU64,
    file_bytes: AtomicU64,
}

pub enum Packed {
    InMemory(Box<[u8]>),
    InFile { offset: u64, length: usize },
}

impl Spill {
    /// `TMPDIR` comes first only if the user has set it, since `/tmp` is often small, or is memory.
    pub fn new(run_directory: Option<&PathBuf>) -> Self {
        let chosen = std::env::var_os("TMPDIR").map(PathBuf::from);
        Self {
            directories: chosen.into_iter().chain(run_directory.cloned()).chain(["/tmp".into()]).collect(),
            file: OnceLock::new(),
            offered_bytes: AtomicU64::new(0),
            file_bytes: AtomicU64::new(0),
        }
    }

    /// `buffer` only saves allocations.
    pub fn put(&self, value: &impl Serialize, buffer: &mut Vec<u8>) -> Result<Packed> {
        buffer.clear();
        *buffer = postcard::to_extend(value, std::mem::take(buffer))?;
        let length = buffer.len();
        if self.offered_bytes.fetch_add(length as u64, Relaxed) < MEMORY_BYTES {
            return Ok(Packed::InMemory(buffer.as_slice().into()));
        }
        let offset = self.file_bytes.fetch_add(length as u64, Relaxed);
        self.file()?.write_all_at(buffer, offset).map_err(|error| failure(&error))?;
        Ok(Packed::InFile { offset, length })
    }

    pub fn get<T: DeserializeOwned>(&self, packed: &Packed, buffer: &mut Vec<u8>) -> Result<T> {
        let bytes = match *packed {
            Packed::InMemory(ref bytes) => bytes,
            Packed::InFile { offset, length } => {
                buffer.resize(length, 0);
                self.file()?.read_exact_at(buffer, offset).map_err(|error| failure(&error))?;
                buffer.as_slice()
            }
        };
        Ok(postcard::from_bytes(bytes)?)
    }

    fn file(&self) -> Result<&File> {
        let create = || {
            let attempts = self.directories.iter().map(tempfile::tempfile_in);
            attempts.reduce(Result::or).unwrap_or_else(tempfile::tempfile)
        };
        self.file.get_or_init(create).as_ref().map_err(failure)
    }
}

fn failure(error: &std::io::Error) -> anyhow::Error {
    anyhow!("cannot use the merge's temporary file: {error}; set TMPDIR to a directory with more room")
}
