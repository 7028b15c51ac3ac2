//! Tells, with no lock, whether a handle from `dlopen` is of an object that we have already looked at.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::links::{Link, links};
use super::list::List;
use crate::index::digest;

/// An object that finds no cell only costs a look at each of its `dlsym` calls.
const CELLS: usize = 2048;
const MOST_PROBES: usize = 8;

/// A reader that meets a change sees too few handles, never a wrong one.
pub struct SeenHandles([AtomicU64; CELLS]);

/// A handle is the address of the loader's record, which a later object may get too.
fn mark_of(link: &Link) -> u64 {
    digest([std::ptr::from_ref(link).addr(), link.bias, link.dynamic].map(|word| word as u64)) | 1
}

impl SeenHandles {
    pub const fn none() -> Self {
        Self([const { AtomicU64::new(0) }; CELLS])
    }

    fn cells_of(&self, mark: u64) -> impl Iterator<Item = &AtomicU64> {
        (0..MOST_PROBES).map(move |step| &self.0[((mark >> 32) as usize + step) % CELLS])
    }

    fn holds(&self, mark: u64) -> bool {
        self.cells_of(mark).any(|cell| cell.load(Relaxed) == mark)
    }

    /// # Safety
    /// The handle must be open.
    pub unsafe fn contains(&self, handle: *mut c_void) -> bool {
        // SAFETY: the caller's promise.
        self.holds(mark_of(unsafe { &*handle.cast() }))
    }

    pub fn add_all(&self, _: &List) {
        for mark in links().map(mark_of).filter(|&mark| !self.holds(mark)) {
            self.cells_of(mark)
                .find(|cell| cell.load(Relaxed) == 0)
                .inspect(|cell| cell.store(mark, Relaxed));
        }
    }

    pub fn forget_unloaded(&self, _: &List) {
        let loaded: std::collections::BTreeSet<u64> = links().map(mark_of).collect();
        let is_stale = |cell: &&AtomicU64| cell.load(Relaxed) != 0 && !loaded.contains(&cell.load(Relaxed));
        self.0.iter().filter(is_stale).for_each(|cell| cell.store(0, Relaxed));
    }
}
