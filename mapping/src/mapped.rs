//! For files that we map ourselves, in a process that has its own handler of `SIGBUS`.

use std::fs::File;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::zeros;

/// The head of a list that only grows, so that a signal handler can walk it.
static FIRST: OnceLock<&'static Mapped> = OnceLock::new();

/// It is never unmapped.
pub struct Mapped {
    mapping: memmap2::Mmap,
    is_blank: AtomicBool,
    next: OnceLock<&'static Mapped>,
}

impl Mapped {
    pub fn new(file: &File) -> Option<&'static Self> {
        // SAFETY: the bytes may change if the file does. They are only parsed, with every offset checked
        // against their length, which stays; and `blank_file_at` keeps all of them readable.
        let mapping = unsafe { memmap2::Mmap::map(file) }.ok()?;
        let new = &*Box::leak(Box::new(Self { mapping, is_blank: false.into(), next: OnceLock::new() }));
        let mut link = &FIRST;
        while link.set(new).is_err() {
            link = &link.get()?.next;
        }
        Some(new)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.mapping
    }

    /// The file was truncated, and what has been read from it since is void.
    pub fn is_blank(&self) -> bool {
        self.is_blank.load(Ordering::Relaxed)
    }
}

/// For the handler of `SIGBUS`. True if the address lay in a mapped file, and can now be read.
pub fn blank_file_at(address: usize) -> bool {
    let mut all = std::iter::successors(FIRST.get(), |mapped| mapped.next.get());
    let holds = |bytes: &[u8]| address.wrapping_sub(bytes.as_ptr().addr()) < bytes.len();
    let Some(Mapped { mapping, is_blank, .. }) = all.find(|mapped| holds(mapped.bytes())) else {
        return false;
    };
    is_blank.store(true, Ordering::Relaxed);
    // SAFETY: the range is exactly this file's mapping.
    unsafe { zeros::put_over(mapping.as_ptr().addr(), mapping.len()) }
}
