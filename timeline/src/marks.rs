//! Remembers which events have all their partners in the selection, in a scratch file rather than memory.
//!
//! A viewer pairs what it is given in order, so half a message would spoil the arrows of all later ones.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};
use mprof_store::ranges::Ranges;

use crate::steps::TimedEvent;
use crate::traces::Traces;

const MARK_BYTES: usize = size_of::<u64>();
const PAGE_BYTES: usize = 4096;
const PAGE_MARKS: u64 = (PAGE_BYTES / MARK_BYTES) as u64;
/// In memory, over all threads.
const KEPT_PAGES: usize = 4096;
const NO_ROOM: &str =
    "cannot use a scratch file; make room beside the output, or choose another place with -o";

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// These ranks of every world.
    pub ranks: Option<Ranges>,
    /// Seconds since the first rank's wall time began. A call that reaches into the range is kept whole.
    pub from_s: Option<f64>,
    pub to_s: Option<f64>,
}

/// A mark is the number of the event's message, counted from 1; or 1 for a collective; or 0 for none.
pub struct Marks {
    selection: Selection,
    pub span: RangeInclusive<i64>,
    /// `None` for a thread outside the selection.
    threads: Vec<Option<Pages>>,
    /// For each thread.
    kept_pages: usize,
    scratch: Scratch,
    pub messages: u64,
}

#[derive(Default)]
struct Pages {
    /// Where each page that has marks lies in the file.
    offsets: Vec<Option<u64>>,
    /// The pages after those, which take nearly all writes. One without marks is empty.
    recent: VecDeque<Vec<u8>>,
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
    fn store_down_to(&mut self, kept: usize, scratch: &mut Scratch) {
        while self.recent.len() > kept {
            let page = self.recent.pop_front();
            self.offsets.push(page.filter(|page| !page.is_empty()).map(|page| scratch.append(&page)));
        }
    }

    fn set(&mut self, index: u64, mark: u64, kept: usize, scratch: &mut Scratch) {
        let (page, at) = page_and_byte(index);
        if let Some(offset) = self.offsets.get_mut(page) {
            let offset = *offset.get_or_insert_with(|| scratch.append(&[0; PAGE_BYTES]));
            return scratch.write(&mark.to_le_bytes(), offset + at as u64);
        }
        while page >= self.offsets.len() + self.recent.len() {
            self.recent.push_back(Vec::new());
            self.store_down_to(kept, scratch);
        }
        let bytes = &mut self.recent[page - self.offsets.len()];
        bytes.resize(PAGE_BYTES, 0);
        bytes[at..at + MARK_BYTES].copy_from_slice(&mark.to_le_bytes());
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
        Ok(Self { selection, span: 0..=0, threads: Vec::new(), kept_pages: 1, scratch, messages: 0 })
    }

    /// Forgets all marks, and places the selection by the clocks as they now stand.
    pub fn restart(&mut self, traces: &Traces) {
        let time = |seconds: f64| traces.start().saturating_add((seconds * 1e9) as i64);
        self.span = self.selection.from_s.map_or(i64::MIN, time)..=self.selection.to_s.map_or(i64::MAX, time);
        let is_wanted = |rank: u32| self.selection.ranks.as_ref().is_none_or(|ranks| ranks.contains(rank));
        let ranks = traces.threads.iter().map(|thread| traces.ranks[thread.rank].file.identity.rank);
        self.threads = ranks.map(|rank| is_wanted(rank).then(Pages::default)).collect();
        self.kept_pages = KEPT_PAGES.div_ceil(self.threads.len());
        (self.scratch.bytes, self.messages) = (0, 0);
    }

    pub fn has_thread(&self, thread: usize) -> bool {
        self.threads[thread].is_some()
    }

    fn has(&self, timed: &TimedEvent) -> bool {
        self.has_thread(timed.thread)
            && timed.end.time >= *self.span.start()
            && timed.start.time <= *self.span.end()
    }

    fn set(&mut self, timed: &TimedEvent, mark: u64) {
        if let Some(pages) = &mut self.threads[timed.thread] {
            pages.set(timed.index, mark, self.kept_pages, &mut self.scratch);
        }
    }

    pub fn message(&mut self, send: &TimedEvent, receive: &TimedEvent, posted: Option<&TimedEvent>) {
        if self.has(send) && self.has(receive) {
            self.messages += 1;
            let posted = posted.filter(|posted| posted.thread == receive.thread && self.has(posted));
            posted.into_iter().chain([send, receive]).for_each(|timed| self.set(timed, self.messages));
        }
    }

    /// Members on ranks outside the selection do not matter: their communicator shrinks with it.
    pub fn collective<'a>(&mut self, members: impl Iterator<Item = &'a TimedEvent> + Clone) {
        if members.clone().all(|timed| self.has(timed) || !self.has_thread(timed.thread)) {
            members.for_each(|timed| self.set(timed, 1));
        }
    }

    /// Comes between the last mark and the first [`Self::reader`].
    pub fn finish(&mut self) -> Result<()> {
        self.threads.iter_mut().flatten().for_each(|pages| pages.store_down_to(0, &mut self.scratch));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_come_back_whatever_the_order_of_their_setting() {
        let mut marks = Marks::new(Selection::default(), &std::env::temp_dir()).unwrap();
        (marks.threads, marks.kept_pages) = (vec![Some(Pages::default())], 2);
        let is_marked = |index: u64| index.is_multiple_of(3) && index / PAGE_MARKS != 4;
        for index in (0..5003).map(|turn| turn * 1237 % 5003).filter(|&index| is_marked(index)) {
            marks.set(
                &TimedEvent { thread: 0, index, start: Default::default(), end: Default::default() },
                index + 1,
            );
        }
        marks.finish().unwrap();
        let mut mark = marks.reader(0);
        for index in 0..9000 {
            assert_eq!(mark(index).unwrap(), if index < 5003 && is_marked(index) { index + 1 } else { 0 });
        }
    }
}
