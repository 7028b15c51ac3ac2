//! Remembers what each request stands for, from the call that begins it to the one that completes it.
//!
//! Libraries recycle their handles, so the table only grows, to the most requests ever open at once, and
//! any thread finds an entry without a lock. An entry belongs to whoever holds its request.

use std::cell::UnsafeCell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering};

use mprof_record::{NO_PEER, Slot};

use crate::channels::Channel;
use crate::index::mix;
use crate::runtime::{self, lock};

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
    Receive,
    /// Counts as filling its buffer, since its status does not say what arrived.
    FullReceive,
    Collective,
    FileRead,
    /// One-sided access, a file write, or anything else that may take time.
    Other,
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
}

pub struct Entry {
    handle: usize,
    /// The id of the transfer in progress, or 0.
    serial: AtomicU64,
    pending: UnsafeCell<Pending>,
}

// SAFETY: MPI lets one thread at a time use a request, and the program orders its handing over.
unsafe impl Sync for Entry {}

/// Stands in for handles that get no entry of their own. It is never written.
static VACANT: Entry = Entry::new(0);

impl Entry {
    const fn new(handle: usize) -> Self {
        Self {
            handle,
            serial: AtomicU64::new(0),
            pending: UnsafeCell::new(Pending::new(Work::Idle, Channel::NONE)),
        }
    }

    #[inline(always)]
    pub fn vacant() -> &'static Self {
        &VACANT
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
        if !std::ptr::eq(self, &VACANT) {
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

/// A power of two in length, and at most half full.
struct Cells(Vec<AtomicPtr<Entry>>);

impl Cells {
    /// The entry of a handle, or the empty cell where it belongs.
    #[inline(always)]
    fn probe(&self, handle: usize) -> Result<&'static Entry, Option<&AtomicPtr<Entry>>> {
        let mut position = (mix(handle as u64) >> 32) as usize;
        loop {
            position &= self.0.len().wrapping_sub(1);
            let cell = self.0.get(position).ok_or(None)?;
            // SAFETY: a cell is null or holds an entry, and entries are never freed.
            match unsafe { cell.load(Ordering::Acquire).as_ref() } {
                Some(entry) if entry.handle == handle => return Ok(entry),
                Some(_) => position += 1,
                None => return Err(Some(cell)),
            }
        }
    }

    fn insert(&self, entry: &'static Entry) {
        if let Err(Some(cell)) = self.probe(entry.handle) {
            cell.store(std::ptr::from_ref(entry).cast_mut(), Ordering::Release);
        }
    }
}

pub struct Table {
    /// Outgrown cells are never freed, since a reader may still be in them.
    cells: AtomicPtr<Cells>,
    entries: Mutex<Vec<&'static Entry>>,
}

static NO_CELLS: Cells = Cells(Vec::new());

impl Table {
    const fn new() -> Self {
        Self { cells: AtomicPtr::new((&raw const NO_CELLS).cast_mut()), entries: Mutex::new(Vec::new()) }
    }

    #[inline(always)]
    fn cells(&self) -> &'static Cells {
        // SAFETY: the pointer is always that of cells that are never freed.
        unsafe { &*self.cells.load(Ordering::Acquire) }
    }

    #[inline(always)]
    pub fn find(&self, handle: usize) -> &'static Entry {
        self.cells().probe(handle).unwrap_or(&VACANT)
    }

    #[inline(always)]
    pub fn find_or_add(&self, handle: usize) -> &'static Entry {
        self.cells().probe(handle).unwrap_or_else(|_| self.add(handle))
    }

    #[cold]
    fn add(&self, handle: usize) -> &'static Entry {
        let add = || {
            let mut entries = lock(&self.entries);
            let entry: &'static Entry = Box::leak(Box::new(Entry::new(handle)));
            entries.push(entry);
            if entries.len() * 2 > self.cells().0.len() {
                let length = (entries.len() * 4).next_power_of_two().max(512);
                let larger = Cells((0..length).map(|_| AtomicPtr::default()).collect());
                entries.iter().for_each(|entry| larger.insert(entry));
                self.cells.store(Box::leak(Box::new(larger)), Ordering::Release);
            }
            self.cells().insert(entry);
            self.find(handle)
        };
        runtime::contained(add).unwrap_or(&VACANT)
    }
}
