//! Gathers frames in memory, and appends them to a trace file. The two may run in different threads.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::Serialize;

use super::{Definitions, Encoder, Identity, Progress, SIGNATURE, Skipped, VERSION, checksum, frame};
use crate::{Problem, Result, replace};

/// All at once might make a frame larger than a reader accepts.
const CALLERS_IN_A_FRAME: usize = 4096;

#[derive(Debug)]
pub struct Frames {
    taken_bytes: u64,
    pending: Vec<u8>,
}

impl Frames {
    pub fn new(identity: &Identity) -> Self {
        let mut frames = Self { taken_bytes: 0, pending: [&SIGNATURE[..], &VERSION.to_le_bytes()].concat() };
        frames.json(frame::IDENTITY, identity);
        frames
    }

    pub fn definitions(&mut self, mut definitions: Definitions) {
        for callers in std::mem::take(&mut definitions.callers).chunks(CALLERS_IN_A_FRAME) {
            self.json(frame::DEFINITIONS, &Definitions { callers: callers.into(), ..Definitions::default() });
        }
        self.json(frame::DEFINITIONS, &definitions);
    }

    pub fn skipped(&mut self, skipped: &[Skipped]) {
        self.json(frame::SKIPPED, skipped);
    }

    pub fn progress(&mut self, progress: &Progress) {
        self.json(frame::PROGRESS, progress);
    }

    /// Takes the encoder's block, if it holds any event.
    pub fn events(&mut self, thread: u32, encoder: &mut Encoder) {
        if !encoder.bytes().is_empty() {
            self.frame(frame::EVENTS, &[&thread.to_le_bytes(), encoder.bytes()].concat());
            encoder.clear();
        }
    }

    fn json(&mut self, kind: u32, value: &(impl Serialize + ?Sized)) {
        self.frame(kind, &serde_json::to_vec(value).expect("frames hold only plain values"));
    }

    fn frame(&mut self, kind: u32, payload: &[u8]) {
        self.pending.extend(kind.to_le_bytes());
        self.pending.extend((payload.len() as u32).to_le_bytes());
        self.pending.extend(checksum(kind, payload).to_le_bytes());
        self.pending.extend_from_slice(payload);
    }

    pub fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    pub fn total_bytes(&self) -> u64 {
        self.taken_bytes + self.pending.len() as u64
    }

    /// The next bytes of the file.
    pub fn take(&mut self) -> Vec<u8> {
        self.taken_bytes = self.total_bytes();
        std::mem::take(&mut self.pending)
    }
}

#[derive(Debug, Default)]
pub struct Appender {
    file: Option<File>,
    bytes: u64,
    pending: Vec<u8>,
    has_given_way: bool,
    /// The length at which the file first was whole.
    first_bytes: u64,
}

/// So little is no help to a rank file, and a trace without its first part is no trace.
const LITTLE_ROOM_BYTES: u64 = 64 << 10;

impl Appender {
    /// Bytes that cannot be written are kept, and tried again with the next ones.
    pub fn append(&mut self, path: &Path, mut bytes: Vec<u8>) -> Result<()> {
        if self.has_given_way {
            return Ok(());
        }
        self.pending.append(&mut bytes);
        self.write(path).map_err(|error| Problem::Unwritable(error).at(path))
    }

    /// Keeps bytes for the next [`Self::append`].
    pub fn postpone(&mut self, mut bytes: Vec<u8>) {
        self.pending.append(&mut bytes);
    }

    /// Gives up the file's last bytes and all further ones, so that a full disk has room for the rank file.
    pub fn give_way(&mut self, bytes: u64) {
        if let Some(file) = &self.file {
            let kept = if self.first_bytes <= LITTLE_ROOM_BYTES { self.first_bytes } else { 0 };
            self.bytes = self.bytes.saturating_sub(bytes).max(kept);
            (self.has_given_way, self.pending) = (true, Vec::new());
            file.set_len(self.bytes).ok();
        }
    }

    fn write(&mut self, path: &Path) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            unopened => {
                path.parent().map(fs::create_dir_all).transpose()?;
                unopened.insert(File::create(path)?)
            }
        };
        // A network file system shows other nodes only what was written before some close.
        if let Err(error) = file.write_all_at(&self.pending, self.bytes).and_then(|()| replace::flush(&*file))
        {
            file.set_len(self.bytes).ok();
            return Err(error);
        }
        self.bytes += std::mem::take(&mut self.pending).len() as u64;
        if self.first_bytes == 0 {
            self.first_bytes = self.bytes;
        }
        Ok(())
    }
}
