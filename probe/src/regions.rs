//! Named regions: each thread's stack of open ones, and the time spent in each.

use std::collections::BTreeMap;
use std::sync::Mutex;

use mprof_record::trace::{Event, kind};
use mprof_record::{Appender, Loss, NO_PEER, NONE, Priority, Record, Region, SHARED, Thread, Visit};

use crate::index::{Index, Keyed, digest_bytes, mix};
use crate::lock;
use crate::pauses::elapsed;
use crate::runtime;
use crate::tracer::Tracer;

const MOST_REGIONS: u32 = 4096;
const MOST_DEPTH: usize = 128;

/// A region as one thread knows it.
struct Known {
    /// The parent, and the digest of the name.
    key: (u32, u64),
    visit: &'static Visit,
}

impl Keyed for Known {
    type Key = (u32, u64);

    fn key(&self) -> Self::Key {
        self.key
    }

    fn hash((parent, name): Self::Key) -> u64 {
        mix(name ^ u64::from(parent))
    }
}

pub(crate) struct Regions {
    record: Record,
    /// It names the innermost region.
    row: &'static Thread,
    /// The digest of each open region's name, and its visit if the tables had room.
    open: Vec<(u64, Option<&'static Visit>)>,
    /// How many more are open beyond [`MOST_DEPTH`].
    too_deep: u64,
    known: Index<Known>,
    visits: Appender<Visit>,
}

fn row_of(record: Record, key: (u32, u64), name: &[u8]) -> Option<u32> {
    type Shared = (Appender<Region>, BTreeMap<(u32, u64), u32>);
    static REGIONS: Mutex<Option<Shared>> = Mutex::new(None);
    let mut regions = lock(&REGIONS);
    let (rows, numbers) = regions.get_or_insert_with(|| (Appender::new(record, SHARED), BTreeMap::new()));
    numbers.get(&key).copied().or_else(|| {
        let number = Some(rows.next_number()).filter(|&number| number < MOST_REGIONS)?;
        rows.push(Region { name: runtime::store_text(name), parent: key.0 }, Priority::Detail)?;
        numbers.insert(key, number);
        Some(number)
    })
}

impl Regions {
    pub fn new(record: Record, row: &'static Thread, thread: u32) -> Self {
        let visits = Appender::new(record, thread);
        Self { record, row, open: Vec::new(), too_deep: 0, known: Index::default(), visits }
    }

    fn visit(&mut self, key: (u32, u64), name: &[u8]) -> Option<&'static Visit> {
        self.known.find(key).map(|known| known.visit).or_else(|| {
            let visit = Visit { region: row_of(self.record, key, name)?, ..Visit::default() };
            let visit = self.visits.push(visit, Priority::Detail)?;
            self.known.insert(Box::leak(Box::new(Known { key, visit })));
            Some(visit)
        })
    }

    pub fn begin(&mut self, name: &[u8], tracer: Option<&mut Tracer>) {
        if self.open.len() == MOST_DEPTH {
            self.too_deep += 1;
            return runtime::note(Loss::Regions);
        }
        let key = (self.row.region.get(), digest_bytes(name));
        let visit = self.visit(key, name);
        self.open.push((key.1, visit));
        let Some(visit) = visit else { return runtime::note(Loss::Regions) };
        let (header, now) = (self.record.header(), self.record.header().clock().now());
        visit.calls.add((header.paused_since.get() == 0).into());
        visit.open_since.set(1 + elapsed(header, now));
        self.cross_border(kind::REGION_BEGIN, visit.region, now, tracer);
    }

    /// `name` is a digest.
    pub fn end(&mut self, name: Option<u64>, tracer: Option<&mut Tracer>) {
        if self.too_deep > 0 {
            self.too_deep -= 1;
            return;
        }
        let depth = self.open.iter().rposition(|open| name.is_none_or(|name| name == open.0));
        if depth.is_none_or(|depth| depth + 1 != self.open.len()) {
            runtime::note(Loss::UnbalancedRegions);
        }
        self.unwind(depth.unwrap_or(usize::MAX), tracer);
    }

    pub fn close(&mut self, tracer: Option<&mut Tracer>) -> bool {
        let were_open = !self.open.is_empty();
        if were_open {
            runtime::note(Loss::UnbalancedRegions);
        }
        self.too_deep = 0;
        self.unwind(0, tracer);
        were_open
    }

    fn unwind(&mut self, depth: usize, mut tracer: Option<&mut Tracer>) {
        let now = self.record.header().clock().now();
        while self.open.len() > depth {
            let Some((_, Some(visit))) = self.open.pop() else { continue };
            let began = visit.open_since.get() - 1;
            visit.open_since.set(0);
            visit.ticks.add(elapsed(self.record.header(), now).saturating_sub(began));
            self.cross_border(kind::REGION_END, visit.region, now, tracer.as_deref_mut());
        }
    }

    fn cross_border(&mut self, kind: u8, region: u32, now: u64, tracer: Option<&mut Tracer>) {
        self.row
            .region
            .set(self.open.iter().rev().find_map(|open| open.1).map_or(NONE, |visit| visit.region));
        if let Some(tracer) = tracer {
            let (start, end) = (now, now);
            tracer.push(&Event {
                start,
                end,
                path: region,
                resource: NONE,
                peer: NO_PEER,
                kind,
                ..Event::default()
            });
        }
    }
}
