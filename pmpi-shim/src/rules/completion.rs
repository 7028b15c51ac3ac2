//! Starting, completing and freeing requests.

use std::ffi::c_int;
use std::sync::atomic::Ordering;

use mprof_record::functions::Parameter::*;
use mprof_record::functions::{self, Class, Completion};
use mprof_record::trace::kind;
use mprof_record::{ANY_PEER, NO_PEER, NONE, handle_kind, role};

use super::Rule;
use super::message::beginning;
use crate::abi::{Abi, Status};
use crate::call::{Call, Outcome, SUCCESS, Tally};
use crate::channels::Channel;
use crate::library;
use crate::requests::{Entry, IS_CONCURRENT, Pending, REQUESTS, Work};

/// A call that may complete only a few of more requests than this looks up just those, afterwards.
const FEW_REQUESTS: usize = 16;

/// A request as it was before the call, which overwrites its handle.
#[derive(Clone, Copy)]
struct Watched {
    handle: usize,
    entry: &'static Entry,
    /// 0 if it is null, inactive, already finished or unknown.
    serial: u64,
    pending: Pending,
}

/// A thread's room for the duration of a call. It grows to the longest list of requests.
#[derive(Default)]
pub struct Scratch {
    pub status: [u64; 4],
    /// Of sends that the library finished at once, until a completion call takes them.
    pub finished_bytes: u64,
    statuses: Vec<u64>,
    watched: Vec<Watched>,
    handles: Vec<usize>,
    /// The distinct peers of the completed receives, as far as they fit.
    senders: [i32; 32],
}

impl Watched {
    #[inline(always)]
    fn new(handle: usize) -> Self {
        let entry = REQUESTS.find(handle);
        Self { handle, entry, serial: entry.serial(), pending: entry.pending() }
    }
}

/// What a completion call has completed so far.
struct Harvest {
    outcome: Outcome,
    senders: usize,
    /// The destination of its sends: `NO_PEER` for none, `ANY_PEER` for several.
    receiver: i32,
    freed: u64,
}

pub struct Complete;

impl Rule for Complete {
    #[inline(always)]
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let arguments = call.arguments;
        let functions::Rule::Complete(completion) = arguments.row.rule else { return arguments.forward() };
        let count = arguments.request_count();
        let completes_all = completion == Completion::All && arguments.row.class == Class::Wait;
        let is_eager = count <= FEW_REQUESTS || completes_all || IS_CONCURRENT.load(Ordering::Relaxed);
        let (channel, needs_statuses) =
            if is_eager { watch(&mut call, count) } else { save_handles(&mut call, count) };
        if needs_statuses && arguments.ignores_status() {
            if completion == Completion::Any || !arguments.has(Length) {
                call.want_status();
            } else {
                let room = &mut call.tally.recorder.scratch.statuses;
                if room.len() < count * 4 {
                    room.resize(count * 4, 0);
                }
                arguments.lend_statuses(room.as_mut_ptr());
            }
        }

        let result = call.forward_on(channel);
        if result == SUCCESS && arguments.row.class == Class::Poll && arguments.found_nothing() {
            call.tally.finish(Outcome::on(channel, role::FAILED_POLL));
            return result;
        }
        let errors_are_in_statuses =
            result != SUCCESS && library::get().error_class(result) == Some(A::ERR_IN_STATUS);
        let completed = match completion {
            Completion::All => count,
            Completion::Any if result == SUCCESS => 1,
            Completion::Some if result == SUCCESS || errors_are_in_statuses => {
                arguments.integer_at(Completed, 0).map_or(0, |completed| completed.max(0) as usize)
            }
            _ => 0,
        };

