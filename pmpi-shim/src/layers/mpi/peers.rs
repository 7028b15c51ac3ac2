//! One thread's dealings with each other rank.

use mprof_probe::hint::likely;
use mprof_probe::table::Table;
use mprof_probe::{heap, runtime};
use mprof_record::layers::Layer;
use mprof_record::{Loss, NO_PEER, Peer, Record};

const RECENT_PEERS: usize = 256;

pub struct Peers {
    table: Table<Peer>,
    /// The last peer used, for each value of a rank's low bits.
    recent: Box<[(i32, &'static Peer); RECENT_PEERS]>,
}

impl Peers {
    pub fn new(record: Record, thread: u32) -> Self {
        let table = Table::new(record, thread, Layer::Mpi);
        Self { recent: heap::array((NO_PEER, table.sink)), table }
    }

    /// `None` unless `rank` is one of this world.
    #[inline(always)]
    pub fn get(&mut self, rank: i32) -> Option<&'static Peer> {
        let (recent, row) = self.recent[usize::try_from(rank).ok()? % RECENT_PEERS];
        Some(if likely(recent == rank) { row } else { self.other(rank) })
    }

    #[inline(never)]
    fn other(&mut self, rank: i32) -> &'static Peer {
        let row = self.table.find_or_add(Peer { rank: rank as u64, ..Peer::default() }, usize::MAX);
        let row = row.unwrap_or_else(|| {
            runtime::note_in(Layer::Mpi, Loss::Peers);
            self.table.sink
        });
        self.recent[rank as usize % RECENT_PEERS] = (rank, row);
        row
    }
}
