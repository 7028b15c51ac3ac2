//! Counts what devices have done. The record shows a device as a thread that no kernel runs: a *lane*.
//!
//! All of this takes locks and allocates, so it belongs within [`runtime::contained`].

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use mprof_record::layers::{Function, Layer};
use mprof_record::trace::{Event, kind};
use mprof_record::{Header, NO_PEER, NONE, Record, Resource, SlotKey, resource_kind, role, size_class};

use crate::slots::{self, Slots};
use crate::tracer::Tracer;
use crate::{lock, recorder, resources, runtime};

/// A trace needs a further lane for each thing that a device does at once.
const MOST_LANES: usize = 8;
/// Some microseconds, on any clock.
const PLACING_TICKS: u64 = 20_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToDevice,
    ToHost,
    OnDevice,
}

pub struct Device {
    layer: Layer,
    name: Box<[u8]>,
    /// The same in each rank of the node that uses this device; 0 if that is unknown.
    identity: u64,
    ordinal: u64,
    lanes: Mutex<Vec<Lane>>,
}

struct Lane {
    slots: Slots,
    tracer: Option<Tracer>,
    last_end: u64,
}

// SAFETY: a lane's rows and ring are reachable only through it.
unsafe impl Send for Lane {}

/// A kernel or a copy.
#[derive(Clone, Copy)]
pub struct Work {
    device: &'static Device,
    function: Function,
    resource: u32,
    sent: u64,
    received: u64,
}

impl Device {
    pub fn new(layer: Layer, name: &[u8], identity: u64) -> &'static Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (name, ordinal) = (name.into(), COUNT.fetch_add(1, Ordering::Relaxed));
        Box::leak(Box::new(Self { layer, name, identity, ordinal, lanes: Mutex::default() }))
    }

    pub fn kernel(&'static self, name: &[u8]) -> Work {
        let resource = resources::named(self.layer, resource_kind::KERNEL, &[name, &self.name]);
        Work { device: self, function: self.layer.function(0), resource, sent: 0, received: 0 }
    }

    pub fn copy(&'static self, direction: Direction, bytes: u64) -> Work {
        let (name, sent, received) = match direction {
            Direction::ToDevice => ("to_device", bytes, 0),
            Direction::ToHost => ("to_host", 0, bytes),
            Direction::OnDevice => ("on_device", bytes, 0),
        };
        let resource = resources::named(self.layer, resource_kind::COPY, &[name.as_bytes()]);
        Work { device: self, function: self.layer.function(1), resource, sent, received }
    }

    #[inline(never)]
    fn new_lane(&self, record: Record) -> Option<Lane> {
        let (number, row) = recorder::row_without_thread(record)?;
        let (id, group, kind) = (self.identity, self.ordinal, resource_kind::DEVICE);
        let description =
            Resource { id, group, kind, rank: number, size: 1, path: NONE, ..Resource::default() };
        resources::add(self.layer, &self.name, description);
        let tracer = runtime::settings()?.traces.then(|| Tracer::new(record, row)).flatten();
        Some(Lane { slots: Slots::new(record, number, self.layer), tracer, last_end: 0 })
    }
}

/// Turns a device's nanoseconds into the record's ticks.
pub fn ticks_per_nanosecond(header: &Header) -> f64 {
    header.clock().reading().nanoseconds_per_tick_since(header.origin()).recip()
}

fn is_in_wall_time(header: &Header, moment: u64) -> bool {
    header.wall_time().contains(&moment) && header.pauses.was_paused(moment) != Some(true)
}

impl Work {
    pub fn shares_device_with(&self, other: &Self) -> bool {
        std::ptr::eq(self.device, other.device)
    }

    /// It counts only if it began within the wall time.
    #[inline(never)]
    pub fn count(self, start: u64, ticks: u64) -> Option<()> {
        let Self { device, function: Function { number: function, .. }, resource, sent, received } = self;
        let record = runtime::record().filter(|record| is_in_wall_time(record.header(), start))?;
        let (mut lanes, end) = (lock(&device.lanes), start.saturating_add(ticks));
        // Times are placed only to a few microseconds, so a small overlap is none.
        let is_free =
            |lane: &Lane| lane.tracer.is_none() || lane.last_end <= start + ticks / 2 + PLACING_TICKS;
        if !lanes.iter().any(is_free) && lanes.len() < MOST_LANES {
            lanes.extend(device.new_lane(record));
        }
        let position = lanes.iter().position(is_free).unwrap_or(0);
        let lane = lanes.get_mut(position)?;
        let (size_class, role) = (size_class(sent | received), role::PLAIN);
        let slot = lane.slots.get(SlotKey { path: NONE, resource, region: NONE, function, size_class, role });
        slots::count(slot, ticks, sent, received);
        lane.last_end = lane.last_end.max(end);
        let blank = Event { path: NONE, peer: NO_PEER, count: 1, kind: kind::PLAIN, ..Event::default() };
        lane.tracer.as_mut()?.push(&Event { start, end, sent, received, resource, function, ..blank });
        Some(())
    }
}
