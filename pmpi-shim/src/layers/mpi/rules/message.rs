//! Sends, receives and probes.

use std::ffi::c_int;

use mprof_probe::hint::{likely, unlikely};
use mprof_probe::runtime;
use mprof_record::layers::mpi::Mode;
use mprof_record::layers::mpi::Parameter::*;
use mprof_record::trace::kind;
use mprof_record::{Loss, NO_PEER, role};

use super::Rule;
use crate::layers::mpi::abi::Abi;
use crate::layers::mpi::call::{Call, SUCCESS};
use crate::layers::mpi::requests::{MATCHED, Pending, Work};
use crate::layers::mpi::tally::Outcome;

pub struct Message;

/// The receiving side of a call, as far as it is known beforehand.
#[inline(always)]
fn expected<A: Abi>(call: &Call<'_, A>) -> Pending {
    match call.arguments.handle_at(Matched, 0) {
        Some(message) => MATCHED.find::<A>(message).pending(),
        None => {
            let tag = call.arguments.integer(RecvTag).unwrap_or(0);
            Pending { peer: call.peer(Source), tag, ..Pending::new(Work::Receive, call.channel()) }
        }
    }
}

impl Rule for Message {
    #[inline(always)]
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let arguments = call.arguments;
        let (mode, receives) = (arguments.row.mode, arguments.has(RecvType));
        let (mut incoming, mut destination) = (expected(&call), call.peer(Dest));
        let was_on_stranger = call.tally.is_on_stranger();
        if mode == Mode::Blocking {
            call.tally.await_peer(incoming.peer);
            call.tally.await_peer(if destination == incoming.peer { NO_PEER } else { destination });
            call.tally
                .row
                .tag
                .set(arguments.integer(SendTag).filter(|_| !receives).unwrap_or(incoming.tag) as u32);
            call.want_status();
        }
        let result = call.forward_on(incoming.channel.row);
        if unlikely(result != SUCCESS) {
            return call.finish_plain(result);
        }
        if was_on_stranger && !arguments.has(Matched) {
            // A communicator that we had not seen is known by now.
            (incoming, destination) = (expected(&call), call.peer(Dest));
        }

        let partitions = arguments.count(Partitions).unwrap_or(1);
        let outgoing = Pending {
            sent: if destination == NO_PEER { 0 } else { partitions * call.bytes(SendCount, SendType) },
            peer: destination,
            tag: arguments.integer(SendTag).unwrap_or(0),
            ..Pending::new(Work::Send, incoming.channel)
        };
        let lacks_status = mode == Mode::Nonblocking && arguments.has(Dest) && !A::DESCRIBES_EXCHANGES;
        if receives && (arguments.has(Partitions) || lacks_status) && incoming.peer != NO_PEER {
            if lacks_status {
                runtime::note(Loss::ExchangeSizes);
            }
            incoming.work = Work::FullReceive;
            incoming.received = partitions * call.bytes(RecvCount, RecvType);
        }
        match mode {
            Mode::Blocking => finish_blocking(call, outgoing, incoming),
            Mode::Persistent => prepare(call, if receives { incoming } else { outgoing }),
            _ => begin(call, outgoing, incoming),
        }
        result
    }
}

/// The event of a send or receive as it begins.
#[inline(always)]
pub(super) fn beginning(kind: u8, transfer: Pending, request: u64) -> Outcome {
    let role = if transfer.peer == NO_PEER { role::IDLE } else { role::PLAIN };
    Outcome {
        kind,
        sent: transfer.sent,
        peer: transfer.peer,
        tag: transfer.tag,
        request,
        ..Outcome::on(transfer.channel, role)
    }
}

#[inline(always)]
fn finish_blocking<A: Abi>(mut call: Call<'_, A>, outgoing: Pending, incoming: Pending) {
    let send = beginning(kind::SEND, outgoing, 0);
    call.tally.count_message(outgoing.peer, outgoing.sent);
    if !call.arguments.has(RecvType) {
        call.tally.blame(outgoing.peer, true);
        call.tally.finish(send);
        return;
    }
    let mut receive = beginning(kind::RECEIVE, incoming, 0);
    // A matched message may come from a probe that we did not see, so its status decides.
    if let Some(status) = call.arguments.status().filter(|status| likely(status.source != A::PROC_NULL)) {
        receive.peer = incoming.sender::<A>(status);
        (receive.tag, receive.received, receive.role) = (status.tag, status.bytes, role::PLAIN);
    }
    call.tally.blame(if receive.peer == NO_PEER { outgoing.peer } else { receive.peer }, true);
    finish_pair(&mut call, send, receive);
}

#[inline(always)]
fn finish_pair<A: Abi>(
    call: &mut Call<'_, A>,
    send: Outcome,
    receive: Outcome,
) -> Option<&'static mprof_record::Slot> {
    let mut both = Outcome { sent: send.sent, ..receive };
    if send.peer != NO_PEER {
        call.tally.trace_part(send);
        both.role = role::PLAIN;
    }
    call.tally.finish_apart(both, receive)
}

#[inline(always)]
fn begin<A: Abi>(mut call: Call<'_, A>, outgoing: Pending, incoming: Pending) {
    let serial = call.new_serial();
    call.tally.count_message(outgoing.peer, outgoing.sent);
    let (mut pending, slot) = if call.arguments.has(RecvType) {
        let work = if incoming.work == Work::Idle { Work::Receive } else { incoming.work };
        let slot = finish_pair(
            &mut call,
            beginning(kind::SEND, outgoing, 0),
            beginning(kind::POST, incoming, serial),
        );
        (Pending { sent: outgoing.sent, work, ..incoming }, slot)
    } else {
        (outgoing, call.tally.finish(beginning(kind::SEND, outgoing, serial)))
    };
    if pending.peer == NO_PEER && !call.arguments.has(Matched) {
        pending.work = Work::Idle;
    }
    call.remember(serial, Pending { slot, ..pending });
}

fn prepare<A: Abi>(mut call: Call<'_, A>, mut pending: Pending) {
    if pending.peer == NO_PEER {
        pending.work = Work::Idle;
    }
    let serial = call.new_serial();
    call.remember(serial, Pending { is_persistent: true, ..pending });
    call.finish_plain(SUCCESS);
}

pub struct Probe;

impl Rule for Probe {
    #[inline(always)]
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let (arguments, source) = (call.arguments, call.peer(Source));
        call.tally.await_peer(source);
        call.tally.row.tag.set(arguments.integer(RecvTag).unwrap_or(0) as u32);
        call.want_status();
        let result = call.forward();
        let status = if result == SUCCESS && !arguments.found_nothing() { arguments.status() } else { None };
        let Some(status) = status else { return call.finish_plain(result) };

        let channel = call.channel();
        let (peer, tag) = (channel.members.peer::<A>(status.source), status.tag);
        if let Some(message) = arguments.handle_at(Matched, 0).filter(|_| peer != NO_PEER) {
            MATCHED.put::<A>(message, 0, Pending { peer, tag, ..Pending::new(Work::Receive, channel) });
        }
        call.tally.blame(peer, true);
        let role = if peer == NO_PEER { role::IDLE } else { role::PLAIN };
        call.tally.finish(Outcome { peer, tag, ..Outcome::on(channel, role) });
        result
    }
}
