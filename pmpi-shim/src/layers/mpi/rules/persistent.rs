//! Starting persistent requests, and freeing requests.

use std::ffi::c_int;

use mprof_probe::hint::unlikely;
use mprof_record::layers::mpi::Parameter::*;
use mprof_record::trace::kind;
use mprof_record::{handle_kind, role};

use super::Rule;
use super::completion::save_handles;
use super::message::beginning;
use crate::layers::mpi::abi::Abi;
use crate::layers::mpi::call::{Call, SUCCESS};
use crate::layers::mpi::channels::Channel;
use crate::layers::mpi::requests::{Pending, REQUESTS, Work};
use crate::layers::mpi::tally::{Outcome, Tally};

pub struct Activate;

impl Rule for Activate {
    #[inline(always)]
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let (arguments, count) = (call.arguments, call.arguments.request_count());
        if !call.tally.recorder.own.scratch.make_room(count) {
            return arguments.forward();
        }
        // Open MPI may put a new request in the place of one that it starts.
        save_handles(&mut call, count);
        let result = call.forward();
        if unlikely(result != SUCCESS) {
            return call.finish_plain(result);
        }
        let template = |tally: &Tally<'_>, index: usize| {
            let pending = REQUESTS.find::<A>(tally.recorder.own.scratch.watched.get(index)?.handle).pending();
            pending.is_persistent.then_some(pending)
        };
        let first = (0..count).find_map(|index| template(&call.tally, index));
        let mut total = Outcome::on(first.map_or(Channel::NONE, |first| first.channel), role::PLAIN);
        for index in 0..count {
            let Some(mut pending) = template(&call.tally, index) else { continue };
            let received = if pending.work == Work::Collective { pending.received } else { 0 };
            let own = Outcome { sent: pending.sent, received, ..Outcome::on(pending.channel, role::PLAIN) };
            // Bytes go to their own channel's slot, and the call to that of its first request.
            pending.slot = (!call.tally.is_paused()).then(|| {
                let slot = call.tally.slot(own);
                slot.bytes_sent.add(own.sent);
                slot.bytes_received.add(own.received);
                slot
            });
            total.weight = total.weight.max(own.sent | own.received);
            let serial = call.tally.recorder.own.next_serial();
            let kind = match pending.work {
                Work::Send => kind::SEND,
                Work::Collective => kind::COLLECTIVE,
                Work::Receive | Work::FullReceive => kind::POST,
                _ => kind::PLAIN,
            };
            if kind == kind::SEND {
                call.tally.count_message(pending.peer, pending.sent);
            }
            if kind != kind::PLAIN {
                call.tally.trace_part(Outcome { received, ..beginning(kind, pending, serial) });
            }
            if let Some(handle) = arguments.handle_at(Requests, index) {
                REQUESTS.put::<A>(handle, serial, pending);
            }
        }
        call.tally.finish(total);
        result
    }
}

pub struct FreeRequest;

impl Rule for FreeRequest {
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let handle = call.arguments.handle_at(Requests, 0).unwrap_or(0);
        let entry = REQUESTS.find::<A>(handle);
        let (serial, pending) = (entry.serial(), entry.pending());
        // Beforehand, since another thread may get the handle at once.
        entry.set(0, Pending::new(Work::Idle, Channel::NONE));
        let result = call.forward();
        if result == SUCCESS {
            call.tally.row.freed[handle_kind::REQUEST].add(1);
            let own = &mut call.tally.recorder.own;
            own.scratch.finished.take(A::is_shared_request(handle, &own.predefined).into());
        } else {
            entry.set(serial, pending);
        }
        call.finish_plain(result)
    }
}
