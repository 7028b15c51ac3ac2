//! Gathers frames in memory and appends them to a trace file.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use serde::Serialize;

use super::{Definitions, Encoder, Identity, Progress, SIGNATURE, Skipped, VERSION, checksum, frame};
use crate::{Problem, Result};

#[derive(Debug)]
pub struct Writer {
    path: PathBuf,
    file: Option<File>,
    written_bytes: u64,
    pending: Vec<u8>,
}

impl Writer {
    /// Touches nothing on disk before [`Self::flush`].
    pub fn new(path: PathBuf, identity: &Identity) -> Self {
        let pending = [&SIGNATURE[..], &VERSION.to_le_bytes()].concat();
        let mut writer = Self { path, file: None, written_bytes: 0, pending };
        writer.json(frame::IDENTITY, identity);
        writer
    }

    pub fn definitions(&mut self, definitions: &Definitions) {
        self.json(frame::DEFINITIONS, definitions);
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

    /// The size of the file after the next flush.
    pub fn total_bytes(&self) -> u64 {
        self.written_bytes + self.pending.len() as u64
    }

    /// After a failure the frames stay pending, and the next flush tries them again.
    pub fn flush(&mut self) -> Result<()> {
        self.append().map_err(|error| Problem::Unwritable(error).at(&self.path))
    }

    fn append(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            unopened => {
                self.path.parent().map(fs::create_dir_all).transpose()?;
                unopened.insert(File::create(&self.path)?)
            }
        };
        if let Err(error) = file.write_all_at(&self.pending, self.written_bytes) {
            // On a full disk, this leaves the room to the rank file.
            file.set_len(self.written_bytes).ok();
            return Err(error);
        }
        // NFS shows other nodes only what was written before a descriptor was closed.
        drop(file.try_clone());
        self.written_bytes = self.total_bytes();
        self.pending.clear();
        Ok(())
    }
}
