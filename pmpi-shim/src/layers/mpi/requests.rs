//! Remembers what each request stands for, from the call that begins it to the one that completes it.
//!
//! Libraries recycle their handles, so the table only grows, to the most requests ever open at once, and
//! any thread finds an entry without a lock. An entry belongs to whoever holds its request.

use std::cell::UnsafeCell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering};

use mprof_probe::hint::likely;
use mprof_probe::index::mix;
use mprof_probe::{heap, lock, overhead};
use mprof_record::{NO_PEER, Slot};

use super::abi::{Abi, Status};
use super::channels::Channel;

pub static REQUESTS: Table = Table::new();
/// Messages between a matched probe and their receive.
pub static MATCHED: Table = Table::new();
/// Split collective reads, by file.
pub static SPLIT_READS: Table = Table::new();

/// Several threads may be in MPI at once, so a handle can be reused before its completion is counted.
pub static IS_CONCURRENT: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// It involves no other rank.
    Idle,
    Send,
    /// Counts as filling its buffer, since its status does not say what arrived.
    FullReceive,
    Collective,
    /// One-sided access, a file write, or anything else that may take time.
    Other,
    Receive,
    FileRead,
}

impl Work {
    #[inline(always)]
    pub fn needs_status(self) -> bool {
        matches!(self, Self::Receive | Self::FileRead)
    }
}

#[derive(Clone, Copy)]
pub struct Pending {
    pub channel: Channel,
    /// Where received bytes go; `None` if it began in a pause.
    pub slot: Option<&'static Slot>,
    pub sent: u64,
    /// Of a collective or a partitioned receive; for a file read, the most that can arrive.
    pub received: u64,
    pub peer: i32,
    pub tag: i32,
    pub work: Work,
    pub is_persistent: bool,
}

impl Pending {
    #[inline(always)]
    pub const fn new(work: Work, channel: Channel) -> Self {
        Self { channel, slot: None, sent: 0, received: 0, peer: NO_PEER, tag: 0, work, is_persistent: false }
    }

    /// The world rank that a completed receive came from.
    #[inline(always)]
    pub fn sender<A: Abi>(&self, status: Status) -> i32 {
        if likely(self.peer >= 0) { self.peer } else { self.channel.members.peer::<A>(status.source) }
    }
}

/// A thread's requests that the library finished at once. They share one handle, so only their sum is known.
#[derive(Default)]
pub struct Finished {
    requests: u64,
    bytes: u64,
}

impl Finished {
    #[inline(always)]
    pub fn add(&mut self, bytes: u64) {
        self.requests += 1;
        self.bytes += bytes;
    }

    /// The bytes of this many, which the program has now waited for or freed.
    #[inline(always)]
    pub fn take(&mut self, requests: u64) -> u64 {
        if requests == 0 {
            0
        } else if requests >= self.requests {
            std::mem::take(self).bytes
        } else {
            let bytes = self.bytes / self.requests * requests;
            *self = Self { requests: self.requests - requests, bytes: self.bytes - bytes };
            bytes
        }
    }
}

pub struct Entry {
    key: usize,
    /// The id of the transfer in progress, or 0.
    serial: AtomicU64,
    pending: UnsafeCell<Pending>,
}

// SAFETY: MPI lets one thread at a time use a request, and the program orders its handing over.
unsafe impl Sync for Entry {}

/// Fills empty cells, and stands in for handles that get no entry of their own. It is never written.
static VACANT: Entry = Entry::new(0);

impl Entry {
    const fn new(key: usize) -> Self {
        Self {
            key,
            serial: AtomicU64::new(0),
            pending: UnsafeCell::new(Pending::new(Work::Idle, Channel::NONE)),
        }
    }

    #[inline(always)]
    pub fn vacant() -> &'static Self {
        &VACANT
    }

    #[inline(always)]
    fn is_vacant(&self) -> bool {
        std::ptr::eq(self, &VACANT)
    }

    #[inline(always)]
    pub fn serial(&self) -> u64 {
        self.serial.load(Ordering::Acquire)
    }

    #[inline(always)]
    pub fn pending(&self) -> Pending {
        // SAFETY: the caller holds the request.
        unsafe { *self.pending.get() }
    }

    /// Copies in place: going through a temporary would stall on the stores to it.
    #[inline(always)]
    pub fn copy_to(&self, copy: &mut Pending) {
        // SAFETY: the caller holds the request, and `copy` lies elsewhere.
        unsafe { self.pending.get().copy_to_nonoverlapping(copy, 1) }
    }

    /// With a serial of 0, the request is inactive.
    #[inline(always)]
    pub fn set(&self, serial: u64, pending: Pending) {
        if likely(!self.is_vacant()) {
            // SAFETY: the caller holds the request.
            unsafe { *self.pending.get() = pending };
            self.serial.store(serial, Ordering::Release);
        }
    }

    /// Ends the transfer `serial`, unless the handle already stands for another.
    #[inline(always)]
    pub fn finish(&self, serial: u64, is_concurrent: bool) {
        if is_concurrent {
            let _ = self.serial.compare_exchange(serial, 0, Ordering::Relaxed, Ordering::Relaxed);
        } else {
            self.serial.store(0, Ordering::Relaxed);
        }
    }
}

struct Cell(AtomicPtr<Entry>);

