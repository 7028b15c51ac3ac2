//! Decides which events the window and the size limit let through, compresses those, and counts the rest.

use mprof_store::trace::{Encoder, Event, Frames, Identity, Progress, Skipped, kind};
use rustc_hash::FxHashMap;

/// A reader holds one block of each thread.
const BLOCK_BYTES: usize = 16 << 10;
const MOST_SKIPPED_ENVELOPES: usize = 1 << 17;

/// One thread's events.
#[derive(Default)]
pub struct Stream {
    pub number: u32,
    encoder: Encoder,
    pub last_end: u64,
    /// Of the ring's dropped events: all that were noticed, and those that no gap shows yet.
    pub overflowed: u64,
    pub open_gap: u64,
    /// The regions that began before the window and have not ended.
    early_regions: Vec<Event>,
}

/// What all threads share.
pub struct Store {
    pub frames: Frames,
    /// In ticks.
    pub from: u64,
    pub to: u64,
    limit_bytes: u64,
    /// In the threads' encoders.
    buffered_bytes: usize,
    /// The start of the first event that did not fit.
    pub full_at: Option<u64>,
    pub progress: Progress,
    skipped: FxHashMap<(u8, u32, i32, i32), u64>,
    pub is_function_used: Vec<bool>,
}

impl Stream {
    pub fn new(number: u32) -> Self {
        Self { number, ..Self::default() }
    }
}

impl Store {
    pub fn new(identity: &Identity, from: u64, to: u64, limit_bytes: u64) -> Self {
        Self {
            frames: Frames::new(identity),
            from,
            to,
            limit_bytes,
            buffered_bytes: 0,
            full_at: None,
            progress: Progress::default(),
            skipped: FxHashMap::default(),
            is_function_used: Vec::new(),
        }
    }

    #[inline]
    pub fn take(&mut self, stream: &mut Stream, event: &Event) {
        if stream.open_gap > 0 {
            self.close_gap(stream, event.start);
        }
        stream.last_end = event.end;
        if event.end < self.from {
            self.skip(stream, event);
        } else if event.start > self.to {
            self.progress.outside_window += 1;
        } else {
            self.keep(stream, event);
        }
    }

    #[inline]
    fn keep(&mut self, stream: &mut Stream, event: &Event) {
        if self.full_at.is_some()
            || self.frames.total_bytes() + self.buffered_bytes as u64 >= self.limit_bytes
        {
            self.full_at = Some(self.full_at.map_or(event.start, |first| first.min(event.start)));
            self.progress.over_limit += u64::from(event.kind != kind::GAP);
            return;
        }
        let before = stream.encoder.bytes().len();
        if !stream.early_regions.is_empty() {
            self.resume_regions(stream, event.start);
        }
        stream.encoder.push(event);
        self.buffered_bytes += stream.encoder.bytes().len() - before;
        self.use_function(event.function);
        if stream.encoder.bytes().len() >= BLOCK_BYTES {
            self.end_block(stream);
        }
    }

    #[cold]
    fn resume_regions(&self, stream: &mut Stream, next_start: u64) {
        let start = self.from.min(next_start);
        for region in stream.early_regions.drain(..) {
            stream.encoder.push(&Event { start, end: start, ..region });
        }
    }

    #[inline]
    pub fn use_function(&mut self, function: u16) {
        let function = usize::from(function);
        if function >= self.is_function_used.len() {
            self.is_function_used.resize(function + 1, false);
        }
        self.is_function_used[function] = true;
    }

    pub fn end_block(&mut self, stream: &mut Stream) {
        self.buffered_bytes -= stream.encoder.bytes().len();
        self.frames.events(stream.number, &mut stream.encoder);
    }

    #[cold]
    pub fn close_gap(&mut self, stream: &mut Stream, end: u64) {
        let (lost, start) = (std::mem::take(&mut stream.open_gap), stream.last_end);
        if lost == 0 {
            return;
        }
        self.progress.overflowed += lost;
        self.progress.lost_count |= start < self.from;
        if end >= self.from && start <= self.to {
            let count = u32::try_from(lost).unwrap_or(u32::MAX);
            self.keep(stream, &Event { start, end, count, kind: kind::GAP, ..Event::default() });
        }
    }

    /// Before the window, only what later events are understood by is kept.
    fn skip(&mut self, stream: &mut Stream, event: &Event) {
        self.progress.outside_window += 1;
        let key = match event.kind {
            kind::SEND => (kind::SEND, event.resource, event.peer, event.tag),
            kind::RECEIVE | kind::RECEIVE_DONE => (kind::RECEIVE, event.resource, event.peer, event.tag),
            kind::COLLECTIVE => (kind::COLLECTIVE, event.resource, 0, 0),
            kind::REGION_BEGIN | kind::PARALLEL_BEGIN => return stream.early_regions.push(*event),
            kind::REGION_END | kind::PARALLEL_END => {
                let begins =
                    if event.kind == kind::REGION_END { kind::REGION_BEGIN } else { kind::PARALLEL_BEGIN };
                let depth = stream
                    .early_regions
                    .iter()
                    .rposition(|begin| (begin.kind, begin.path) == (begins, event.path));
                return stream.early_regions.truncate(depth.unwrap_or(usize::MAX));
            }
            _ => return,
        };
        if self.skipped.len() < MOST_SKIPPED_ENVELOPES {
            *self.skipped.entry(key).or_default() += 1;
        } else {
            self.progress.lost_count = true;
        }
    }

    pub fn write_skipped(&mut self) {
        let row = |((kind, channel, peer, tag), count)| Skipped { kind, channel, peer, tag, count };
        let rows: Vec<_> = std::mem::take(&mut self.skipped).into_iter().map(row).collect();
        if !rows.is_empty() && !self.progress.lost_count {
            self.frames.skipped(&rows);
        }
    }
}
