//! The shared memory itself: a header, a directory of pages, and pages that each hold rows of one table.
//!
//! Pages are handed out in order and never taken back, so tables only grow, rows never move, and
//! memory is touched only as it is needed.

use std::io;
use std::marker::PhantomData;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, Ordering, fence};

use crate::cell::Extent;
use crate::clock::Clock;
use crate::layers::Layer;
use crate::{Counter, Header, Text};

pub const PAGE_BYTES: usize = 4096;
/// The owner of the tables that all threads share.
pub const SHARED: u32 = 0xff_ffff;
const MAGIC: u64 = u64::from_le_bytes(*b"mprofrec");
const LEAST_PAGES: usize = 16;
/// A text that outruns this many reads is no name that anybody will look for.
const MOST_TRIES_FOR_A_TEXT: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Object = 1,
    Site,
    Caller,
    Path,
    Resource,
    Region,
    Slot,
    Stretch,
    Peer,
    Visit,
    Thread,
    Teamwork,
    FunctionName,
    Remark,
}

/// A row of a table.
///
/// # Safety
/// Any bytes must be a valid value, and the type must fit in a page.
pub unsafe trait Row: Sync + 'static {
    const TABLE: Table;
}

/// The last quarter of the record is kept for the rows that make totals exact when all else is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    Detail,
    Essential,
}

/// A run of whole pages, packed so that a [`Counter`] can hold it. Never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block(pub u64);

/// A mapping of the record. It is never unmapped, so its rows live as long as the process.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    base: NonNull<u8>,
    pages: usize,
}

// SAFETY: shared fields are atomic, and the others are written once, before their row is published.
unsafe impl Send for Record {}
// SAFETY: as above.
unsafe impl Sync for Record {}