impl Cell {
    const fn empty() -> Self {
        Self(AtomicPtr::new((&raw const VACANT).cast_mut()))
    }

    #[inline(always)]
    fn get(&self) -> &'static Entry {
        // SAFETY: a cell always holds an entry, and entries are never freed.
        unsafe { &*self.0.load(Ordering::Acquire) }
    }
}

/// A power of two in length, and at most half full.
struct Cells(&'static [Cell]);

impl Cells {
    /// Requests made in a row have keys in a row. Their first cells are neighbours too, which keeps a
    /// program with thousands of them from missing the cache at each one.
    #[inline(always)]
    fn first(&self, key: usize) -> &'static Cell {
        // SAFETY: there is at least one cell, and the index is masked to below their number.
        unsafe { self.0.get_unchecked(key & (self.0.len() - 1)) }
    }

    /// The cell of a key, or the empty one where it belongs. An odd step that differs from key to key
    /// reaches every cell, and leaves a full stretch at once.
    fn probe(&self, key: usize) -> &'static Cell {
        let step = (mix(key as u64) >> 32) as usize | 1;
        let mut position = key;
        loop {
            let cell = self.first(position);
            let entry = cell.get();
            if entry.key == key || entry.is_vacant() {
                return cell;
            }
            position = position.wrapping_add(step);
        }
    }

    fn insert(&self, entry: &'static Entry) {
        self.probe(entry.key).0.store(std::ptr::from_ref(entry).cast_mut(), Ordering::Release);
    }
}

pub struct Table {
    /// Outgrown cells are never freed, since a reader may still be in them.
    cells: AtomicPtr<Cells>,
    entry_count: Mutex<usize>,
}

static ONE_CELL: [Cell; 1] = [Cell::empty()];
static FIRST_CELLS: Cells = Cells(&ONE_CELL);

#[inline(always)]
fn key_of<A: Abi>(handle: usize) -> usize {
    handle.rotate_right(A::REQUEST_SPACING_BITS)
}

impl Table {
    const fn new() -> Self {
        Self { cells: AtomicPtr::new((&raw const FIRST_CELLS).cast_mut()), entry_count: Mutex::new(0) }
    }

    #[inline(always)]
    fn cells(&self) -> &'static Cells {
        // SAFETY: the pointer is always that of cells that are never freed.
        unsafe { &*self.cells.load(Ordering::Acquire) }
    }

    #[inline(always)]
    pub fn find<A: Abi>(&self, handle: usize) -> &'static Entry {
        let key = key_of::<A>(handle);
        let entry = self.cells().first(key).get();
        if likely(entry.key == key) || entry.is_vacant() { entry } else { self.search(key) }
    }

    /// As [`Entry::set`], for a handle that may be new.
    #[inline(always)]
    pub fn put<A: Abi>(&self, handle: usize, serial: u64, pending: Pending) {
        let key = key_of::<A>(handle);
        let entry = self.cells().first(key).get();
        if likely(entry.key == key) { entry } else { self.search_or_add(key) }.set(serial, pending);
    }

    #[inline(never)]
    fn search(&self, key: usize) -> &'static Entry {
        // Another thread may fill an empty cell between the two looks at it.
        Some(self.cells().probe(key).get()).filter(|entry| entry.key == key).unwrap_or(&VACANT)
    }

    #[inline(never)]
    fn search_or_add(&self, key: usize) -> &'static Entry {
        let entry = self.search(key);
        if entry.key == key { entry } else { overhead::cold(|| self.add(key)).flatten().unwrap_or(&VACANT) }
    }

    fn add(&self, key: usize) -> Option<&'static Entry> {
        let mut count = lock(&self.entry_count);
        if (*count + 1) * 2 > self.cells().0.len() {
            let length = ((*count + 1) * 4).next_power_of_two().max(1024);
            let larger = Cells(heap::collected((0..length).map(|_| Cell::empty()))?.leak());
            self.cells()
                .0
                .iter()
                .map(Cell::get)
                .filter(|entry| !entry.is_vacant())
                .for_each(|entry| larger.insert(entry));
            self.cells.store(Box::leak(Box::new(larger)), Ordering::Release);
        }
        *count += 1;
        let entry: &'static Entry = Box::leak(Box::new(Entry::new(key)));
        self.cells().insert(entry);
        Some(entry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layers::mpi::families::{Mpich, OpenMpi};

    fn each_is_found<A: Abi>(handles: impl Iterator<Item = usize>) {
        let (table, handles) = (Table::new(), Vec::from_iter(handles));
        for &handle in handles.iter().step_by(2) {
            table.put::<A>(handle, handle as u64, Pending::new(Work::Send, Channel::NONE));
        }
        for (index, &handle) in handles.iter().enumerate() {
            assert_eq!(table.find::<A>(handle).serial(), if index % 2 == 0 { handle as u64 } else { 0 });
        }
    }

    #[test]
    fn handles_are_found_however_their_first_cells_collide() {
        each_is_found::<Mpich>((0..8).flat_map(|pool| (0..3000).map(move |n| 0xec00_0000 | pool << 20 | n)));
        for spacing in [16, 896, 1 << 24] {
            each_is_found::<OpenMpi>((1..5000).map(|n| n * spacing));
        }
    }
}
