//! Collectives: what their arguments describe, where those are significant on this rank.

use std::ffi::c_int;
use std::rc::Rc;

use mprof_probe::hint::unlikely;
use mprof_probe::overhead;
use mprof_record::layers::mpi::Parameter::{self, *};
use mprof_record::layers::mpi::{self, Mode, Shape};
use mprof_record::trace::kind;
use mprof_record::{NO_PEER, role};

use super::Rule;
use crate::layers::mpi::abi::Abi;
use crate::layers::mpi::call::{Call, SUCCESS};
use crate::layers::mpi::library::{self, Neighbours};
use crate::layers::mpi::requests::{Pending, Work};
use crate::layers::mpi::tally::Outcome;

/// The parameters that describe one of the two buffers.
#[derive(Clone, Copy)]
struct Side {
    count: Parameter,
    counts: Parameter,
    datatype: Parameter,
    datatypes: Parameter,
}

const OUT: Side = Side { count: SendCount, counts: SendCounts, datatype: SendType, datatypes: SendTypes };
const IN: Side = Side { count: RecvCount, counts: RecvCounts, datatype: RecvType, datatypes: RecvTypes };

impl Side {
    /// The bytes for or from one rank.
    #[inline(always)]
    fn block<A: Abi>(self, call: &mut Call<'_, A>, rank: usize) -> u64 {
        let arguments = call.arguments;
        match arguments.count(self.count).or_else(|| arguments.count_at(self.counts, rank)) {
            None | Some(0) => 0,
            Some(count) => call.bytes_of(
                count,
                arguments.handle(self.datatype).or_else(|| arguments.handle_at(self.datatypes, rank)),
            ),
        }
    }

    #[inline(always)]
    fn all<A: Abi>(self, call: &mut Call<'_, A>, ranks: u32) -> u64 {
        match call.arguments.has(self.count) {
            true => self.block(call, 0) * u64::from(ranks),
            false => (0..ranks as usize).map(|rank| self.block(call, rank)).sum(),
        }
    }

    #[inline(always)]
    fn among<A: Abi>(self, call: &mut Call<'_, A>, are_real: &[bool]) -> u64 {
        (0..are_real.len()).filter(|&index| are_real[index]).map(|index| self.block(call, index)).sum()
    }
}

/// A rank's part in a rooted collective. On an intercommunicator the root has no block of its own,
/// and the rest of its group takes no part.
#[derive(Clone, Copy)]
struct Part {
    is_root: bool,
    has_block: bool,
}

#[inline(always)]
fn neighbours<A: Abi>(call: &Call<'_, A>) -> Rc<Neighbours> {
    let (communicator, own_rank) =
        (call.arguments.handle(Comm).unwrap_or(0), call.channel().members.own_rank);
    let query = || overhead::cold(|| library::get().neighbours::<A>(communicator, own_rank)).flatten();
    call.tally
        .cached
        .memo
        .neighbours
        .borrow_mut()
        .get_or_insert_with(|| Rc::new(query().unwrap_or_default()))
        .clone()
}

/// The bytes sent and received.
#[inline(always)]
fn bytes<A: Abi>(call: &mut Call<'_, A>, shape: Shape, part: Part) -> (u64, u64) {
    let members = call.channel().members;
    let (me, peers) = (members.own_rank as usize, members.peer_count);
    let sends_in_place = call.arguments.is_in_place(SendBuffer);
    let own_out = if sends_in_place { IN } else { OUT };
    let when = |condition: bool, bytes: u64| if condition { bytes } else { 0 };
    if !part.is_root && !part.has_block {
        return (0, 0);
    }
    match shape {
        Shape::Barrier => (0, 0),
        Shape::Bcast | Shape::Reduce | Shape::Allreduce | Shape::Exscan => {
            let block = OUT.block(call, 0);
            match shape {
                Shape::Bcast => (when(part.is_root, block), when(!part.is_root, block)),
                Shape::Reduce => (when(part.has_block, block), when(part.is_root, block)),
                _ => (block, when(shape != Shape::Exscan || me != 0, block)),
            }
        }
        Shape::Gather => (
            if part.has_block { own_out.block(call, me) } else { 0 },
            if part.is_root { IN.all(call, peers) } else { 0 },
        ),
        Shape::Scatter => {
            let own_in = if call.arguments.is_in_place(RecvBuffer) { OUT } else { IN };
            (
                if part.is_root { OUT.all(call, peers) } else { 0 },
                if part.has_block { own_in.block(call, me) } else { 0 },
            )
        }
        Shape::Allgather => (own_out.block(call, me), IN.all(call, peers)),
        Shape::Alltoall => (own_out.all(call, peers), IN.all(call, peers)),
        // The standard sizes this send buffer by the local group, on an intercommunicator too.
        Shape::ReduceScatter => (IN.all(call, members.local_size), IN.block(call, me)),
        Shape::NeighborAllgather => (OUT.block(call, 0), IN.among(call, &neighbours(call).sources)),
        Shape::NeighborAlltoall => {
            let neighbours = neighbours(call);
            (OUT.among(call, &neighbours.destinations), IN.among(call, &neighbours.sources))
        }
    }
}

pub struct Collective;

impl Rule for Collective {
    #[inline(always)]
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let arguments = call.arguments;
        let mpi::Rule::Collective(shape) = arguments.row.rule else { return arguments.forward() };
        let result = call.forward();
        // Without the members we could not tell which arguments are significant.
        if unlikely(result != SUCCESS) || call.tally.is_on_stranger() {
            return call.finish_plain(result);
        }
        let channel = call.channel();
        let part = match arguments.integer(Root) {
            Some(root) if channel.members.is_inter => Part { is_root: root == A::ROOT, has_block: root >= 0 },
            root => Part { is_root: root == Some(channel.members.own_rank as c_int), has_block: true },
        };
        let (sent, received) = bytes(&mut call, shape, part);
        let peer =
            if arguments.integer(Root).is_some_and(|root| root >= 0) { call.peer(Root) } else { NO_PEER };
        let pending = Pending { sent, received, peer, ..Pending::new(Work::Collective, channel) };
        let request = call.new_serial();
        if arguments.row.mode == Mode::Persistent {
            call.remember(request, Pending { is_persistent: true, ..pending });
            return call.finish_plain(result);
        }
        let role = match part {
            Part { is_root: true, .. } => role::ROOT,
            Part { has_block: true, .. } => role::PLAIN,
            _ => role::IDLE,
        };
        let outcome =
            Outcome { sent, received, kind: kind::COLLECTIVE, peer, request, ..Outcome::on(channel, role) };
        let slot = call.tally.finish(outcome);
        call.remember(request, Pending { slot, ..pending });
        result
    }
}