impl Record {
    /// The caller keeps `bytes` within `ulimit -f`, which holds for this memory too.
    pub fn create(bytes: usize, clock: Clock) -> io::Result<(Self, OwnedFd)> {
        if bytes < LEAST_PAGES * PAGE_BYTES {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"mprof-record".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        let file = unsafe { std::fs::File::from_raw_fd(descriptor) };
        file.set_len(bytes as u64)?;
        let record = Self::map(descriptor, bytes)?;
        let (header, origin) = (record.header(), clock.reading());
        header.next_page.store(record.first_free_page() as u32, Ordering::Relaxed);
        header.clock.set(clock as u32);
        header.origin_ticks.set(origin.ticks);
        header.origin_monotonic_ns.set(origin.monotonic_ns);
        header.pid.set(std::process::id());
        header.magic.publish(MAGIC);
        Ok((record, file.into()))
    }

    pub fn open(descriptor: BorrowedFd<'_>) -> io::Result<Self> {
        let bytes = std::fs::File::from(descriptor.try_clone_to_owned()?).metadata()?.len() as usize;
        let not_a_record = || io::Error::new(io::ErrorKind::InvalidData, "not the record of a rank");
        if bytes < LEAST_PAGES * PAGE_BYTES {
            return Err(not_a_record());
        }
        let record = Self::map(descriptor.as_raw_fd(), bytes)?;
        if record.header().magic.acquire() == MAGIC { Ok(record) } else { Err(not_a_record()) }
    }

    fn map(descriptor: i32, bytes: usize) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel picks the address, so no other mapping is touched.
        let base =
            unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, libc::MAP_SHARED, descriptor, 0) };
        let Some(mapped) = NonNull::new(base.cast()).filter(|_| base != libc::MAP_FAILED) else {
            return Err(io::Error::last_os_error());
        };
        // SAFETY: the range is the new mapping. The advice keeps it out of the job's core files.
        unsafe { libc::madvise(base, bytes, libc::MADV_DONTDUMP) };
        Ok(Self { base: mapped, pages: bytes / PAGE_BYTES })
    }

    pub fn header(self) -> &'static Header {
        // SAFETY: the first page holds the header, for which any bytes are valid.
        unsafe { self.base.cast().as_ref() }
    }

    /// A word for each page: its table, its owner and how many rows it holds.
    fn directory(self) -> &'static [Counter] {
        // SAFETY: the pages after the header are set aside for these words.
        unsafe { std::slice::from_raw_parts(self.page(1).cast().as_ptr(), self.pages) }
    }

    fn first_free_page(self) -> usize {
        1 + (self.pages * size_of::<Counter>()).div_ceil(PAGE_BYTES)
    }

    fn page(self, number: usize) -> NonNull<u8> {
        assert!(number < self.pages);
        // SAFETY: the page is within the mapping.
        unsafe { self.base.add(number * PAGE_BYTES) }
    }

    fn take_pages(self, count: usize, priority: Priority) -> Option<usize> {
        let limit = if priority == Priority::Essential { self.pages } else { self.pages - self.pages / 4 };
        let advance = |next: u32| (next as usize + count <= limit).then_some(next + count as u32);
        let first = self.header().next_page.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance);
        first.ok().map(|first| first as usize)
    }

    /// Counts bytes of detail against a layer's share, unless they would exceed it.
    pub fn charge(self, layer: Layer, bytes: usize) -> bool {
        let share = self.pages * PAGE_BYTES / crate::layers::RECORD_PARTS * layer.description().record_share;
        let add =
            |used: u32| Some(used as usize + bytes).filter(|&used| used <= share).map(|used| used as u32);
        self.header().layer_bytes[layer as usize]
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, add)
            .is_ok()
    }

    /// How many bytes remain for rows and blocks of [`Priority::Detail`].
    pub fn spare_bytes(self) -> usize {
        let used = self.header().next_page.load(Ordering::Relaxed) as usize;
        (self.pages - self.pages / 4).saturating_sub(used) * PAGE_BYTES
    }

    /// Zeroed, page-aligned memory; `None` when the record is full.
    pub fn allocate(self, bytes: usize) -> Option<Block> {
        let count = bytes.div_ceil(PAGE_BYTES).max(1);
        self.take_pages(count, Priority::Detail).map(|first| Block((first as u64) << 32 | count as u64))
    }

    /// The memory of a block; `None` for 0 and for one that lies outside the record.
    pub fn block(self, block: Block) -> Option<NonNull<[u8]>> {
        let (first, count) = ((block.0 >> 32) as usize, block.0 as u32 as usize);
        (count > 0 && first >= self.first_free_page() && first + count <= self.pages)
            .then(|| NonNull::slice_from_raw_parts(self.page(first), count * PAGE_BYTES))
    }

    /// Gives a block its memory now, where the kernel can (Linux 5.14 and later).
    pub fn populate(self, block: Block) {
        if let Some(memory) = self.block(block) {
            // SAFETY: the range is within the mapping, and the advice changes no content.
            unsafe { libc::madvise(memory.cast().as_ptr(), memory.len(), libc::MADV_POPULATE_WRITE) };
        }
    }

    /// Empty for a range that lies outside the record.
    fn bytes(self, offset: u32, length: usize) -> &'static [AtomicU8] {
        if offset as usize + length > self.pages * PAGE_BYTES {
            return &[];
        }
        // SAFETY: the range is within the mapping.
        unsafe { std::slice::from_raw_parts(self.base.as_ptr().add(offset as usize).cast(), length) }
    }

    pub fn text(self, text: &Text) -> Vec<u8> {
        let mut tries = 0;
        loop {
            let extent = text.extent();
            let bytes = self.bytes(extent.offset, extent.length.into());
            let copy = bytes.iter().map(|byte| byte.load(Ordering::Relaxed)).collect();
            fence(Ordering::Acquire);
            tries += 1;
            if text.extent() == extent || tries == MOST_TRIES_FOR_A_TEXT {
                return copy;
            }
        }
    }

    /// The published rows of a table, each with its owner: a thread's number, or [`SHARED`].
    pub fn rows<R: Row>(self) -> impl Iterator<Item = (u32, &'static R)> {
        let used = (self.header().next_page.load(Ordering::Relaxed) as usize).min(self.pages);
        self.directory()[..used].iter().enumerate().flat_map(move |(page, entry)| {
            let entry = entry.acquire();
            let count = if entry >> 56 == R::TABLE as u64 { entry as u32 as usize } else { 0 };
            let count = count.min(PAGE_BYTES / size_of::<R>());
            // SAFETY: the rows lie within their page, and `Row` makes any bytes valid.
            let rows = unsafe { std::slice::from_raw_parts(self.page(page).cast::<R>().as_ptr(), count) };
            rows.iter().map(move |row| ((entry >> 32) as u32 & SHARED, row))
        })
    }
}

/// The one writer of a table, or of texts.
#[derive(Debug)]
pub struct Appender<R> {
    record: Record,
    owner: u32,
    page: usize,
    /// Rows, or bytes of text, in that page.
    filled: usize,
    length: u32,
    row: PhantomData<R>,
}

impl<R> Appender<R> {
    pub fn new(record: Record, owner: u32) -> Self {
        Self { record, owner, page: 0, filled: PAGE_BYTES, length: 0, row: PhantomData }
    }

    /// The number that the next row will have.
    pub fn next_number(&self) -> u32 {
        self.length
    }

    fn reserve(&mut self, bytes: usize, priority: Priority) -> Option<NonNull<u8>> {
        if self.filled + bytes > PAGE_BYTES {
            self.page = self.record.take_pages(1, priority)?;
            self.filled = 0;
        }
        // SAFETY: `filled` is within the page.
        let place = unsafe { self.record.page(self.page).add(self.filled) };
        self.filled += bytes;
        Some(place)
    }
}

impl<R: Row> Appender<R> {
    /// For a layer's detail; `None` also when that has had its share.
    pub fn push_for(&mut self, layer: Layer, row: R) -> Option<&'static R> {
        self.record.charge(layer, size_of::<R>()).then(|| self.push(row, Priority::Detail))?
    }

    /// `None` when the record is full.
    pub fn push(&mut self, row: R, priority: Priority) -> Option<&'static R> {
        let place = self.reserve(size_of::<R>(), priority)?.cast::<R>();
        // SAFETY: the place is aligned, is this appender's alone, and has no reader until it is published.
        let row = unsafe {
            place.write(row);
            place.as_ref()
        };
        let count = (self.filled / size_of::<R>()) as u64;
        self.record.directory()[self.page]
            .publish((R::TABLE as u64) << 56 | u64::from(self.owner) << 32 | count);
        self.length += 1;
        Some(row)
    }
}

