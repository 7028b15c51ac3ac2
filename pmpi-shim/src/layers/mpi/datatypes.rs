//! A thread's cache of the sizes of datatypes, which holds even if another thread frees one in use.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use mprof_probe::index::mix;
use mprof_probe::runtime;
use mprof_probe::{heap, lock};

use super::abi::Abi;
use super::library;
use super::requests::IS_CONCURRENT;

const CACHED_TYPES: usize = 64;
const REMEMBERED_FREES: usize = 1024;

/// Cached sizes hold while this stays the same.
static GENERATION: AtomicU64 = AtomicU64::new(1);
/// When each of the latest datatypes was freed, with its handle and size; oldest first.
static FREED: Mutex<VecDeque<(u64, usize, u64)>> = Mutex::new(VecDeque::new());

#[derive(Clone, Copy)]
struct Cached {
    handle: usize,
    generation: u64,
    size: u64,
}

pub struct Sizes(Box<[Cached; CACHED_TYPES]>);

impl Default for Sizes {
    fn default() -> Self {
        // No generation is 0.
        Self(heap::array(Cached { handle: 0, generation: 0, size: 0 }))
    }
}

/// Comes before the library frees the datatype.
pub fn forget(handle: usize) {
    if IS_CONCURRENT.load(Ordering::Relaxed) {
        let (size, mut freed) = (library::get().type_size(handle), lock(&FREED));
        if freed.len() == REMEMBERED_FREES {
            freed.pop_front();
        }
        freed.push_back((runtime::now(), handle, size));
    }
    GENERATION.fetch_add(1, Ordering::Relaxed);
}

impl Sizes {
    /// Only for a datatype that a successful call, begun at `call_start`, has just used.
    #[inline(always)]
    pub fn of<A: Abi>(&mut self, handle: usize, call_start: u64) -> u64 {
        if let Some(size) = A::evident_size(handle) {
            return size;
        }
        let cached = &mut self.0[(mix(handle as u64) >> 58) as usize % CACHED_TYPES];
        let generation = GENERATION.load(Ordering::Relaxed);
        if (cached.handle, cached.generation) == (handle, generation) {
            return cached.size;
        }
        cached.fill(handle, generation, call_start)
    }
}

impl Cached {
    #[cold]
    fn fill(&mut self, handle: usize, generation: u64, call_start: u64) -> u64 {
        // While we hold this, no other thread can get as far as freeing the datatype.
        let freed = lock(&FREED);
        let since = freed.iter().rev().take_while(|&&(moment, ..)| moment >= call_start);
        if let Some(&(.., size)) = since.filter(|freed| freed.1 == handle).last() {
            return size;
        }
        *self = Self { handle, generation, size: library::get().type_size(handle) };
        self.size
    }
}
