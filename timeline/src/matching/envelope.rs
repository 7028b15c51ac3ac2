//! What MPI matches a send and a receive by.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Send,
    Receive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Envelope {
    pub channel: usize,
    pub from: usize,
    pub to: usize,
    pub tag: i32,
}

impl Envelope {
    pub fn new(side: Side, rank: usize, peer: usize, channel: usize, tag: i32) -> Self {
        let (from, to) = if side == Side::Send { (rank, peer) } else { (peer, rank) };
        Self { channel, from, to, tag }
    }
}
