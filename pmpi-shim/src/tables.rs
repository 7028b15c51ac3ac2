//! One thread's tables in the record, with what it takes to find a row, add one, or spill.

use mprof_record::{
    Appender, Counter, Loss, NO_PEER, NONE, OTHER, Peer, Priority, Record, Row, Slot, SlotKey, Stretch,
};

use crate::{gate, runtime};
use mprof_probe::hint::likely;
use mprof_probe::index::{Index, Keyed};

const MOST_SLOTS: usize = 65_536;
/// Past this, new slots give up their channel, so that a churn of communicators leaves room for sites.
const MOST_SLOTS_WITH_CHANNEL: usize = 32_768;
const RECENT_PEERS: usize = 256;
const MOST_STRETCHES: usize = 65_536;

struct Table<R: 'static> {
    index: Index<R>,
    appender: Appender<R>,
    /// Takes what the record has no room for. No one reads it.
    sink: &'static R,
}

impl<R: Row + Keyed + Default> Table<R> {
    fn new(record: Record, thread: u32) -> Self {
        Self {
            index: Index::default(),
            appender: Appender::new(record, thread),
            sink: Box::leak(Box::default()),
        }
    }

    /// Finds the row with the key of `row`, or adds that while the table is below `limit`.
    fn find_or_add(&mut self, row: R, limit: usize) -> Option<&'static R> {
        self.index.find(row.key()).or_else(|| {
            let priority = if limit == usize::MAX { Priority::Essential } else { Priority::Detail };
            let row = (self.index.count() < limit).then(|| self.appender.push(row, priority))??;
            gate::cold(|| self.index.insert(row));
            Some(row)
        })
    }
}

pub struct Tables {
    slots: Table<Slot>,
    stretches: Table<Stretch>,
    peers: Table<Peer>,
    /// The last peer used, for each value of a rank's low bits.
    recent_peers: [(i32, &'static Peer); RECENT_PEERS],
}

impl Tables {
    /// # Safety
    /// `place` must be valid for writes.
    pub unsafe fn build(place: *mut Self, record: Record, thread: u32) {
        // SAFETY: the caller's promise. These are all the fields.
        unsafe {
            (&raw mut (*place).slots).write(Table::new(record, thread));
            (&raw mut (*place).stretches).write(Table::new(record, thread));
            (&raw mut (*place).peers).write(Table::new(record, thread));
            for index in 0..RECENT_PEERS {
                (&raw mut (*place).recent_peers[index]).write((NO_PEER, (*place).peers.sink));
            }
        }
    }

    pub fn sinks(&self) -> (&'static Slot, &'static Stretch) {
        (self.slots.sink, self.stretches.sink)
    }

    #[inline(never)]
    pub fn slot(&mut self, key: SlotKey) -> &'static Slot {
        self.slots.index.find(key).unwrap_or_else(|| self.add_slot(key))
    }

    #[cold]
    fn add_slot(&mut self, key: SlotKey) -> &'static Slot {
        let mut add = |key, limit| {
            self.slots
                .find_or_add(Slot { key, least_ticks: Counter::new(u64::MAX), ..Slot::default() }, limit)
        };
        let spill = |loss| move || runtime::note(loss);
        let channel = if key.resource == NONE { NONE } else { OTHER };
        add(key, MOST_SLOTS_WITH_CHANNEL)
            .or_else(|| {
                (channel != key.resource).then(spill(Loss::Channels));
                add(SlotKey { resource: channel, ..key }, MOST_SLOTS)
            })
            .or_else(|| {
                spill(Loss::Slots)();
                add(SlotKey { path: OTHER, resource: channel, region: NONE, ..key }, usize::MAX)
            })
            .unwrap_or_else(|| {
                spill(Loss::Threads)();
                self.slots.sink
            })
    }

    #[inline(never)]
    pub fn stretch(&mut self, after: u32, before: u32) -> &'static Stretch {
        let stretch = |after, before| Stretch { after, before, ..Stretch::default() };
        self.stretches.find_or_add(stretch(after, before), MOST_STRETCHES).unwrap_or_else(|| {
            runtime::note(Loss::Stretches);
            self.stretches.find_or_add(stretch(OTHER, OTHER), usize::MAX).unwrap_or(self.stretches.sink)
        })
    }

    /// `None` unless `rank` is one of this world.
    #[inline(always)]
    pub fn peer(&mut self, rank: i32) -> Option<&'static Peer> {
        let (recent, row) = self.recent_peers[usize::try_from(rank).ok()? % RECENT_PEERS];
        Some(if likely(recent == rank) { row } else { self.other_peer(rank) })
    }

    #[inline(never)]
    fn other_peer(&mut self, rank: i32) -> &'static Peer {
        let row = self.peers.find_or_add(Peer { rank: rank as u64, ..Peer::default() }, i32::MAX as usize);
        let row = row.unwrap_or_else(|| {
            runtime::note(Loss::Peers);
            self.peers.sink
        });
        self.recent_peers[rank as usize % RECENT_PEERS] = (rank, row);
        row
    }
}
