//! Keeps what a later pass needs, packed: in memory for a small run, else in a nameless temporary file.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
use bitcode::{Buffer, DecodeOwned, Encode};

const MEMORY_BYTES: u64 = if cfg!(test) { 4096 } else { 160 << 20 };
/// Values are stored so many bytes at a time. One by one, each would cost a system call.
const CHUNK_BYTES: usize = if cfg!(test) { 1024 } else { 512 << 10 };

pub struct Spill {
    /// For the file, in order of preference.
    directories: Vec<PathBuf>,
    file: OnceLock<std::io::Result<File>>,
    offered_bytes: AtomicU64,
    file_bytes: AtomicU64,
}

/// Where one value lies.
pub struct Packed {
    chunk: Arc<Chunk>,
    bytes: Range<usize>,
}

enum Chunk {
    InMemory(Box<[u8]>),
    InFile { offset: u64 },
}

/// Packs one thread's values, each under a key.
pub struct Packer<'a, K> {
    spill: &'a Spill,
    encoder: Buffer,
    chunk: Vec<u8>,
    in_chunk: Vec<(K, Range<usize>)>,
    stored: Vec<(K, Packed)>,
}

pub struct Unpacker<'a> {
    spill: &'a Spill,
    decoder: Buffer,
    read: Vec<u8>,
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

    pub fn packer<K>(&self) -> Packer<'_, K> {
        Packer {
            spill: self,
            encoder: Buffer::new(),
            chunk: Vec::new(),
            in_chunk: Vec::new(),
            stored: Vec::new(),
        }
    }

    pub fn unpacker(&self) -> Unpacker<'_> {
        Unpacker { spill: self, decoder: Buffer::new(), read: Vec::new() }
    }

    /// Leaves `bytes` empty.
    fn store(&self, bytes: &mut Vec<u8>) -> Result<Chunk> {
        let length = bytes.len() as u64;
        if self.offered_bytes.fetch_add(length, Relaxed) < MEMORY_BYTES {
            return Ok(Chunk::InMemory(std::mem::take(bytes).into()));
        }
        let offset = self.file_bytes.fetch_add(length, Relaxed);
        self.file()?.write_all_at(bytes, offset).map_err(failure)?;
        bytes.clear();
        Ok(Chunk::InFile { offset })
    }

    fn file(&self) -> Result<&File> {
        let create = || {
            tracing::info!(directories = ?self.directories, "the merge needs a temporary file, in one of these");
            let mut attempts = self.directories.iter().map(tempfile::tempfile_in);
            attempts.find(Result::is_ok).unwrap_or_else(tempfile::tempfile)
        };
        self.file.get_or_init(create).as_ref().map_err(failure)
    }
}

impl<K> Packer<'_, K> {
    pub fn push(&mut self, key: K, value: &impl Encode) -> Result<()> {
        let start = self.chunk.len();
        if start == 0 {
            self.chunk.reserve(2 * CHUNK_BYTES);
        }
        self.chunk.extend_from_slice(self.encoder.encode(value));
        self.in_chunk.push((key, start..self.chunk.len()));
        if self.chunk.len() >= CHUNK_BYTES { self.store_chunk() } else { Ok(()) }
    }

    /// In the order in which they were pushed.
    pub fn finish(mut self) -> Result<Vec<(K, Packed)>> {
        self.store_chunk()?;
        Ok(self.stored)
    }

    fn store_chunk(&mut self) -> Result<()> {
        let chunk = Arc::new(self.spill.store(&mut self.chunk)?);
        let locate = |(key, bytes)| (key, Packed { chunk: Arc::clone(&chunk), bytes });
        self.stored.extend(self.in_chunk.drain(..).map(locate));
        Ok(())
    }
}

impl Unpacker<'_> {
    pub fn get<T: DecodeOwned>(&mut self, packed: &Packed) -> Result<T> {
        let bytes = match *packed.chunk {
            Chunk::InMemory(ref chunk) => &chunk[packed.bytes.clone()],
            Chunk::InFile { offset } => {
                self.read.resize(packed.bytes.len(), 0);
                let file = self.spill.file()?;
                file.read_exact_at(&mut self.read, offset + packed.bytes.start as u64).map_err(failure)?;
                &self.read
            }
        };
        self.decoder.decode(bytes).map_err(failure)
    }
}

fn failure(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("cannot use the merge's temporary file: {error}; set TMPDIR to a directory with more room")
}
