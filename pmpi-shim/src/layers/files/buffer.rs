//! Looks into glibc's `FILE`. The fields that are read here are part of its binary interface, since programs inline
//! `getc_unlocked`. Another thread may change them meanwhile, which can only make us time a call needlessly, or not.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mprof_probe::kernel::call;

const IS_ON_DESCRIPTOR: c_int = 0x2000;
const READS_PUSHED_BACK: c_int = 0x100;

#[repr(C)]
struct Fields {
    flags: c_int,
    read: usize,
    read_end: usize,
    read_start: usize,
    write_start: usize,
    write: usize,
    write_end: usize,
    start: usize,
    end: usize,
    saved_start: usize,
    pushed_back: usize,
    saved_end: usize,
    markers: usize,
    next: usize,
    descriptor: c_int,
}

/// For a few descriptors: 1 + the kernel's offset, above the descriptor's own bits. It holds while only
/// `fscanf` refills the buffer.
static OFFSETS: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

#[derive(Clone, Copy)]
pub struct Stream {
    fields: *const Fields,
    pub descriptor: c_int,
}

macro_rules! field {
    ($fields:expr, $name:ident) => {
        // SAFETY: the promise made to `Stream::at`.
        unsafe { (&raw const (*$fields).$name).read_volatile() }
    };
}

impl Stream {
    /// `None` for null, and for a stream in memory.
    ///
    /// # Safety
    /// The stream must stay open for as long as the result is used.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Option<Self> {
        let fields = Some(address as *const Fields).filter(|fields| !fields.is_null())?;
        let descriptor =
            (field!(fields, flags) & IS_ON_DESCRIPTOR != 0).then(|| field!(fields, descriptor))?;
        (descriptor >= 0).then_some(Self { fields, descriptor })
    }

    /// Whether writing so much only fills the buffer.
    #[inline(always)]
    pub fn has_room_for(self, bytes: usize) -> bool {
        field!(self.fields, write_end).saturating_sub(field!(self.fields, write)) >= bytes
    }

    #[inline(always)]
    pub fn holds(self, bytes: usize) -> bool {
        field!(self.fields, read_end).saturating_sub(field!(self.fields, read)) >= bytes
    }

    /// How much a read up to the delimiter takes, if the buffer holds that, or `most` bytes before it.
    #[inline(always)]
    pub fn line(self, delimiter: u8, most: usize) -> Option<usize> {
        const ONES: u64 = u64::MAX / 255;
        let (from, to) = (field!(self.fields, read), field!(self.fields, read_end));
        (field!(self.fields, start) <= from && from < to && to <= field!(self.fields, end)).then_some(())?;
        let length = most.min(to - from);
        let in_word = |at: usize| {
            // SAFETY: the word lies within the buffer.
            let word =
                unsafe { ((from + at) as *const u64).read_unaligned() } ^ (ONES * u64::from(delimiter));
            let zeroes = word.wrapping_sub(ONES) & !word & ONES << 7;
            (zeroes != 0).then(|| at + zeroes.trailing_zeros() as usize / 8 + 1)
        };
        let in_words = (0..length / 8).find_map(|word| in_word(8 * word));
        // SAFETY: so does the byte.
        let in_rest =
            || (length / 8 * 8..length).find(|at| unsafe { *((from + at) as *const u8) } == delimiter);
        in_words.or_else(|| Some(in_rest()? + 1)).or((length == most).then_some(most))
    }

    fn unread(self) -> usize {
        let is_pushed_back = field!(self.fields, flags) & READS_PUSHED_BACK != 0;
        let saved = field!(self.fields, saved_end).saturating_sub(field!(self.fields, saved_start));
        field!(self.fields, read_end).saturating_sub(field!(self.fields, read))
            + if is_pushed_back { saved } else { 0 }
    }

    fn offset_cell(self) -> &'static AtomicU64 {
        &OFFSETS[self.descriptor as usize % OFFSETS.len()]
    }

    #[inline(always)]
    pub fn forget_offset(self) {
        if self.offset_cell().load(Relaxed) != 0 {
            self.offset_cell().store(0, Relaxed);
        }
    }

    fn ask_for_offset(self) -> u64 {
        // SAFETY: the call takes no pointers, and moves nothing.
        let offset = unsafe { call(libc::SYS_lseek, [self.descriptor as usize, 0, libc::SEEK_CUR as usize]) };
        let offset = offset.unwrap_or(0) as u64;
        self.offset_cell().store((offset + 1) << 16 | u64::from(self.descriptor as u16), Relaxed);
        offset
    }

    /// Call it before `fscanf`, which does not say how much it has read.
    pub fn mark(self) -> Mark {
        let known =
            Some(self.offset_cell().load(Relaxed)).filter(|&cell| cell as u16 == self.descriptor as u16);
        let offset =
            known.and_then(|cell| (cell >> 16).checked_sub(1)).unwrap_or_else(|| self.ask_for_offset());
        Mark { offset, unread: self.unread(), end: field!(self.fields, read_end) }
    }

    /// A refill that goes unnoticed counts with the next one.
    pub fn read_since(self, mark: Mark) -> usize {
        let was_refilled = self.unread() > mark.unread || field!(self.fields, read_end) != mark.end;
        let fetched = if was_refilled { self.ask_for_offset().saturating_sub(mark.offset) } else { 0 };
        (fetched as usize + mark.unread).saturating_sub(self.unread())
    }
}

#[derive(Clone, Copy)]
pub struct Mark {
    offset: u64,
    unread: usize,
    end: usize,
}
