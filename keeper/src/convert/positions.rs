//! Where each thread is now, and the time of the calls that have not returned.

use mprof_record::layers::Function;
use mprof_record::layers::mpi::{Class, FUNCTIONS};
use mprof_record::{NO_PEER, Position, Record, Thread};
use mprof_store::rank::{self, Awaited, Doing, Peer, RankFile, Slot};
use mprof_store::terms::Role;

use super::functions::Functions;
use super::open_calls;
use super::time::Time;

const STUCK_AFTER_NS: u64 = 2_000_000_000;
/// A run of failed polls is over when it has rested for as long as it had lasted, within these bounds.
const POLL_REST_NS: (u64, u64) = (100_000_000, 5_000_000_000);

/// The threads that have been at one thing for a while, each with the moment at which that began.
/// A long computation counts too: an older snapshot might show that rank in a call, as if deadlocked.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Stuck(Vec<(u32, u64)>);

impl Stuck {
    pub fn of(record: Record) -> Self {
        let time = Time::of(record.header());
        let since = |(thread, position)| (thread, doing(&position, time).1);
        let in_other_calls =
            open_calls::of_interest(record).into_iter().map(|(thread, open)| (thread, open.start));
        let threads = of_live_threads(record).into_iter().map(since).chain(in_other_calls);
        Self(threads.filter(|&(_, since)| time.ns_since(since) >= STUCK_AFTER_NS).collect())
    }
}

pub fn of_live_threads(record: Record) -> Vec<(u32, Position)> {
    let live = record.rows::<Thread>().filter(|(_, thread)| thread.thread_id.get() != 0);
    live.filter_map(|(number, thread)| Some((number, thread.position()?))).collect()
}

pub fn is_aborting(position: &Position) -> bool {
    let function = FUNCTIONS.get(position.function as usize);
    position.call_start.is_some() && function.is_some_and(|function| function.name == "MPI_Abort")
}

/// What a thread is doing, and since when.
fn doing(position: &Position, time: Time) -> (Doing, u64) {
    let is_poll =
        Function::numbered(position.function as usize).is_some_and(|function| function.class == Class::Poll);
    let still_polls = |&since: &u64| {
        let lasted = time.ns(position.last_end.saturating_sub(since));
        match position.call_start {
            Some(_) => is_poll,
            None => time.ns_since(position.last_end) <= lasted.clamp(POLL_REST_NS.0, POLL_REST_NS.1),
        }
    };
    match (position.polling_since.filter(still_polls), position.call_start) {
        (Some(since), _) => (Doing::Polling, since),
        (None, Some(start)) => (Doing::Calling, start),
        (None, None) => (Doing::Computing, position.last_end),
    }
}

pub fn fill(
    positions: &[(u32, Position)],
    time: Time,
    is_paused: bool,
    functions: &mut Functions,
    file: &mut RankFile,
) {
    for &(thread, ref position) in positions {
        let Position { path: site, resource, region, tag, has_more_peers, .. } = *position;
        let function = functions.row(position.function);
        let (doing, since) = doing(position, time);
        let for_ns = time.ns_since(since);
        file.positions.push(rank::Position {
            thread,
            doing,
            for_ns,
            function,
            site,
            path: None,
            resource,
            tag,
            has_more_peers,
            subject: String::new(),
        });
        if doing == Doing::Computing {
            continue;
        }
        let mut peers: Vec<i32> = position.peers.iter().copied().filter(|&peer| peer != NO_PEER).collect();
        peers.sort_unstable();
        peers.dedup();
        file.awaited.extend(peers.iter().map(|&peer| Awaited { thread, peer }));

        let Some(start) = position.call_start.filter(|_| !is_paused && !is_aborting(position)) else {
            continue;
        };
        let total_ns = time.ns_since(start);
        let role = Role::Unfinished;
        let unfinished = Slot { thread, function, site, resource, region, role, total_ns, ..Slot::default() };
        file.slots.push(Slot { greatest_ns: total_ns, ..unfinished });
        for rank in peers.iter().filter_map(|&peer| u32::try_from(peer).ok()) {
            let peer = peer_row(&mut file.peers, rank);
            let is_alone = peers.len() == 1 && !has_more_peers;
            *(if is_alone { &mut peer.blocked_ns } else { &mut peer.jointly_blocked_ns }) += total_ns;
        }
    }
}

fn peer_row(peers: &mut Vec<Peer>, rank: u32) -> &mut Peer {
    let row = peers.binary_search_by_key(&rank, |peer| peer.rank).unwrap_or_else(|row| {
        peers.insert(row, Peer { rank, ..Peer::default() });
        row
    });
    &mut peers[row]
}
