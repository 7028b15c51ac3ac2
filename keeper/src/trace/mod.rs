//! Empties the threads' rings of events into the frames of the rank's trace, within its limit and window.

mod store;
#[cfg(test)]
mod tests;

use std::collections::btree_map::{BTreeMap, Entry};
use std::time::Duration;

use mprof_record::clock::Clock;
use mprof_record::layers::{Class, Function};
use mprof_record::trace::Ring;
use mprof_record::{Block, Record, Thread};
use mprof_store::rank::{self, RankFile};
use mprof_store::terms::State;
use mprof_store::trace::{ClockReading, Definitions, Identity, Progress, Unfinished};

use store::{Store, Stream};

use crate::convert::{Open, describe_function};
use crate::settings::TraceSettings;
use crate::system;

/// At twenty million events a second, a rank's first ring lasts 13 ms.
const BUSY_INTERVAL: Duration = Duration::from_millis(2);
const CALM_INTERVAL: Duration = Duration::from_millis(8);
/// A drain of this many events makes the next one come soon.
const BUSY_EVENTS: u64 = 1000;
/// With this much in memory, it is time for a snapshot.
const PENDING_BYTES: usize = 8 << 20;

pub struct Tracer {
    record: Record,
    lanes: BTreeMap<u32, Lane>,
    /// The record's spare bytes when every thread was last found to have a lane. A new ring changes them.
    searched_at: Option<usize>,
    last_drained: u64,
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
struct Defined {
    functions: Vec<bool>,
    objects: usize,
    builds: usize,
    sites: usize,
    callers: usize,
    paths: usize,
    regions: usize,
    channels: Vec<rank::Resource>,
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
        let from = if window.from_s > 0.0 { ticks(window.from_s) } else { 0 };
        let store = Store::new(&identity, from, window.to_s.map_or(u64::MAX, ticks), settings.limit_bytes);
        let defined = Defined::default();
        Self { record, lanes: BTreeMap::new(), searched_at: None, last_drained: 0, store, defined }
    }

    /// How long the keeper may sleep before the next drain.
    pub fn interval(&self) -> Duration {
        if self.last_drained >= BUSY_EVENTS { BUSY_INTERVAL } else { CALM_INTERVAL }
    }

    pub fn drain(&mut self) {
        self.find_threads();
        self.empty_rings();
    }

    fn empty_rings(&mut self) {
        self.last_drained = 0;
        for Lane { ring, stream, .. } in self.lanes.values_mut() {
            // A full ring drops what comes after all that it holds, so a gap follows what is drained.
            ring.drain(|event| {
                self.last_drained += 1;
                self.store.take(stream, &event);
            });
            let dropped = ring.dropped();
            stream.open_gap += dropped.saturating_sub(std::mem::replace(&mut stream.overflowed, dropped));
        }
    }

    fn find_threads(&mut self) {
        let spare_bytes = self.record.spare_bytes();
        if self.searched_at.replace(spare_bytes) == Some(spare_bytes) && spare_bytes > 0 {
            return;
        }
        for (number, thread) in self.record.rows::<Thread>() {
            let Entry::Vacant(place) = self.lanes.entry(number) else { continue };
            match Ring::open(self.record, Block(thread.ring.acquire())) {
                Some(ring) => _ = place.insert(Lane { thread, ring, stream: Stream::new(number) }),
                None => self.searched_at = None,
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
        self.empty_rings();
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
        let definitions = self.defined.news(self.record, file, &store.is_function_used);
        store.frames.definitions(definitions);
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
        if let Some(Open { start, function, path, .. }) = Open::of(self.thread) {
            let function = function as u16;
            return Some((
                start,
                Unfinished { thread: self.stream.number, start, end: None, function, path },
            ));
        }
        let position = self.thread.position().filter(|_| self.thread.thread_id.get() != 0)?;
        let (function, path) = (position.function as u16, position.path);
        let is_poll = Function::numbered(function.into())?.class == Class::Poll;
        let start = position.polling_since.filter(|_| is_poll).or(position.call_start)?;
        // Between two polls, nothing says that another will come.
        let end = position.call_start.is_none().then_some(position.last_end);
        let newest = position.call_start.unwrap_or(position.last_end);
        Some((newest, Unfinished { thread: self.stream.number, start, end, function, path }))
    }
}

impl Defined {
    /// A rank file's paths, channels and regions have the numbers that events use.
    fn news(&mut self, record: Record, file: &RankFile, is_function_used: &[bool]) -> Definitions {
        fn new_rows<T, U>(rows: &[T], known: &mut usize, copy: fn(&T) -> U) -> Vec<(u32, U)> {
            (0..)
                .zip(rows)
                .skip(std::mem::replace(known, rows.len()))
                .map(|(at, row)| (at, copy(row)))
                .collect()
        }
        let functions = (0..is_function_used.len())
            .filter(|&at| is_function_used[at] && self.functions.get(at) != Some(&true));
        let functions = functions.filter_map(|at| Some((at as u16, describe_function(record, at)?)));
        // A communicator may be named at any time.
        let channels =
            (0..).zip(&file.resources).filter(|&(at, row)| self.channels.get(at as usize) != Some(row));
        let definitions = Definitions {
            functions: functions.collect(),
            objects: new_rows(&file.objects, &mut self.objects, |object| object.path.clone()),
            builds: new_rows(&file.objects, &mut self.builds, rank::build_name),
            sites: new_rows(&file.sites, &mut self.sites, Clone::clone),
            callers: new_rows(&file.callers, &mut self.callers, Clone::clone),
            paths: new_rows(&file.paths, &mut self.paths, Clone::clone),
            regions: new_rows(&file.regions, &mut self.regions, |region| region.name.clone()),
            channels: channels.map(|(at, row)| (at, row.clone())).collect(),
        };
        (self.functions, self.channels) = (is_function_used.to_vec(), file.resources.clone());
        definitions
    }
}

fn read(clock: Clock) -> ClockReading {
    let (reading, unix_ns) = (clock.reading(), system::unix_ns());
    ClockReading { ticks: reading.ticks, monotonic_ns: reading.monotonic_ns, unix_ns }
}
