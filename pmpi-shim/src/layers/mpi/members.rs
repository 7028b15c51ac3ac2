//! The members of a communicator, window or file, as world ranks.

use std::collections::BTreeMap;
use std::sync::Mutex;

use mprof_probe::hint::likely;
use mprof_probe::index::digest;
use mprof_probe::{heap, lock};
use mprof_record::{ANY_PEER, FOREIGN_PEER, NO_PEER};

use super::abi::Abi;
use super::library::{self, Group};

/// The members of a channel. Equal ones are stored once and never freed, so a request may outlive its
/// communicator, and making communicators in a loop takes no memory.
pub struct Members {
    pub own_rank: u32,
    pub local_size: u32,
    /// Of the group that ranks in calls refer to: the remote one, if there is one.
    pub peer_count: u32,
    pub is_inter: bool,
    /// The world ranks of that group are `first + stride * rank` if `listed` is empty.
    first: i32,
    stride: i32,
    listed: Vec<i32>,
    pub local_digest: u64,
    /// The same on both sides of an intercommunicator.
    pub digest: u64,
}

impl Members {
    /// The world rank of a call's source, destination or target.
    #[inline(always)]
    pub fn peer<A: Abi>(&self, rank: i32) -> i32 {
        if rank as u32 >= self.peer_count {
            if rank == A::ANY_SOURCE { ANY_PEER } else { NO_PEER }
        } else if likely(self.listed.is_empty()) {
            self.first + self.stride * rank
        } else {
            self.listed.get(rank as usize).copied().unwrap_or(NO_PEER)
        }
    }
}

pub static NOBODY: Members = Members {
    own_rank: 0,
    local_size: 0,
    peer_count: 0,
    is_inter: false,
    first: 0,
    stride: 0,
    listed: Vec::new(),
    local_digest: 0,
    digest: 0,
};

/// The group that world ranks refer to.
pub enum World {
    Unknown,
    Held(Group),
    /// Within `MPI_Finalize`, where a group that we held would never be freed.
    AskedEachTime,
}

static WORLD: Mutex<World> = Mutex::new(World::Unknown);

/// The old group is freed.
/// For when MPI may have ended unseen, so that the group must not be freed.
pub fn let_go_of_world() {
    let mut world = lock(&WORLD);
    if matches!(*world, World::Held(_)) {
        std::mem::forget(std::mem::replace(&mut *world, World::AskedEachTime));
    }
}

pub fn set_world(world: World) {
    let old = std::mem::replace(&mut *lock(&WORLD), world);
    drop(old);
}

fn world_ranks(group: &Group) -> Option<Vec<i32>> {
    let held = match &*lock(&WORLD) {
        World::Unknown => return None,
        World::Held(world) => Some(world.handle()),
        World::AskedEachTime => None,
    };
    let library = library::get();
    let mut ranks = match held {
        Some(world) => group.ranks_in(world),
        None => group.ranks_in(library.group_of_communicator(library.predefined.comm_world)?.handle()),
    }?;
    ranks.iter_mut().filter(|rank| **rank < 0).for_each(|rank| *rank = FOREIGN_PEER);
    Some(ranks)
}

fn valid(handle: usize) -> Option<usize> {
    library::get().can_query(handle).then_some(handle)
}

pub fn of_communicator(handle: usize) -> Option<&'static Members> {
    let library = library::get();
    let local = library.group_of_communicator(valid(handle)?)?;
    // Open MPI searches the world for each member, which is too slow for the world itself.
    if handle == library.predefined.comm_world {
        return Some(stored(local.own_rank()?, heap::collected(0..local.size()?)?, None));
    }
    let remote = match library.remote_group(handle) {
        Some(remote) => Some(world_ranks(&remote)?),
        None => None,
    };
    Some(stored(local.own_rank()?, world_ranks(&local)?, remote))
}

pub fn of_window(handle: usize) -> Option<&'static Members> {
    of_group(&library::get().group_of_window(valid(handle)?)?)
}

pub fn of_file(handle: usize) -> Option<&'static Members> {
    of_group(&library::get().group_of_file(valid(handle)?)?)
}

fn of_group(group: &Group) -> Option<&'static Members> {
    Some(stored(group.own_rank()?, world_ranks(group)?, None))
}

fn stored(own_rank: i32, local: Vec<i32>, remote: Option<Vec<i32>>) -> &'static Members {
    static STORED: Mutex<BTreeMap<(u64, u64), &'static Members>> = Mutex::new(BTreeMap::new());
    let digest_of = |ranks: &[i32]| digest(ranks.iter().map(|&rank| rank as u64));
    let (local_size, local_digest, is_inter) = (local.len() as u32, digest_of(&local), remote.is_some());
    let both_digests = local_digest ^ remote.as_deref().map_or(0, digest_of);
    let peers = remote.unwrap_or(local);
    lock(&STORED).entry((local_digest, both_digests)).or_insert_with(|| {
        let first = peers.first().copied().unwrap_or(0);
        let stride = peers.get(1).map_or(0, |second| second - first);
        let is_regular = peers.windows(2).all(|pair| pair[1] - pair[0] == stride);
        Box::leak(Box::new(Members {
            own_rank: own_rank as u32,
            local_size,
            peer_count: peers.len() as u32,
            is_inter,
            first,
            stride,
            listed: if is_regular { Vec::new() } else { peers },
            local_digest,
            digest: both_digests,
        }))
    })
}
