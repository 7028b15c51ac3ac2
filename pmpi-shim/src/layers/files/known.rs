//! Remembers which file a descriptor or a path stands for, so that a call needs no lock to find its row.

use std::ffi::{CStr, c_int};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering::Relaxed};

use mprof_probe::gate::Guard;
use mprof_probe::index::{digest, mix};
use mprof_probe::{kernel, overhead, runtime, wall};
use mprof_record::OTHER;
use mprof_record::layers::Layer;

use super::names::{self, Kind, Named};

/// A higher one is looked up at each call.
const MOST_DESCRIPTORS: usize = 1 << 16;
const PATH_CELLS: usize = 1024;
const KINDS: [Kind; 4] = [Kind::Ignored, Kind::File, Kind::System, Kind::Pipe];
/// A code has the kind in its two lowest bits, and 1 + the resource in the rest. 0 is for what is unknown.
const OTHER_NUMBER: u32 = (1 << 14) - 1;
/// The kernel answers a null pointer, or -1, with an error. We must not read it first.
const PROGRAMS_ADDRESSES: RangeInclusive<usize> = 4096..=isize::MAX as usize;

static DESCRIPTORS: [AtomicU16; MOST_DESCRIPTORS] = [const { AtomicU16::new(0) }; MOST_DESCRIPTORS];
/// A digest of the path as it was spelled, with its code in the lowest bits.
static PATHS: [AtomicU64; PATH_CELLS] = [const { AtomicU64::new(0) }; PATH_CELLS];
/// How often the working directory has changed.
static MOVES: AtomicU64 = AtomicU64::new(0);

fn encode(Named { kind, resource }: Named) -> u16 {
    (resource.saturating_add(1).min(OTHER_NUMBER) as u16) << 2 | kind as u16
}

#[inline(always)]
fn decode(code: u16) -> Option<Named> {
    let number = u32::from(code >> 2);
    let resource = if number == OTHER_NUMBER { OTHER } else { number.checked_sub(1)? };
    Some(Named { kind: KINDS[usize::from(code & 3)], resource })
}

/// A child of `vfork` shares our memory, but has descriptors of its own.
fn is_the_rank() -> bool {
    runtime::header().is_some_and(|header| header.pid.get() == kernel::process_id())
}

#[cold]
#[inline(never)]
fn learn(name: &dyn Fn() -> Option<Named>) -> Option<Named> {
    let _guard = wall::is_running().then(Guard::briefly)??;
    is_the_rank().then(|| overhead::cold(name))??
}

#[inline(always)]
pub fn known_descriptor(descriptor: c_int) -> Option<Named> {
    decode(DESCRIPTORS.get(descriptor as usize)?.load(Relaxed))
}

/// The resource of a descriptor that is known to be a [`Kind::File`].
#[inline(always)]
pub fn known_file(descriptor: c_int) -> Option<u32> {
    let code = DESCRIPTORS.get(descriptor as usize)?.load(Relaxed);
    Some(decode(code).filter(|_| code & 3 == Kind::File as u16)?.resource)
}

#[inline(always)]
pub fn descriptor(descriptor: c_int) -> Option<Named> {
    known_descriptor(descriptor).or_else(|| new_descriptor(descriptor))
}

#[inline(never)]
fn new_descriptor(descriptor: c_int) -> Option<Named> {
    let named = learn(&|| names::of_descriptor(descriptor))?;
    DESCRIPTORS.get(descriptor as usize).inspect(|cell| cell.store(encode(named), Relaxed));
    Some(named)
}

/// `named` is what [`path`] gave.
pub fn note_opened(descriptor: c_int, named: Option<Named>) {
    let is_plain = |_: &Named| is_the_rank() && !names::is_pipe(descriptor);
    if let Some(cell) = DESCRIPTORS.get(descriptor as usize) {
        cell.store(named.filter(is_plain).map_or(0, encode), Relaxed);
    }
}

pub fn forget(descriptors: RangeInclusive<usize>) {
    let cells = DESCRIPTORS.iter().take(descriptors.end().saturating_add(1)).skip(*descriptors.start());
    cells.filter(|cell| cell.load(Relaxed) != 0).for_each(|cell| cell.store(0, Relaxed));
}

/// For a call that has no name to look up.
pub fn unnamed() -> Option<Named> {
    runtime::settings()?.is_on(Layer::Files).then_some(Named { kind: Kind::File, resource: OTHER })
}

pub fn note_move() {
    MOVES.fetch_add(1, Relaxed);
}

/// # Safety
/// `path` must be what the program has given for one.
#[inline(never)]
pub unsafe fn path(directory: c_int, path: usize) -> Option<Named> {
    (wall::is_running() && PROGRAMS_ADDRESSES.contains(&path)).then_some(())?;
    // SAFETY: the caller's promise.
    let path = unsafe { CStr::from_ptr(path as *const _) }.to_bytes();
    let name = || names::of_path(directory, path);
    if directory != libc::AT_FDCWD && !path.starts_with(b"/") {
        return learn(&name);
    }
    let (words, rest) = path.as_chunks();
    let last = rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let key = digest(words.iter().map(|&word| u64::from_ne_bytes(word)).chain([last, MOVES.load(Relaxed)]))
        & !0xffff;
    let cell = &PATHS[(mix(key) >> 40) as usize % PATH_CELLS];
    let known =
        Some(cell.load(Relaxed)).filter(|word| word & !0xffff == key).and_then(|word| decode(word as u16));
    known.or_else(|| learn(&name).inspect(|&named| cell.store(key | u64::from(encode(named)), Relaxed)))
}
