//! Waits and tests: which requests completed, and what they moved.

use std::ffi::c_int;

use mprof_probe::hint::{likely, rarely};
use mprof_record::layers::mpi::Parameter::*;
use mprof_record::layers::mpi::{self, Class, Completion};
use mprof_record::trace::kind;
use mprof_record::{ANY_PEER, NO_PEER, NONE, handle_kind, role};

use super::Rule;
use super::message::beginning;
use crate::layers::mpi::abi::{Abi, Status};
use crate::layers::mpi::call::{Call, SUCCESS};
use crate::layers::mpi::channels::Channel;
use crate::layers::mpi::library;
use crate::layers::mpi::requests::{Pending, Work};
use crate::layers::mpi::scratch::{Scratch, Watched};
use crate::layers::mpi::tally::{Outcome, Tally};

/// A call that may complete only a few of more requests than this looks up just those, afterwards.
const FEW_REQUESTS: usize = 16;

/// What a completion call has completed so far.
struct Harvest {
    outcome: Outcome,
    senders: usize,
    /// The destination of its sends: `NO_PEER` for none, `ANY_PEER` for several.
    receiver: i32,
    freed: u64,
    /// How many of its requests had been finished at once.
    finished: u64,
}

pub struct Complete;

impl Rule for Complete {
    #[inline(always)]
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let arguments = call.arguments;
        let mpi::Rule::Complete(completion) = arguments.row.rule else { return arguments.forward() };
        let (count, is_concurrent) = (arguments.request_count(), call.tally.is_concurrent());
        if !call.tally.recorder.own.scratch.make_room(count) {
            return arguments.forward();
        }
        let completes_all = completion == Completion::All && arguments.row.class == Class::Wait;
        let is_eager = count <= FEW_REQUESTS || completes_all || is_concurrent;
        let (channel, needs_statuses) = if is_eager {
            read_requests(&mut call, count, is_concurrent)
        } else {
            save_handles(&mut call, count);
            call.tally.await_peer(ANY_PEER);
            (NONE, true)
        };
        if needs_statuses && arguments.ignores_status() {
            arguments.lend_statuses(call.tally.recorder.own.scratch.statuses.as_mut_ptr().cast());
        }

        let result = call.forward_on(channel);
        if result == SUCCESS && arguments.row.class == Class::Poll && arguments.found_nothing() {
            call.tally.finish(Outcome { channel, ..Outcome::on(Channel::NONE, role::FAILED_POLL) });
            return result;
        }
        // Success gets a copy of its own, from which all handling of errors compiles away.
        if likely(result == SUCCESS) {
            collect(call, completion, count, is_eager, SUCCESS);
        } else {
            collect(call, completion, count, is_eager, result);
        }
        result
    }
}

/// Accounts for the requests that a call with this result has completed, and then for the call.
#[inline(always)]
fn collect<A: Abi>(
    mut call: Call<'_, A>,
    completion: Completion,
    count: usize,
    is_eager: bool,
    result: c_int,
) {
    let (arguments, is_concurrent) = (call.arguments, call.tally.is_concurrent());
    let errors_are_in_statuses =
        result != SUCCESS && library::get().error_class(result) == Some(A::ERR_IN_STATUS);
    // After any other error the outputs cannot be trusted, so the handles tell what is over.
    let is_sound = result == SUCCESS || errors_are_in_statuses;
    let completed = match completion {
        Completion::Any if is_sound => 1,
        Completion::Some if is_sound => arguments.integer_at(Completed, 0).map_or(0, |n| n.max(0) as usize),
        _ => count,
    };

    let outcome = Outcome::on(Channel::NONE, role::IDLE);
    let mut harvest = Harvest { outcome, senders: 0, receiver: NO_PEER, freed: 0, finished: 0 };
    let statuses = arguments.statuses();
    let Some(requests) = arguments.array(Requests) else { return settle(call.tally, harvest) };
    for position in 0..completed {
        let index = if is_sound { arguments.integer_at(Indices, position) } else { None };
        let index = index.map_or(position, |index| index as usize);
        let scratch = &call.tally.recorder.own.scratch;
        let Some(&watched) = scratch.watched.get(index).filter(|_| index < count) else {
            rarely();
            continue;
        };
        let Watched { handle, entry, serial } =
            if is_eager { watched } else { Watched::read::<A>(watched.handle) };
        let is_freed = requests.handle(index) != handle;
        harvest.freed += u64::from(is_freed);
        if serial == 0 {
            harvest.finished += u64::from(A::is_shared_request(handle, &call.tally.recorder.own.predefined));
            continue;
        }
        let status = || Some(statuses?.status(position));
        let error = errors_are_in_statuses.then(status).flatten().map_or(result, |status| status.error);
        let copy = scratch.copies.get(index).filter(|_| is_concurrent).copied();
        let pending = || copy.unwrap_or_else(|| entry.pending());
        if error == SUCCESS {
            entry.finish(serial, is_concurrent);
            reap::<A>(&mut call.tally, &mut harvest, serial, &pending(), status);
        } else if is_freed || errors_are_in_statuses && error != A::ERR_PENDING && pending().is_persistent {
            entry.finish(serial, is_concurrent);
        }
    }
    settle(call.tally, harvest);
}

