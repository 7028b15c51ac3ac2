//! The bounded ring through which one thread's events reach the keeper.

use std::ptr::NonNull;

use crate::{Block, Counter, Record};

/// The values of [`Event::kind`].
pub mod kind {
    /// A call that moved no message of its own, such as a wait, a probe or file I/O.
    pub const PLAIN: u8 = 0;
    /// `count` failed polls from one path. Where a loop polls from several, they share its span in turn.
    pub const FAILED_POLLS: u8 = 1;
    /// A message left for `peer`. With a `request`, a [`SEND_DONE`] follows.
    pub const SEND: u8 = 2;
    /// A blocking receive: `peer`, `tag` and `received` are those of the message.
    pub const RECEIVE: u8 = 3;
    /// A non-blocking receive was posted. A [`RECEIVE_DONE`] or a [`CANCELLED`] may follow.
    pub const POST: u8 = 4;
    pub const SEND_DONE: u8 = 5;
    /// `resource`, `peer`, `tag` and `received` are those of the message.
    pub const RECEIVE_DONE: u8 = 6;
    pub const CANCELLED: u8 = 7;
    /// `peer` is the root, if any. With a `request`, a [`COLLECTIVE_DONE`] follows.
    pub const COLLECTIVE: u8 = 8;
    pub const COLLECTIVE_DONE: u8 = 9;
    /// One-sided access to the target `peer`.
    pub const ONE_SIDED: u8 = 10;
    /// `path` holds the region's number.
    pub const REGION_BEGIN: u8 = 11;
    pub const REGION_END: u8 = 12;
    /// A non-blocking file access completed; `sent` and `received` belong to the call that began it.
    pub const FILE_DONE: u8 = 13;
    /// A thread joins a parallel region, which `path` names, or has done its own part of it.
    pub const PARALLEL_BEGIN: u8 = 14;
    pub const PARALLEL_END: u8 = 15;
}

/// A call, or a part of one. A call's parts come just before it, with the same times and path:
/// `MPI_Sendrecv` is a [`kind::SEND`] part and a [`kind::RECEIVE`] call; `MPI_Waitall` is a part for each
/// request and a [`kind::PLAIN`] call. Each byte appears in one event only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Event {
    pub start: u64,
    pub end: u64,
    pub sent: u64,
    pub received: u64,
    /// Unique in the rank; 0 for a blocking call, and for a send that the library finished at once.
    /// The low 16 bits are the number of the thread that began it, the rest that thread's count.
    pub request: u64,
    pub path: u32,
    pub resource: u32,
    /// A world rank, or one of [`crate::NO_PEER`], [`crate::ANY_PEER`] and [`crate::FOREIGN_PEER`].
    /// A send or receive with no peer is no message.
    pub peer: i32,
    pub tag: i32,
    /// How many calls this event stands for: 0 for a part and for a region, else 1 or the failed polls.
    pub count: u32,
    pub function: u16,
    pub kind: u8,
}

#[repr(C, align(64))]
struct OwnLine(Counter);

#[repr(C)]
struct Cursors {
    written: OwnLine,
    read: OwnLine,
    dropped: OwnLine,
}

/// One thread writes a ring, and the keeper reads it.
#[derive(Debug)]
pub struct Ring {
    cursors: NonNull<Cursors>,
    events: NonNull<Event>,
    /// A power of two.
    capacity: u64,
    /// The writer may go this far without looking at the reader's cache line.
    writable_until: u64,
}

// SAFETY: the ring's memory is never unmapped, and the cursors order all access to it.
unsafe impl Send for Ring {}

impl Ring {
    /// The size of the block for a ring of `capacity` events, a power of two.
    pub const fn bytes_for(capacity: usize) -> usize {
        size_of::<Cursors>() + capacity * size_of::<Event>()
    }

    pub fn open(record: Record, block: Block) -> Option<Self> {
        let memory = record.block(block)?;
        let capacity = 1 << ((memory.len() - size_of::<Cursors>()) / size_of::<Event>()).ilog2();
        let cursors = memory.cast::<Cursors>();
        // SAFETY: a block is at least a page, so the events start within it.
        Some(Self { cursors, events: unsafe { cursors.add(1).cast() }, capacity, writable_until: 0 })
    }

    #[inline(always)]
    fn cursors(&self) -> &'static Cursors {
        // SAFETY: the block starts with the cursors, for which any bytes are valid.
        unsafe { self.cursors.as_ref() }
    }

    #[inline(always)]
    fn place(&self, cursor: u64) -> NonNull<Event> {
        // SAFETY: the index is below the capacity.
        unsafe { self.events.add((cursor & (self.capacity - 1)) as usize) }
    }

    /// Drops the event, and counts it, if the ring is full.
    #[inline(always)]
    pub fn push(&mut self, event: Event) {
        let cursors = self.cursors();
        let written = cursors.written.0.get();
        if written >= self.writable_until {
            self.writable_until = cursors.read.0.acquire() + self.capacity;
            if written >= self.writable_until {
                return cursors.dropped.0.add(1);
            }
        }
        // SAFETY: the reader is done with this place, and does not return before it is published.
        unsafe { self.place(written).write(event) };
        cursors.written.0.publish(written + 1);
    }

    /// Hands over all published events, oldest first, and frees their places.
    pub fn drain(&mut self, mut take: impl FnMut(Event)) {
        let cursors = self.cursors();
        let (read, written) = (cursors.read.0.get(), cursors.written.0.acquire());
        let end = written.min(read + self.capacity);
        for cursor in read..end {
            // SAFETY: the writer published this event, and leaves it alone until `read` passes it.
            take(unsafe { self.place(cursor).read() });
        }
        cursors.read.0.publish(end);
    }

    pub fn dropped(&self) -> u64 {
        self.cursors().dropped.0.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::Clock;

    #[test]
    fn a_full_ring_drops_the_newest_events_and_counts_them() {
        let (record, _descriptor) = Record::create(1 << 20, Clock::Monotonic).unwrap();
        let block = record.allocate(Ring::bytes_for(128)).unwrap();
        let (mut writer, mut reader) =
            (Ring::open(record, block).unwrap(), Ring::open(record, block).unwrap());
        let mut starts = Vec::new();
        for batch in [0..130, 200..210] {
            batch.for_each(|start| writer.push(Event { start, ..Event::default() }));
            reader.drain(|event| starts.push(event.start));
        }
        assert_eq!(starts, (0..128).chain(200..210).collect::<Vec<_>>());
        assert_eq!(reader.dropped(), 2);
    }
}
