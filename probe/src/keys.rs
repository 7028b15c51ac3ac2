//! The keys by which a thread finds the rows of its tables.

use mprof_record::{Peer, Slot, SlotKey, Stretch, Teamwork};

use crate::index::{Keyed, mix};

impl Keyed for Slot {
    type Key = SlotKey;

    #[inline(always)]
    fn key(&self) -> SlotKey {
        self.key
    }

    #[inline(always)]
    fn hash(key: SlotKey) -> u64 {
        let kind = u64::from(key.function) << 16 | u64::from(key.size_class) << 8 | u64::from(key.role);
        mix(mix(u64::from(key.path) << 32 | kind) ^ (u64::from(key.resource) << 20) ^ u64::from(key.region))
    }
}

impl Keyed for Stretch {
    type Key = (u32, u32);

    #[inline(always)]
    fn key(&self) -> (u32, u32) {
        (self.after, self.before)
    }

    #[inline(always)]
    fn hash((after, before): (u32, u32)) -> u64 {
        mix(u64::from(after) << 24 ^ u64::from(before))
    }
}

impl Keyed for Peer {
    type Key = u64;

    #[inline(always)]
    fn key(&self) -> u64 {
        self.rank
    }

    #[inline(always)]
    fn hash(rank: u64) -> u64 {
        mix(rank)
    }
}

impl Keyed for Teamwork {
    type Key = u32;

    #[inline(always)]
    fn key(&self) -> u32 {
        self.path
    }

    #[inline(always)]
    fn hash(path: u32) -> u64 {
        mix(path.into())
    }
}