/// Looks up every request. Gives the first one's channel, and whether any needs its status.
#[inline(always)]
fn read_requests<A: Abi>(call: &mut Call<'_, A>, count: usize, is_concurrent: bool) -> (u32, bool) {
    let (mut channel, mut needs_statuses, mut last_peer) = (NONE, false, NO_PEER);
    let Some(requests) = call.arguments.array(Requests) else { return (channel, needs_statuses) };
    let Tally { recorder, row, awaited, .. } = &mut call.tally;
    let Scratch { watched, copies, .. } = &mut recorder.own.scratch;
    for (index, watched) in watched.iter_mut().enumerate().take(count) {
        let handle = requests.handle(index);
        if A::is_shared_request(handle, &recorder.own.predefined) {
            *watched = Watched::unread(handle);
            continue;
        }
        *watched = Watched::read::<A>(handle);
        if watched.serial == 0 {
            continue;
        }
        if is_concurrent && let Some(copy) = copies.get_mut(index) {
            watched.entry.copy_to(copy);
        }
        let pending = watched.entry.pending();
        needs_statuses |= pending.work.needs_status();
        if channel == NONE {
            channel = pending.channel.row;
            row.tag.set(pending.tag as u32);
        }
        if pending.work != Work::Collective && std::mem::replace(&mut last_peer, pending.peer) != pending.peer
        {
            awaited.add(row, pending.peer);
        }
    }
    (channel, needs_statuses)
}

#[inline(always)]
pub(super) fn save_handles<A: Abi>(call: &mut Call<'_, A>, count: usize) {
    let (arguments, scratch) = (call.arguments, &mut call.tally.recorder.own.scratch);
    for (index, watched) in scratch.watched.iter_mut().take(count).enumerate() {
        watched.handle = arguments.handle_at(Requests, index).unwrap_or(0);
    }
}

/// Accounts for one request that has completed.
#[inline(always)]
fn reap<A: Abi>(
    tally: &mut Tally<'_>,
    harvest: &mut Harvest,
    serial: u64,
    pending: &Pending,
    status: impl Fn() -> Option<Status>,
) {
    let mut part = Outcome { sent: 0, ..beginning(kind::SEND_DONE, *pending, serial) };
    // The two common kinds go first, each with its own copy of `add`.
    if pending.work == Work::Receive
        && let Some(status) = status().filter(|status| likely(!status.is_cancelled))
    {
        (part.kind, part.peer, part.tag) = (kind::RECEIVE_DONE, pending.sender::<A>(status), status.tag);
        part.received = if status.source == A::PROC_NULL { 0 } else { status.bytes };
        return harvest.add(tally, pending, part);
    }
    if likely(pending.work == Work::Send) {
        let is_only = harvest.receiver == NO_PEER || harvest.receiver == pending.peer;
        harvest.receiver = if is_only { pending.peer } else { ANY_PEER };
        return harvest.add(tally, pending, part);
    }
    if pending.work != Work::Idle {
        (part.kind, part.received, part.weight) =
            rarer_end(pending.work, pending.received, pending.work.needs_status().then(status).flatten());
        harvest.add(tally, pending, part);
    }
}

/// The kind of event, the bytes received, and those that only weigh.
#[inline(never)]
fn rarer_end(work: Work, room: u64, status: Option<Status>) -> (u8, u64, u64) {
    match (work, status) {
        (Work::Receive, Some(_)) => (kind::CANCELLED, 0, 0),
        (Work::FullReceive, _) => (kind::RECEIVE_DONE, room, 0),
        (Work::FileRead, Some(status)) => (kind::FILE_DONE, status.bytes.min(room), 0),
        (Work::Collective, _) => (kind::COLLECTIVE_DONE, 0, room),
        _ => (kind::PLAIN, 0, 0),
    }
}

impl Harvest {
    #[inline(always)]
    fn add(&mut self, tally: &mut Tally<'_>, pending: &Pending, part: Outcome) {
        let outcome = &mut self.outcome;
        outcome.weight += (pending.sent).max(part.received).max(part.weight);
        if outcome.channel == NONE {
            outcome.channel = pending.channel.row;
        }
        if matches!(part.kind, kind::RECEIVE_DONE | kind::COLLECTIVE_DONE) {
            outcome.role = role::PLAIN;
        } else if outcome.role == role::IDLE && part.kind != kind::CANCELLED {
            outcome.role = role::SENDS_ONLY;
        }
        if part.kind == kind::RECEIVE_DONE {
            let senders = &mut tally.recorder.own.scratch.senders;
            if let Some((known, [free, ..])) = senders.split_at_mut_checked(self.senders)
                && known.iter().all(|&sender| sender != part.peer)
            {
                *free = part.peer;
                self.senders += 1;
            }
        }
        if likely(pending.slot.is_some()) {
            credit(tally, part.request, pending, part.received);
            if part.kind != kind::PLAIN {
                tally.trace_part(part);
            }
        }
    }
}

/// Adds received bytes to the call that began the transfer.
#[inline(always)]
pub(super) fn credit(tally: &mut Tally<'_>, serial: u64, pending: &Pending, bytes: u64) {
    if let Some(slot) = pending.slot.filter(|_| bytes != 0) {
        // A slot has one writer, so another thread's bytes go to our slot with the same key.
        let slot =
            if likely(tally.recorder.own.began(serial)) { slot } else { tally.recorder.slots.get(slot.key) };
        slot.bytes_received.add(bytes);
    }
}

#[inline(always)]
fn settle(mut tally: Tally<'_>, mut harvest: Harvest) {
    tally.row.freed[handle_kind::REQUEST].add(harvest.freed);
    harvest.outcome.weight += tally.recorder.own.scratch.finished.take(harvest.finished);
    if harvest.senders == 0 {
        tally.blame(harvest.receiver, true);
    }
    for index in 0..harvest.senders.min(tally.recorder.own.scratch.senders.len()) {
        tally.blame(tally.recorder.own.scratch.senders[index], harvest.senders == 1);
    }
    tally.finish(harvest.outcome);
}
