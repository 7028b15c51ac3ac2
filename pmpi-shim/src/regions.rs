//! Named regions: each thread's stack of open ones, and the time spent in each.

use std::collections::BTreeMap;
use std::sync::Mutex;

use mprof_record::trace::{Event, kind};
use mprof_record::{Appender, Loss, NO_PEER, NONE, Priority, Record, Region, SHARED, Visit};

use crate::pauses::elapsed;
use crate::recorder::Recorder;
use crate::runtime;
use mprof_probe::index::{Index, Keyed, digest_bytes, mix};
use mprof_probe::lock;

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

pub struct Regions {
    pub innermost: u32,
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
    pub fn new(record: Record, thread: u32) -> Self {
        let visits = Appender::new(record, thread);
        Self { innermost: NONE, open: Vec::new(), too_deep: 0, known: Index::default(), visits }
    }

    pub fn are_open(&self) -> bool {
        !self.open.is_empty()
    }

    fn visit(&mut self, record: Record, key: (u32, u64), name: &[u8]) -> Option<&'static Visit> {
        self.known.find(key).map(|known| known.visit).or_else(|| {
            let visit = Visit { region: row_of(record, key, name)?, ..Visit::default() };
            let visit = self.visits.push(visit, Priority::Detail)?;
            self.known.insert(Box::leak(Box::new(Known { key, visit })));
            Some(visit)
        })
    }
}

impl Recorder {
    pub fn begin_region(&mut self, name: &[u8]) {
        if self.regions.open.len() == MOST_DEPTH {
            self.regions.too_deep += 1;
            return runtime::note(Loss::Regions);
        }
        let key = (self.regions.innermost, digest_bytes(name));
        let visit = self.regions.visit(self.record, key, name);
        self.regions.open.push((key.1, visit));
        let Some(visit) = visit else { return runtime::note(Loss::Regions) };
        let (header, now) = (self.record.header(), self.clock.now());
        visit.calls.add((header.paused_since.get() == 0).into());
        visit.open_since.set(1 + elapsed(header, now));
        self.cross_border(kind::REGION_BEGIN, visit.region, now);
    }

    /// Without a name, it ends the innermost region. With one, also those still open within that.
    pub fn end_region(&mut self, name: Option<&[u8]>) {
        if self.regions.too_deep > 0 {
            self.regions.too_deep -= 1;
            return;
        }
        let name = name.map(digest_bytes);
        let depth = self.regions.open.iter().rposition(|open| name.is_none_or(|name| name == open.0));
        if depth.is_none_or(|depth| depth + 1 != self.regions.open.len()) {
            runtime::note(Loss::UnbalancedRegions);
        }
        self.unwind_regions(depth.unwrap_or(usize::MAX));
    }

    /// Ends the regions that the thread left open.
    pub fn close_regions(&mut self) {
        if self.regions.are_open() {
            runtime::note(Loss::UnbalancedRegions);
        }
        self.regions.too_deep = 0;
        self.unwind_regions(0);
    }

    fn unwind_regions(&mut self, depth: usize) {
        let now = self.clock.now();
        while self.regions.open.len() > depth {
            let Some((_, Some(visit))) = self.regions.open.pop() else { continue };
            let began = visit.open_since.get() - 1;
            visit.open_since.set(0);
            visit.ticks.add(elapsed(self.record.header(), now).saturating_sub(began));
            self.cross_border(kind::REGION_END, visit.region, now);
        }
    }

    fn cross_border(&mut self, kind: u8, region: u32, now: u64) {
        self.regions.innermost =
            self.regions.open.iter().rev().find_map(|open| open.1).map_or(NONE, |v| v.region);
        self.row.region.set(self.regions.innermost);
        if let Some(tracer) = &mut self.tracer {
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
