//! Empties the threads' rings of events into the frames of the rank's trace, within its limit and window.

use std::collections::BTreeMap;
use std::time::Duration;

use mprof_record::clock::Clock;
use mprof_record::functions::{Class, FUNCTIONS};
use mprof_record::trace::Ring;
use mprof_record::{Block, Record, Thread};
use mprof_store::rank::{self, RankFile};
use mprof_store::terms::State;
use mprof_store::trace::{
    ClockReading, Definitions, Encoder, Event, Frames, Identity, Progress, Skipped, Unfinished, kind,
};
use rustc_hash::FxHashMap;

use crate::settings::TraceSettings;
use crate::system;

/// At ten million events a second, a ring lasts several of these.
pub const DRAIN_INTERVAL: Duration = Duration::from_millis(2);
/// A reader holds one block of each thread.
const BLOCK_BYTES: usize = 16 << 10;
/// With this much in memory, it is time for a snapshot.
const PENDING_BYTES: usize = 8 << 20;
const MOST_SKIPPED_ENVELOPES: usize = 1 << 17;

pub struct Tracer {
    record: Record,
    lanes: BTreeMap<u32, Lane>,
    store: Store,
    /// What the trace has defined so far.
    defined: Defined,
}

/// One thread's events.
struct Lane {
    thread: &'static Thread,
    ring: Ring,
    stream: Stream,
}

#[derive(Default)]
struct Stream {
    number: u32,
    encoder: Encoder,
    last_end: u64,
    /// Of the ring's dropped events: all that were noticed, and those that no gap shows yet.
    overflowed: u64,
    open_gap: u64,
    /// The regions that began before the window and have not ended.
    early_regions: Vec<Event>,
}

/// What all threads share.
struct Store {
    frames: Frames,
    /// In ticks.
    from: u64,
    to: u64,
    limit_bytes: u64,
    /// In the threads' encoders.
    buffered_bytes: usize,
    /// The start of the first event that did not fit.
    full_at: Option<u64>,
    progress: Progress,
    skipped: FxHashMap<(u8, u32, i32, i32), u64>,
    is_function_used: Vec<bool>,
}

#[derive(Default)]
struct Defined {
    functions: Vec<bool>,
    objects: usize,
    sites: usize,
    regions: usize,
    channels: Vec<rank::Channel>,
}

impl Tracer {
    /// Call it once MPI has started. `file` says who the rank is.
    pub fn start(record: Record, settings: TraceSettings, file: &RankFile) -> Self {
        let header = record.header();
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let identity = Identity {
            run_id: file.process.run_id.clone(),
            world: file.process.world.clone(),
            rank: file.rank,
            world_size: file.world_size,
            host: file.process.host.clone(),
            clock: format!("{:?} {}", header.clock(), boot.trim()),
            first_reading: read(header.clock()),
        };
        let tick_ns = header.clock().reading().nanoseconds_per_tick_since(header.origin());
        let ticks = |seconds: f64| header.wall_start.get().saturating_add((seconds * 1e9 / tick_ns) as u64);
        let window = settings.window.unwrap_or_default();
        let store = Store {
            frames: Frames::new(&identity),
            from: if window.from_s > 0.0 { ticks(window.from_s) } else { 0 },
            to: window.to_s.map_or(u64::MAX, ticks),
            limit_bytes: settings.limit_bytes,
            buffered_bytes: 0,
            full_at: None,
            progress: Progress::default(),
            skipped: FxHashMap::default(),
            is_function_used: vec![false; FUNCTIONS.len()],
        };
        let defined = Defined { functions: vec![false; FUNCTIONS.len()], ..Defined::default() };
        Self { record, lanes: BTreeMap::new(), store, defined }
    }

    pub fn drain(&mut self) {
        self.find_threads();
        for Lane { ring, stream, .. } in self.lanes.values_mut() {
            // A full ring drops what comes after all that it holds, so a gap follows what is drained.
            ring.drain(|event| self.store.take(stream, &event));
            stream.open_gap += ring.dropped() - std::mem::replace(&mut stream.overflowed, ring.dropped());
        }
    }

    fn find_threads(&mut self) {
        for (number, thread) in self.record.rows::<Thread>() {
            if !self.lanes.contains_key(&number)
                && let Some(ring) = Ring::open(self.record, Block(thread.ring.acquire()))
            {
                self.lanes
                    .insert(number, Lane { thread, ring, stream: Stream { number, ..Stream::default() } });
            }
        }
    }

    pub fn wants_snapshot(&self) -> bool {
        self.store.frames.pending_bytes() >= PENDING_BYTES
    }