/// The two halves that a text takes turns in as it is rewritten, so that a reader finds one of them whole.
#[derive(Debug, Default)]
pub struct TextRoom {
    offsets: [u32; 2],
    capacity: usize,
}

impl Appender<Text> {
    fn room_for(&mut self, bytes: usize) -> Option<u32> {
        self.reserve(bytes, Priority::Detail)
            .map(|place| (place.addr().get() - self.record.base.addr().get()) as u32)
    }

    fn publish(&self, text: &Text, offset: u32, version: u16, bytes: &[u8]) {
        fence(Ordering::Release);
        let cells = self.record.bytes(offset, bytes.len());
        cells.iter().zip(bytes).for_each(|(cell, &byte)| cell.store(byte, Ordering::Relaxed));
        text.set(Extent { offset, version, length: bytes.len() as u16 });
    }

    /// Stores up to a page of bytes. The text is empty when the record is full.
    pub fn store(&mut self, bytes: &[u8]) -> Text {
        let (text, bytes) = (Text::default(), &bytes[..bytes.len().min(PAGE_BYTES)]);
        if let Some(offset) = (!bytes.is_empty()).then(|| self.room_for(bytes.len())).flatten() {
            self.publish(&text, offset, 0, bytes);
        }
        text
    }

    /// As [`Self::store`], but however often a text is rewritten, it takes little more than its longest value.
    pub fn rewrite(&mut self, text: &Text, room: &mut TextRoom, bytes: &[u8]) {
        let bytes = &bytes[..bytes.len().min(PAGE_BYTES)];
        if bytes.len() > room.capacity {
            let capacity = bytes.len().next_power_of_two();
            let Some(offsets) = self.room_for(capacity).zip(self.room_for(capacity)) else { return };
            *room = TextRoom { offsets: offsets.into(), capacity };
        }
        let version = text.extent().version.wrapping_add(1);
        self.publish(text, room.offsets[usize::from(version % 2)], version, bytes);
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use super::*;
    use crate::Peer;

    fn peer(rank: u64) -> Peer {
        Peer { rank, ..Peer::default() }
    }

    #[test]
    fn a_second_mapping_sees_each_owners_rows_in_order() {
        let (record, descriptor) = Record::create(1 << 20, Clock::Monotonic).unwrap();
        let mut appenders = [Appender::new(record, 0), Appender::new(record, 1)];
        for rank in 0..1000 {
            appenders[rank as usize % 2].push(peer(rank), Priority::Detail).unwrap();
        }
        let name = Appender::new(record, SHARED).store(b"halo");

        let reader = Record::open(descriptor.as_fd()).unwrap();
        let odd: Vec<_> = reader.rows::<Peer>().filter(|row| row.0 == 1).map(|row| row.1.rank).collect();
        assert_eq!(odd, (1..1000).step_by(2).collect::<Vec<_>>());
        assert_eq!(reader.text(&name), b"halo");
    }

    #[test]
    fn a_text_rewritten_without_end_takes_bounded_room() {
        let (record, _descriptor) = Record::create(1 << 20, Clock::Monotonic).unwrap();
        let (mut texts, mut room, spare) =
            (Appender::new(record, SHARED), TextRoom::default(), record.spare_bytes());
        let (text, neighbour) = (texts.store(b"first"), texts.store(b"neighbour"));
        for step in 0..100_000 {
            let name = step.to_string().repeat(step % 13);
            texts.rewrite(&text, &mut room, name.as_bytes());
            assert_eq!(record.text(&text), name.as_bytes());
        }
        assert_eq!(record.text(&neighbour), b"neighbour");
        assert_eq!(spare - record.spare_bytes(), PAGE_BYTES);
    }

    #[test]
    fn a_layer_stops_at_its_share() {
        let (record, _descriptor) = Record::create(1 << 20, Clock::Monotonic).unwrap();
        let (layer, mut peers) = (Layer::ALL[0], Appender::new(record, 0));
        assert!(record.charge(
            layer,
            (1 << 20) / crate::layers::RECORD_PARTS * layer.description().record_share
                - 2 * size_of::<Peer>()
        ));
        assert_eq!((0..5).filter_map(|rank| peers.push_for(layer, peer(rank))).count(), 2);
        assert!(peers.push(peer(7), Priority::Detail).is_some());
    }

    #[test]
    fn a_record_full_of_detail_still_takes_essential_rows() {
        let (record, _descriptor) = Record::create(LEAST_PAGES * PAGE_BYTES, Clock::Monotonic).unwrap();
        let mut peers = Appender::new(record, 0);
        while peers.push(peer(0), Priority::Detail).is_some() {}
        assert_eq!(record.allocate(1), None);
        assert!(peers.push(peer(7), Priority::Essential).is_some());
        assert_eq!(record.rows::<Peer>().last().unwrap().1.rank, 7);
    }
}
