//! The library's own memory. The program's `malloc` may be locked, replaced, checked for leaks or exhausted.
//!
//! Rust aborts when an ordinary allocation fails. So when the kernel gives no more, a reserve serves them,
//! and [`is_exhausted`] says to stop long before that is used up. An allocation that may be larger than
//! [`LARGEST_FROM_RESERVE`] must go through [`filled`], which can fail.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::kernel::call;
use crate::lock;

const PAGE_BYTES: usize = 4096;
const CHUNK_BYTES: usize = 256 << 10;
/// Larger blocks are mappings of their own.
const LARGEST_CLASS: usize = 15;
const RESERVE_BYTES: usize = 2 << 20;
pub const LARGEST_FROM_RESERVE: usize = 256 << 10;

/// It takes no memory until it is used.
#[repr(align(4096))]
struct Reserve(UnsafeCell<[u8; RESERVE_BYTES]>);

// SAFETY: each part of it is handed out once, under the lock.
unsafe impl Sync for Reserve {}

struct Blocks {
    /// For each power of two, the address of the first free block, which holds that of the next; or 0.
    free: [usize; LARGEST_CLASS + 1],
    chunk: Range<usize>,
    reserve_used: usize,
}

static RESERVE: Reserve = Reserve(UnsafeCell::new([0; RESERVE_BYTES]));
static BLOCKS: Mutex<Blocks> =
    Mutex::new(Blocks { free: [0; LARGEST_CLASS + 1], chunk: 0..0, reserve_used: 0 });
static IS_EXHAUSTED: AtomicBool = AtomicBool::new(false);

pub fn is_exhausted() -> bool {
    IS_EXHAUSTED.load(Ordering::Relaxed)
}

/// `vec![value; length]`, or `None` if there is no memory for it.
pub fn filled<T: Clone>(length: usize, value: T) -> Option<Vec<T>> {
    collected(std::iter::repeat_n(value, length))
}

/// As [`filled`], for any items.
pub fn collected<T>(items: impl ExactSizeIterator<Item = T>) -> Option<Vec<T>> {
    let mut list = Vec::new();
    list.try_reserve_exact(items.len()).ok()?;
    list.extend(items);
    Some(list)
}

/// `Box::new([value; N])`, which would first build the array on the stack.
#[inline(never)]
pub fn array<T: Clone, const N: usize>(value: T) -> Box<[T; N]> {
    const { assert!(size_of::<[T; N]>() <= LARGEST_FROM_RESERVE) };
    vec![value; N].try_into().unwrap_or_else(|_| unreachable!())
}

fn map(bytes: usize) -> Option<usize> {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the kernel picks the address, so no other mapping is touched.
    unsafe { call(libc::SYS_mmap, [0, bytes, access as usize, kind as usize, usize::MAX, 0]) }.ok()
}

fn reserve() -> Range<usize> {
    let start = RESERVE.0.get().expose_provenance();
    start..start + RESERVE_BYTES
}

fn class_of(layout: Layout) -> usize {
    layout.size().max(layout.align()).max(size_of::<usize>()).next_power_of_two().ilog2() as usize
}

impl Blocks {
    fn take_from_reserve(&mut self, bytes: usize) -> Option<usize> {
        let (start, end) = (self.reserve_used, self.reserve_used + bytes.next_multiple_of(PAGE_BYTES));
        let fits = bytes <= LARGEST_FROM_RESERVE && end <= RESERVE_BYTES;
        if !fits || end > RESERVE_BYTES / 4 {
            IS_EXHAUSTED.store(true, Ordering::Relaxed);
        }
        fits.then(|| {
            self.reserve_used = end;
            reserve().start + start
        })
    }

    fn take(&mut self, class: usize) -> Option<usize> {
        let (first, bytes) = (self.free[class], 1 << class);
        if first != 0 {
            // SAFETY: a free block holds the address of the next.
            self.free[class] = unsafe { *(first as *const usize) };
            return Some(first);
        }
        let mut start = self.chunk.start.next_multiple_of(PAGE_BYTES.min(bytes));
        if start + bytes > self.chunk.end {
            start = map(CHUNK_BYTES).or_else(|| self.take_from_reserve(CHUNK_BYTES))?;
            self.chunk.end = start + CHUNK_BYTES;
        }
        self.chunk.start = start + bytes;
        Some(start)
    }
}

pub struct Heap;

// SAFETY: a block is as large as its layout, is aligned to its size or a page, and has one owner at a time.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = match class_of(layout) {
            _ if layout.align() > PAGE_BYTES => None,
            class @ ..=LARGEST_CLASS => lock(&BLOCKS).take(class),
            _ => map(layout.size()).or_else(|| lock(&BLOCKS).take_from_reserve(layout.size())),
        };
        block.unwrap_or(0) as *mut u8
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let (class, address) = (class_of(layout), block.expose_provenance());
        if class <= LARGEST_CLASS {
            let free = &mut lock(&BLOCKS).free[class];
            // SAFETY: the block is ours again, and has room for an address.
            unsafe { *block.cast() = std::mem::replace(free, address) };
        } else if !reserve().contains(&address) {
            // SAFETY: the block is a whole mapping that nobody uses any more.
            let _ = unsafe { call(libc::SYS_munmap, [address, layout.size()]) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::digest;

    #[test]
    fn live_blocks_are_aligned_and_never_overlap() {
        let mut live: Vec<(*mut u8, Layout, u8)> = Vec::new();
        for step in 0..4000u64 {
            let random = |salt, limit| (digest([step, salt]) % limit) as usize;
            let layout =
                Layout::from_size_align(1 + random(0, 1 << random(1, 18)), 1 << random(2, 8)).unwrap();
            // SAFETY: each block is used within its layout, and freed once.
            unsafe {
                let block = Heap.alloc(layout);
                assert!(!block.is_null() && block.addr().is_multiple_of(layout.align()));
                block.write_bytes(step as u8, layout.size());
                live.push((block, layout, step as u8));
                if live.len() > 200 {
                    let (block, layout, mark) = live.swap_remove(random(3, 200));
                    assert!(
                        std::slice::from_raw_parts(block, layout.size()).iter().all(|&byte| byte == mark)
                    );
                    Heap.dealloc(block, layout);
                }
            }
        }
    }
}
