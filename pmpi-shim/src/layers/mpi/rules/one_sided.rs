//! Puts, gets and accumulations.

use std::ffi::c_int;

use mprof_probe::hint::unlikely;
use mprof_record::layers::mpi::Parameter::*;
use mprof_record::trace::kind;
use mprof_record::{NO_PEER, role};

use super::Rule;
use crate::layers::mpi::abi::Abi;
use crate::layers::mpi::call::{Call, SUCCESS};
use crate::layers::mpi::requests::{Pending, Work};
use crate::layers::mpi::tally::Outcome;

pub struct OneSided;

impl Rule for OneSided {
    #[inline(always)]
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        call.tally.await_peer(call.peer(Target));
        let result = call.forward();
        if unlikely(result != SUCCESS) {
            return call.finish_plain(result);
        }
        let (channel, peer) = (call.channel(), call.peer(Target));
        let mut outcome = Outcome::on(channel, role::IDLE);
        if peer != NO_PEER {
            // With `MPI_NO_OP` the origin's buffer, count and type are ignored.
            let only_fetches = call.arguments.handle(Op) == Some(call.tally.recorder.own.predefined.no_op);
            let sent = if only_fetches { 0 } else { call.bytes(SendCount, SendType) };
            let received = call.bytes(RecvCount, RecvType);
            outcome =
                Outcome { sent, received, kind: kind::ONE_SIDED, peer, ..Outcome::on(channel, role::PLAIN) };
        }
        if !call.tally.is_paused()
            && let Some(row) = call.tally.recorder.own.peers.get(peer)
        {
            row.one_sided_calls.add(1);
            row.one_sided_bytes_sent.add(outcome.sent);
            row.one_sided_bytes_received.add(outcome.received);
        }
        call.tally.finish(outcome);
        let serial = call.new_serial();
        let sent = outcome.sent.max(outcome.received);
        call.remember(serial, Pending { sent, peer, ..Pending::new(Work::Other, channel) });
        result
    }
}