        let outcome = Outcome::on(Channel::NONE, role::IDLE);
        let mut harvest = Harvest { outcome, senders: 0, receiver: NO_PEER, freed: 0 };
        for position in 0..completed {
            let index = arguments.integer_at(Indices, position).map_or(position, |index| index as usize);
            let scratch = &call.tally.recorder.scratch;
            let watched = match is_eager {
                true => scratch.watched.get(index).copied(),
                false => scratch.handles.get(index).map(|&handle| Watched::new(handle)),
            };
            let Some(watched) = watched else { continue };
            let is_freed = arguments.handle_at(Requests, index) != Some(watched.handle);
            harvest.freed += u64::from(is_freed);
            if watched.serial == 0 {
                continue;
            }
            let has_status =
                matches!(watched.pending.work, Work::Receive | Work::FileRead) || errors_are_in_statuses;
            let status = if has_status { arguments.status(position) } else { None };
            let error = status.filter(|_| errors_are_in_statuses).map_or(result, |status| status.error);
            if error == SUCCESS {
                watched.entry.finish(watched.serial);
                reap::<A>(&mut call.tally, &mut harvest, &watched, status);
            } else if is_freed
                || errors_are_in_statuses && error != A::ERR_PENDING && watched.pending.is_persistent
            {
                watched.entry.finish(watched.serial);
            }
        }
        if completion == Completion::Any && result != SUCCESS {
            harvest.freed += u64::from(any_was_freed(&call, count, is_eager));
        }
        settle(call.tally, harvest);
        result
    }
}

/// Looks up every request. Gives the first one's channel, and whether any needs its status.
#[inline(always)]
fn watch<A: Abi>(call: &mut Call<'_, A>, count: usize) -> (Channel, bool) {
    let (mut channel, mut needs_statuses, mut last_peer) = (Channel::NONE, false, NO_PEER);
    call.tally.recorder.scratch.watched.clear();
    for index in 0..count {
        let watched = Watched::new(call.arguments.handle_at(Requests, index).unwrap_or(0));
        let pending = &watched.pending;
        if watched.serial != 0 {
            needs_statuses |= matches!(pending.work, Work::Receive | Work::FileRead);
            if channel.row == NONE {
                channel = pending.channel;
                call.tally.recorder.row.tag.set(pending.tag as u32);
            }
            if pending.work != Work::Collective
                && std::mem::replace(&mut last_peer, pending.peer) != pending.peer
            {
                call.tally.await_peer(pending.peer);
            }
        }
        call.tally.recorder.scratch.watched.push(watched);
    }
    (channel, needs_statuses)
}

#[inline(always)]
fn save_handles<A: Abi>(call: &mut Call<'_, A>, count: usize) -> (Channel, bool) {
    let (arguments, handles) = (call.arguments, &mut call.tally.recorder.scratch.handles);
    handles.clear();
    handles.extend((0..count).map(|index| arguments.handle_at(Requests, index).unwrap_or(0)));
    call.tally.await_peer(ANY_PEER);
    (Channel::NONE, true)
}

#[inline(always)]
fn any_was_freed<A: Abi>(call: &Call<'_, A>, count: usize, is_eager: bool) -> bool {
    let scratch = &call.tally.recorder.scratch;
    let before = |index: usize| match is_eager {
        true => scratch.watched.get(index).map(|watched| watched.handle),
        false => scratch.handles.get(index).copied(),
    };
    (0..count).any(|index| before(index) != call.arguments.handle_at(Requests, index))
}

/// Accounts for one request that has completed.
#[inline(always)]
fn reap<A: Abi>(tally: &mut Tally<'_>, harvest: &mut Harvest, watched: &Watched, status: Option<Status>) {
    let pending = &watched.pending;
    let mut part = Outcome { sent: 0, ..beginning(kind::SEND_DONE, *pending, watched.serial) };
    match (pending.work, status) {
        (Work::Idle, _) => return,
        (Work::Receive, Some(status)) if status.is_cancelled => part.kind = kind::CANCELLED,
        (Work::Receive, Some(status)) => {
            part.kind = kind::RECEIVE_DONE;
            part.peer = pending.channel.members.peer::<A>(status.source);
            (part.tag, part.received) =
                (status.tag, if status.source == A::PROC_NULL { 0 } else { status.bytes });
        }
        (Work::PartitionedReceive, _) => (part.kind, part.received) = (kind::RECEIVE_DONE, pending.received),
        (Work::FileRead, Some(status)) => {
            (part.kind, part.received) = (kind::FILE_DONE, status.bytes.min(pending.received))
        }
        (Work::Collective, _) => (part.kind, part.weight) = (kind::COLLECTIVE_DONE, pending.received),
        (Work::Send, _) => {
            let is_only = harvest.receiver == NO_PEER || harvest.receiver == pending.peer;
            harvest.receiver = if is_only { pending.peer } else { ANY_PEER };
        }
        _ => part.kind = kind::PLAIN,
    }

    let outcome = &mut harvest.outcome;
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
        let senders = &mut tally.recorder.scratch.senders;
        if !senders.iter().take(harvest.senders).any(|&sender| sender == part.peer)
            && let Some(place) = senders.get_mut(harvest.senders)
        {
            *place = part.peer;
            harvest.senders += 1;
        }
    }
    if pending.slot.is_some() {
        credit(tally, watched.serial, pending, part.received);
        if part.kind != kind::PLAIN {
            tally.trace_part(part);
        }
    }
}

