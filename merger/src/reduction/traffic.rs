//! Who sent how much to whom: by pairs of ranks, or by pairs of blocks where those would be too many.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use mprof_store::profile::{OneSidedTraffic, Traffic};
use mprof_store::rank::RankFile;
use mprof_store::terms::Volume;
use mprof_store::units::counted;
use serde::{Deserialize, Serialize};

/// Enough for 100,000 ranks with 40 neighbours each, or 2,000 that all talk to all.
const MOST_PAIRS: u64 = if cfg!(test) { 400 } else { 4_000_000 };
const MOST_BLOCKS: u32 = if cfg!(test) { 8 } else { 1000 };

pub fn block_for(pairs: u64, ranks: u32) -> u32 {
    if pairs <= MOST_PAIRS { 1 } else { ranks.div_ceil(MOST_BLOCKS).max(2) }
}

pub fn warning(block: u32) -> Option<String> {
    (block > 1).then(|| {
        format!(
            "more than {} of ranks communicated, so the traffic matrix is kept by blocks of {block} ranks, each \
             under its first rank; the rank files hold every pair",
            counted(MOST_PAIRS, "pair")
        )
    })
}

/// World, sender and receiver.
type Pair = (u32, u32, u32);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Matrices {
    messages: Matrix<Messages>,
    one_sided: Matrix<Volume>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Matrix<V> {
    /// Each of these occurs once, so a list is enough, and smaller.
    pairs: Vec<(Pair, V)>,
    blocks: BTreeMap<Pair, V>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Messages {
    count: u64,
    bytes: u64,
}

impl AddAssign for Messages {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            count: self.count.saturating_add(other.count),
            bytes: self.bytes.saturating_add(other.bytes),
        };
    }
}

impl<V: Default + Ord + AddAssign> Matrix<V> {
    fn add(&mut self, (world, from, to): Pair, figures: V, block: u32) {
        if figures == V::default() {
            return;
        }
        if block == 1 {
            self.pairs.push(((world, from, to), figures));
        } else {
            self.add_to_block((world, from - from % block, to - to % block), figures);
        }
    }

    fn add_to_block(&mut self, pair: Pair, figures: V) {
        *self.blocks.entry(pair).or_default() += figures;
    }

    fn merge(&mut self, other: Self) {
        self.pairs.reserve_exact(other.pairs.len());
        self.pairs.extend(other.pairs);
        other.blocks.into_iter().for_each(|(pair, figures)| self.add_to_block(pair, figures));
    }

    fn in_order(mut self) -> impl Iterator<Item = (Pair, V)> {
        self.pairs.extend(self.blocks);
        self.pairs.sort_unstable();
        self.pairs.into_iter()
    }
}

impl Matrices {
    pub fn add(&mut self, world: u32, file: &RankFile, block: u32) {
        for peer in file.peers.iter().filter(|peer| peer.rank < file.world_size) {
            let pair = (world, file.rank, peer.rank);
            self.messages.add(pair, Messages { count: peer.messages, bytes: peer.bytes }, block);
            self.one_sided.add(pair, peer.one_sided, block);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.messages.merge(other.messages);
        self.one_sided.merge(other.one_sided);
    }

    pub fn into_tables(self) -> (Vec<Traffic>, Vec<OneSidedTraffic>) {
        let message = |((world, from, to), Messages { count: messages, bytes }): (Pair, Messages)| Traffic {
            world,
            from,
            to,
            messages,
            bytes,
        };
        let access = |((world, origin, target), volume): (Pair, Volume)| OneSidedTraffic {
            world,
            origin,
            target,
            volume,
        };
        (self.messages.in_order().map(message).collect(), self.one_sided.in_order().map(access).collect())
    }
}
