//! Lets another layer of communication count its calls as MPI's are: in one sequence with those, so that the compute
//! between calls, the peers and the hangs are told in the same way.

use std::sync::atomic::Ordering;

use mprof_probe::gate::Guard;
use mprof_probe::local::local;
use mprof_probe::stack::Origin;
use mprof_probe::{runtime, wall};
use mprof_record::layers::{Class, Function};
use mprof_record::trace::kind;
use mprof_record::{Marker, NO_PEER, NONE, Phase, role};

use super::channels::Channel;
use super::tally::{Outcome, Tally};
use super::wall_time::{self, HAS_GUEST, MPI_USERS};
use super::{gate, library, members, polling};

/// What a call is about to do.
#[derive(Clone, Copy)]
pub struct Intent {
    pub resource: u32,
    /// The world rank whose memory it reaches, or [`NO_PEER`].
    pub peer: i32,
    pub sent: u64,
    pub received: u64,
    pub is_root: bool,
}

/// The keeper tells samples in communication by this frame's section and by its marker.
#[unsafe(link_section = "mprof_mpi")]
#[inline(never)]
fn marked(forward: &mut dyn FnMut() -> usize) -> usize {
    let mut marker = 0u64;
    let place = &raw mut marker;
    // SAFETY: it is a variable of this frame.
    unsafe { place.write_volatile(Marker::Seen.word_at(place.addr() as u64)) };
    let result = forward();
    // SAFETY: as above.
    unsafe { place.write_volatile(0) };
    result
}

fn tally<'a, 'f>(
    guard: &'a mut Guard,
    function: impl FnOnce() -> &'f Function,
    origin: Origin,
) -> Option<Tally<'a>> {
    // SAFETY: each caller's guard has closed an open gate.
    let recorder = unsafe { gate::recorder(local(), guard) }?;
    let number = function().number;
    let cached = recorder.call(origin, number, 0);
    Some(Tally::new(recorder, cached, number))
}

/// A poll has failed if `forward` gives what `has_failed` says.
#[inline(always)]
pub fn count<'f>(
    function: impl Fn() -> &'f Function,
    origin: Origin,
    intent: Intent,
    forward: &mut dyn FnMut() -> usize,
    has_failed: impl FnOnce(usize) -> bool,
) -> usize {
    let mut guard = wall_time::has_guest().then(Guard::if_open).flatten();
    let Some(mut tally) = guard.as_mut().and_then(|guard| tally(guard, &function, origin)) else {
        return forward();
    };
    let (Intent { resource, peer, sent, received, is_root }, is_poll) =
        (intent, function().class == Class::Poll);
    tally.await_peer(peer);
    tally.enter(resource);
    let result = marked(forward);
    tally.leave(is_poll);
    if !tally.is_paused()
        && let Some(row) = tally.recorder.own.peers.get(peer)
    {
        row.one_sided_calls.add(1);
        row.one_sided_bytes_sent.add(sent);
        row.one_sided_bytes_received.add(received);
    }
    let role = match is_root {
        _ if is_poll && has_failed(result) => role::FAILED_POLL,
        true => role::ROOT,
        false => role::PLAIN,
    };
    let kind = if peer == NO_PEER { kind::PLAIN } else { kind::ONE_SIDED };
    tally.finish(Outcome {
        channel: resource,
        sent,
        received,
        kind,
        peer,
        ..Outcome::on(Channel::NONE, role)
    });
    result
}

/// Counts the call that starts the guest's library. `learn` then gives the rank and their number, unless it has failed.
pub fn start<'f>(
    function: impl FnOnce() -> &'f Function,
    origin: Origin,
    forward: &mut dyn FnMut() -> usize,
    learn: impl FnOnce(usize) -> Option<(u32, u32)>,
) -> usize {
    let mut guard = (!wall_time::has_guest()).then(Guard::if_open).flatten();
    guard.iter().for_each(|_| wall_time::prepare());
    let Some(mut tally) = guard.as_mut().and_then(|guard| tally(guard, function, origin)) else {
        return forward();
    };
    tally.enter(NONE);
    let result = marked(forward);
    tally.leave(false);
    if let Some((rank, size)) = runtime::contained(|| learn(result)).flatten() {
        let header = tally.recorder.record.header();
        header.rank.set(rank);
        header.world_size.set(size);
        polling::set_tick_length(header.clock().reading().nanoseconds_per_tick_since(header.origin()));
        HAS_GUEST.store(true, Ordering::Relaxed);
        wall_time::begin(&mut tally);
    }
    result
}

fn is_last() -> bool {
    HAS_GUEST.swap(false, Ordering::Relaxed) && MPI_USERS.load(Ordering::Relaxed) == 0
}

/// Counts the call that ends the guest's library.
pub fn end<'f>(
    function: impl FnOnce() -> &'f Function,
    origin: Origin,
    forward: &mut dyn FnMut() -> usize,
) -> usize {
    let mut guard = wall_time::has_guest().then(Guard::if_open).flatten();
    let Some(mut tally) = guard.as_mut().and_then(|guard| tally(guard, function, origin)) else {
        return forward();
    };
    let (header, is_last) = (tally.recorder.record.header(), is_last());
    // Open MPI's OpenSHMEM takes MPI with it.
    runtime::contained(members::let_go_of_world);
    if is_last {
        wall_time::stop_wall_clock(header, tally.recorder);
        wall::gather_last_figures();
    }
    tally.enter(NONE);
    let result = marked(forward);
    tally.leave(false);
    tally.finish(Outcome::on(Channel::NONE, role::PLAIN));
    let has_ended_mpi = !is_last && library::get().is_finalized();
    if has_ended_mpi {
        wall_time::stop_wall_clock(header, tally.recorder);
        header.wall_end.set(tally.start);
        wall::gather_last_figures();
    }
    if is_last || has_ended_mpi {
        tally.recorder.own.last_path = NONE;
        wall_time::announce_end(header);
    }
    result
}

/// For a library that ends itself as the process exits.
pub fn end_unseen() {
    if let Some(header) = runtime::header().filter(|header| header.phase() == Phase::Running && is_last()) {
        wall_time::end_wall_time(header);
        wall_time::announce_end(header);
    }
}