/// Adds received bytes to the call that began the transfer.
#[inline(always)]
pub(super) fn credit(tally: &mut Tally<'_>, serial: u64, pending: &Pending, bytes: u64) {
    if let Some(slot) = pending.slot.filter(|_| bytes != 0) {
        // A slot has one writer, so another thread's bytes go to our slot with the same key.
        let slot = if tally.recorder.began(serial) { slot } else { tally.recorder.tables.slot(slot.key) };
        slot.bytes_received.add(bytes);
    }
}

#[inline(always)]
fn settle(mut tally: Tally<'_>, mut harvest: Harvest) {
    tally.recorder.row.freed[handle_kind::REQUEST].add(harvest.freed);
    harvest.outcome.weight += std::mem::take(&mut tally.recorder.scratch.finished_bytes);
    if harvest.senders == 0 {
        tally.blame(harvest.receiver, true);
    }
    for index in 0..harvest.senders.min(tally.recorder.scratch.senders.len()) {
        tally.blame(tally.recorder.scratch.senders[index], harvest.senders == 1);
    }
    tally.finish(harvest.outcome);
}

pub struct Activate;

impl Rule for Activate {
    #[inline(always)]
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let (arguments, count) = (call.arguments, call.arguments.request_count());
        // Open MPI may put a new request in the place of one that it starts.
        save_handles(&mut call, count);
        let result = call.forward();
        if result != SUCCESS {
            return call.finish_plain(result);
        }
        let template = |tally: &Tally<'_>, index: usize| {
            let pending = REQUESTS.find(*tally.recorder.scratch.handles.get(index)?).pending();
            pending.is_persistent.then_some(pending)
        };
        let first = (0..count).find_map(|index| template(&call.tally, index));
        let mut total = Outcome::on(first.map_or(Channel::NONE, |first| first.channel), role::PLAIN);
        for index in 0..count {
            let Some(mut pending) = template(&call.tally, index) else { continue };
            let received = if pending.work == Work::Collective { pending.received } else { 0 };
            let own = Outcome { sent: pending.sent, received, ..Outcome::on(pending.channel, role::PLAIN) };
            // Bytes go to their own channel's slot, and the call to that of its first request.
            pending.slot = (!call.tally.recorder.is_paused).then(|| {
                let slot = call.tally.slot(own);
                slot.bytes_sent.add(own.sent);
                slot.bytes_received.add(own.received);
                slot
            });
            total.weight = total.weight.max(own.sent | own.received);
            let serial = call.tally.recorder.next_serial();
            let kind = match pending.work {
                Work::Send => kind::SEND,
                Work::Collective => kind::COLLECTIVE,
                Work::Receive | Work::PartitionedReceive => kind::POST,
                _ => kind::PLAIN,
            };
            if kind == kind::SEND {
                call.tally.count_message(pending.peer, pending.sent);
            }
            if kind != kind::PLAIN {
                call.tally.trace_part(Outcome { received, ..beginning(kind, pending, serial) });
            }
            if let Some(handle) = arguments.handle_at(Requests, index) {
                REQUESTS.find_or_add(handle).set(serial, pending);
            }
        }
        call.tally.finish(total);
        result
    }
}

pub struct FreeRequest;

impl Rule for FreeRequest {
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let entry =
            call.arguments.handle_at(Requests, 0).map_or(Entry::vacant(), |handle| REQUESTS.find(handle));
        let (serial, pending) = (entry.serial(), entry.pending());
        // Beforehand, since another thread may get the handle at once.
        entry.set(0, Pending::new(Work::Idle, Channel::NONE));
        let result = call.forward();
        if result == SUCCESS {
            call.tally.recorder.row.freed[handle_kind::REQUEST].add(1);
        } else {
            entry.set(serial, pending);
        }
        call.finish_plain(result)
    }
}
