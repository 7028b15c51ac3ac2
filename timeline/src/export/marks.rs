//! Remembers which events have all their partners in the selection, in a scratch file rather than memory.
//!
//! A viewer pairs what it is given in order, so half a message would spoil the arrows of all later ones.

use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::Selection;
use crate::matching::Place;
use crate::traces::Traces;

const MARK_BYTES: usize = size_of::<u64>();
const PAGE_BYTES: usize = 4096;
const PAGE_MARKS: u64 = (PAGE_BYTES / MARK_BYTES) as u64;
const NO_ROOM: &str =
    "cannot use a scratch file; make room beside the output, or choose another place with -o";

/// A mark is the number of the event's message, counted from 1; or 1 for a collective; or 0 for none.
pub struct Marks {
    selection: Selection,
    pub span: RangeInclusive<i64>,
    /// `None` for a thread outside the selection.
    threads: Vec<Option<Pages>>,
    scratch: Scratch,
    pub messages: u64,
}

#[derive(Default)]
struct Pages {
    /// Where each page that has marks lies in the file.
    offsets: Vec<Option<u64>>,
    /// The last page, which takes nearly all writes.
    last: Vec<u8>,
}

struct Scratch {
    file: File,
    bytes: u64,
    failure: Option<io::Error>,
}

impl Scratch {
    fn write(&mut self, bytes: &[u8], offset: u64) {
        if self.failure.is_none() {
            self.failure = self.file.write_all_at(bytes, offset).err();
        }
    }

    fn append(&mut self, page: &[u8]) -> u64 {
        self.write(page, self.bytes);
        self.bytes += PAGE_BYTES as u64;
        self.bytes - PAGE_BYTES as u64
    }
}

impl Pages {
    fn store_last(&mut self, scratch: &mut Scratch) {
        if let Some(offset) = self.offsets.last_mut() {
            *offset = Some(scratch.append(&self.last));
        }
    }

    fn set(&mut self, index: u64, mark: u64, scratch: &mut Scratch) {
        let (page, at) = page_and_byte(index);
        if page >= self.offsets.len() {
            self.store_last(scratch);
            self.offsets.resize(page + 1, None);
            self.last = vec![0; PAGE_BYTES];
        }
        if page + 1 == self.offsets.len() {
            self.last[at..at + MARK_BYTES].copy_from_slice(&mark.to_le_bytes());
        } else {
            let offset = *self.offsets[page].get_or_insert_with(|| scratch.append(&[0; PAGE_BYTES]));
            scratch.write(&mark.to_le_bytes(), offset + at as u64);
        }
    }
}

fn page_and_byte(index: u64) -> (usize, usize) {
    ((index / PAGE_MARKS) as usize, (index % PAGE_MARKS) as usize * MARK_BYTES)
}

impl Marks {
    /// The temporary directory is the second choice, since on clusters it is often small, or memory.
    pub fn new(selection: Selection, beside: &Path) -> Result<Self> {
        let is_device = beside.starts_with("/dev");
        let nearby = if is_device { None } else { tempfile::tempfile_in(beside).ok() };
        let file = nearby.map_or_else(tempfile::tempfile, Ok).context(NO_ROOM)?;
        let scratch = Scratch { file, bytes: 0, failure: None };
        Ok(Self { selection, span: 0..=0, threads: Vec::new(), scratch, messages: 0 })
    }

    /// Forgets all marks, and places the selection by the clocks as they now stand.
    pub fn restart(&mut self, traces: &Traces) {
        let time = |seconds: f64| traces.start().saturating_add((seconds * 1e9) as i64);
        self.span = self.selection.from_s.map_or(i64::MIN, time)..=self.selection.to_s.map_or(i64::MAX, time);
        let is_wanted = |rank: u32| self.selection.ranks.as_ref().is_none_or(|ranks| ranks.contains(rank));
        let ranks = traces.threads.iter().map(|thread| traces.ranks[thread.rank].file.identity.rank);
        self.threads = ranks.map(|rank| is_wanted(rank).then(Pages::default)).collect();
        (self.scratch.bytes, self.messages) = (0, 0);
    }

    pub fn has_thread(&self, thread: usize) -> bool {
        self.threads[thread].is_some()
    }

    fn has(&self, place: &Place) -> bool {
        self.has_thread(place.thread)
            && place.end.time >= *self.span.start()
            && place.start.time <= *self.span.end()
    }

    fn set(&mut self, place: &Place, mark: u64) {
        if let Some(pages) = &mut self.threads[place.thread] {
            pages.set(place.index, mark, &mut self.scratch);
        }
    }

    pub fn message(&mut self, send: &Place, receive: &Place, posted: Option<&Place>) {
        if self.has(send) && self.has(receive) {
            self.messages += 1;
            let posted = posted.filter(|posted| posted.thread == receive.thread && self.has(posted));
            posted.into_iter().chain([send, receive]).for_each(|place| self.set(place, self.messages));
        }
    }

    /// Members on ranks outside the selection do not matter: their communicator shrinks with it.
    pub fn collective<'a>(&mut self, members: impl Iterator<Item = &'a Place> + Clone) {
        if members.clone().all(|place| self.has(place) || !self.has_thread(place.thread)) {
            members.for_each(|place| self.set(place, 1));
        }
    }

    /// Comes between the last mark and the first [`Self::reader`].
    pub fn finish(&mut self) -> Result<()> {
        self.threads.iter_mut().flatten().for_each(|pages| pages.store_last(&mut self.scratch));
        self.scratch.failure.take().map_or(Ok(()), Err).context(NO_ROOM)
    }

    /// Gives the mark of a thread's event by its index.
    pub fn reader(&self, thread: usize) -> impl FnMut(u64) -> Result<u64> {
        let offsets = self.threads[thread].as_ref().map_or(&[][..], |pages| &pages.offsets);
        let (mut loaded, mut bytes) = (None, [0; PAGE_BYTES]);
        move |index| {
            let (page, at) = page_and_byte(index);
            let Some(&Some(offset)) = offsets.get(page) else { return Ok(0) };
            if loaded.replace(page) != Some(page) {
                self.scratch.file.read_exact_at(&mut bytes, offset).context(NO_ROOM)?;
            }
            Ok(u64::from_le_bytes(bytes[at..at + MARK_BYTES].try_into()?))
        }
    }
}
