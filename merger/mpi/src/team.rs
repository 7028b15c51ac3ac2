//! The workers of the job, and the ways in which values of any size travel between them.

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Root, Source};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// MPI counts bytes in 32 bits, so a value travels in pieces, of which only the last is shorter than this.
const PIECE_BYTES: usize = 1 << 20;
const LEADER: i32 = 0;

pub struct Team(SimpleCommunicator);

impl Team {
    pub fn new(world: SimpleCommunicator) -> Self {
        Self(world)
    }

    pub fn is_leader(&self) -> bool {
        self.0.rank() == LEADER
    }

    pub fn workers_on_this_node(&self) -> usize {
        self.0.split_shared(self.0.rank()).size() as usize
    }

    /// Gives each worker a consecutive share of the leader's items; with too few, some get none.
    pub fn share_out<T: Serialize + DeserializeOwned>(&self, mut items: Vec<T>) -> Vec<T> {
        if !self.is_leader() {
            return self.receive(LEADER);
        }
        let (total, workers) = (items.len(), self.0.size() as usize);
        for worker in (1..workers).rev() {
            self.send(worker as i32, &items.split_off(total * worker / workers));
        }
        items
    }

    /// The leader's side of a broadcast.
    pub fn announce(&self, value: &impl Serialize) {
        self.broadcast(pack(value));
    }

    /// The others' side.
    pub fn hear<T: DeserializeOwned>(&self) -> T {
        unpack(&self.broadcast(Vec::new()))
    }

    /// Merges everyone's value up a binomial tree, in the order of the workers. The leader gets the result.
    pub fn reduce<T: Serialize + DeserializeOwned>(
        &self,
        mut value: T,
        merge: impl Fn(T, T) -> T,
    ) -> Option<T> {
        let rank = self.0.rank();
        for distance in (0..31).map(|level| 1 << level).take_while(|&distance| distance < self.0.size()) {
            if rank & distance != 0 {
                self.send(rank - distance, &value);
                return None;
            }
            if rank + distance < self.0.size() {
                value = merge(value, self.receive(rank + distance));
            }
        }
        Some(value)
    }

    /// The leader gets the values of those who have one, straight from each.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, value: Option<T>) -> Vec<T> {
        let (leader, has_value) = (self.0.process_at_rank(LEADER), u8::from(value.is_some()));
        if !self.is_leader() {
            leader.gather_into(&has_value);
            value.inspect(|value| self.send(LEADER, value));
            return Vec::new();
        }
        let mut have_values = vec![0_u8; self.0.size() as usize];
        leader.gather_into_root(&has_value, &mut have_values[..]);
        let senders = (1..self.0.size()).filter(|&worker| have_values[worker as usize] != 0);
        value.into_iter().chain(senders.map(|worker| self.receive(worker))).collect()
    }

    fn broadcast(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let (leader, mut length) = (self.0.process_at_rank(LEADER), bytes.len() as u64);
        leader.broadcast_into(&mut length);
        bytes.resize(length as usize, 0);
        bytes.chunks_mut(PIECE_BYTES).for_each(|piece| leader.broadcast_into(piece));
        bytes
    }

    fn send(&self, worker: i32, value: &impl Serialize) {
        let bytes = pack(value);
        for start in (0..=bytes.len()).step_by(PIECE_BYTES) {
            self.0.process_at_rank(worker).send(&bytes[start..bytes.len().min(start + PIECE_BYTES)]);
        }
    }

    fn receive<T: DeserializeOwned>(&self, worker: i32) -> T {
        let mut bytes = Vec::new();
        loop {
            let (piece, _) = self.0.process_at_rank(worker).receive_vec::<u8>();
            bytes.extend_from_slice(&piece);
            if piece.len() < PIECE_BYTES {
                return unpack(&bytes);
            }
        }
    }
}

fn pack(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("partial results are plain data")
}

fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> T {
    postcard::from_bytes(bytes).expect("every worker must run the same build of mprof-merge-mpi")
}
