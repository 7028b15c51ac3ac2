//! Named regions and pauses: the functions that programs and Kokkos call, and each thread's stack.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::Mutex;

use mprof_record::trace::{Event, kind};
use mprof_record::{Appender, Header, Loss, NO_PEER, NONE, Phase, Priority, Record, Region, SHARED, Visit};

use crate::index::{Index, Keyed, digest_bytes, mix};
use crate::recorder::Recorder;
use crate::runtime::{self, lock};
use crate::{gate, keeper, loader};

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
        Self { innermost: NONE, open: Vec::new(), too_deep: 0, known: Index::new(), visits }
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

/// The rank's wall time at `now`, less pauses.
fn elapsed(header: &Header, now: u64) -> u64 {
    let limits = [header.paused_since.acquire(), header.wall_end.get()];
    let until = limits.into_iter().filter(|&limit| limit != 0).fold(now, u64::min);
    match header.wall_start.get() {
        0 => 0,
        start => until.saturating_sub(start + header.paused_ticks.get()),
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
        if !self.regions.open.is_empty() {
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

    /// Marks a pause or its end in the timeline.
    pub fn trace_control(&mut self, function: u16, level: i32) {
        let now = self.clock.now();
        if let Some(tracer) = &mut self.tracer {
            let blank = Event { site: NONE, channel: NONE, peer: NO_PEER, ..Event::default() };
            tracer.push(&Event { start: now, end: now, tag: level, function, ..blank });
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
                site: region,
                channel: NONE,
                peer: NO_PEER,
                kind,
                ..Event::default()
            });
        }
    }
}

/// Pauses or resumes the recording of the whole rank.
pub fn set_paused(header: &Header, is_paused: bool) {
    static SWITCH: Mutex<()> = Mutex::new(());
    let _alone = lock(&SWITCH);
    let (since, now) = (header.paused_since.get(), header.clock().now());
    if is_paused == (since != 0) {
        return;
    }
    if !is_paused {
        header.paused_ticks.add(now.saturating_sub(since));
    }
    header.pauses.toggle(now);
    header.paused_since.publish(if is_paused { now } else { 0 });
    runtime::outdate_places();
}

/// A region may begin before MPI does, so this makes the record if it must.
fn with_recorder(work: impl FnOnce(&mut Recorder)) {
    runtime::contained(|| runtime::create_record().map(|_| gate::outside_mpi(work)));
}

/// Runs as the process exits.
pub extern "C" fn note_open_regions() {
    let Some(header) = runtime::header().filter(|header| header.phase() == Phase::Finalized) else { return };
    if gate::has_recorder() {
        with_recorder(|recorder| {
            if !recorder.regions.open.is_empty() {
                recorder.close_regions();
                keeper::flush(&header.usage);
            }
        });
    }
}

/// # Safety
/// `name` is null, or points to `length` bytes.
unsafe fn bytes<'a>(name: *const c_char, length: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if name.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(name.cast(), length) } }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mprof_region_begin(name: *const c_char, length: usize) {
    // SAFETY: the region API's contract.
    with_recorder(|recorder| recorder.begin_region(unsafe { bytes(name, length) }));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mprof_region_end(name: *const c_char, length: usize) {
    // SAFETY: the region API's contract.
    with_recorder(|recorder| recorder.end_region(Some(unsafe { bytes(name, length) })));
}

/// Before 3.7, Kokkos reads only a variable that later versions complain about. Runs as the process loads.
pub fn reach_old_kokkos() {
    const OLD_INITIALIZE: &CStr = c"_ZN6Kokkos10initializeENS_13InitArgumentsE";
    if loader::find_global(OLD_INITIALIZE).is_some()
        && std::env::var_os("KOKKOS_PROFILE_LIBRARY").is_none()
        && let Some(library) = std::env::var_os("KOKKOS_TOOLS_LIBS")
        && library.to_string_lossy().contains("mprof")
    {
        // SAFETY: the program has not started, so none of its threads reads the environment.
        unsafe { std::env::set_var("KOKKOS_PROFILE_LIBRARY", library) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_push_profile_region(name: *const c_char) {
    // SAFETY: Kokkos passes a C string.
    with_recorder(|recorder| recorder.begin_region(unsafe { CStr::from_ptr(name) }.to_bytes()));
}

// Kernels get no hooks: Kokkos would put a fence around each, which slows the job.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_pop_profile_region() {
    with_recorder(|recorder| recorder.end_region(None));
}