    /// Brings the trace level with a rank file, and returns the bytes to append to it.
    pub fn snapshot(&mut self, file: &RankFile) -> Vec<u8> {
        // Positions come first: a call that ends meanwhile is then among the events.
        self.find_threads();
        let open_calls: Vec<_> = self.lanes.values().map(Lane::open_call).collect();
        self.drain();
        let header = self.record.header();
        let reading = read(header.clock());
        let wall_end = Some(header.wall_end.get()).filter(|&end| end != 0).unwrap_or(reading.ticks);
        let finalized = file.process.state == State::Finalized;

        let store = &mut self.store;
        let mut unfinished = Vec::new();
        for (lane, open_call) in self.lanes.values_mut().zip(open_calls) {
            store.close_gap(&mut lane.stream, wall_end);
            store.end_block(&mut lane.stream);
            let is_open = |(newest, call): &(u64, Unfinished)| {
                !finalized
                    && *newest >= lane.stream.last_end
                    && call.start <= store.to
                    && wall_end >= store.from
            };
            unfinished.extend(open_call.filter(is_open).map(|(_, call)| call));
        }
        unfinished.iter().for_each(|call| store.use_function(call.function));
        let wall_start = Some(header.wall_start.get()).filter(|&start| start != 0).unwrap_or(wall_end);
        store.progress = Progress {
            reading,
            wall_start,
            wall_end,
            traced_from: wall_start.max(store.from),
            traced_to: wall_end.min(store.to).min(store.full_at.unwrap_or(u64::MAX)),
            finalized,
            observed_unix_ns: file.process.observed_unix_ns,
            busiest_thread: file.process.busiest_thread,
            unfinished,
            ..store.progress
        };
        let definitions = self.defined.news(file, &store.is_function_used);
        store.frames.definitions(&definitions);
        if wall_end >= store.from {
            store.write_skipped();
        }
        store.frames.progress(&store.progress);
        store.frames.take()
    }
}

impl Lane {
    /// The present call or run of polls, with a moment at which no event had yet closed it.
    fn open_call(&self) -> Option<(u64, Unfinished)> {
        let position = self.thread.position().filter(|_| self.thread.thread_id.get() != 0)?;
        let (function, site) = (position.function as u16, position.site);
        let is_poll = FUNCTIONS.get(usize::from(function))?.class == Class::Poll;
        let start = position.polling_since.filter(|_| is_poll).or(position.call_start)?;
        // Between two polls, nothing says that another will come.
        let end = position.call_start.is_none().then_some(position.last_end);
        let newest = position.call_start.unwrap_or(position.last_end);
        Some((newest, Unfinished { thread: self.stream.number, start, end, function, site }))
    }
}

impl Store {
    #[inline]
    fn take(&mut self, stream: &mut Stream, event: &Event) {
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
    fn use_function(&mut self, function: u16) {
        if let Some(is_used) = self.is_function_used.get_mut(usize::from(function)) {
            *is_used = true;
        }
    }

    fn end_block(&mut self, stream: &mut Stream) {
        self.buffered_bytes -= stream.encoder.bytes().len();
        self.frames.events(stream.number, &mut stream.encoder);
    }

    #[cold]
    fn close_gap(&mut self, stream: &mut Stream, end: u64) {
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
            kind::SEND => (kind::SEND, event.channel, event.peer, event.tag),
            kind::RECEIVE | kind::RECEIVE_DONE => (kind::RECEIVE, event.channel, event.peer, event.tag),
            kind::COLLECTIVE if !is_of_a_subgroup(event.function) => (kind::COLLECTIVE, event.channel, 0, 0),
            kind::REGION_BEGIN => return stream.early_regions.push(*event),
            kind::REGION_END => {
                let depth = stream.early_regions.iter().rposition(|begin| begin.site == event.site);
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

    fn write_skipped(&mut self) {
        let row = |((kind, channel, peer, tag), count)| Skipped { kind, channel, peer, tag, count };
        let rows: Vec<_> = std::mem::take(&mut self.skipped).into_iter().map(row).collect();
        if !rows.is_empty() && !self.progress.lost_count {
            self.frames.skipped(&rows);
        }
    }
}

fn is_of_a_subgroup(function: u16) -> bool {
    FUNCTIONS.get(usize::from(function)).is_some_and(|function| function.name == "MPI_Comm_create_group")
}

impl Defined {
    /// A rank file's sites, channels and regions have the numbers that events use.
    fn news(&mut self, file: &RankFile, is_function_used: &[bool]) -> Definitions {
        fn new_rows<T, U>(rows: &[T], known: &mut usize, copy: fn(&T) -> U) -> Vec<(u32, U)> {
            (0..)
                .zip(rows)
                .skip(std::mem::replace(known, rows.len()))
                .map(|(at, row)| (at, copy(row)))
                .collect()
        }
        let functions = (0..FUNCTIONS.len()).filter(|&at| is_function_used[at] && !self.functions[at]);
        let functions = functions.map(|at| {
            (at as u16, rank::Function { name: FUNCTIONS[at].name.into(), class: FUNCTIONS[at].class.into() })
        });
        // A communicator may be named at any time.
        let channels =
            (0..).zip(&file.channels).filter(|&(at, row)| self.channels.get(at as usize) != Some(row));
        let definitions = Definitions {
            functions: functions.collect(),
            objects: new_rows(&file.objects, &mut self.objects, |object| object.path.clone()),
            sites: new_rows(&file.sites, &mut self.sites, Clone::clone),
            regions: new_rows(&file.regions, &mut self.regions, |region| region.name.clone()),
            channels: channels.map(|(at, row)| (at, row.clone())).collect(),
        };
        (self.functions, self.channels) = (is_function_used.to_vec(), file.channels.clone());
        definitions
    }
}

fn read(clock: Clock) -> ClockReading {
    let (reading, unix_ns) = (clock.reading(), system::unix_ns());
    ClockReading { ticks: reading.ticks, monotonic_ns: reading.monotonic_ns, unix_ns }
}
