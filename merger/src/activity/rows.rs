//! From rows of the profile's table of ranks to ranks.

use mprof_store::profile::Rank;

pub fn rank_of(ranks: &[Rank]) -> impl Fn(u32) -> u32 {
    |row| ranks.get(row as usize).map_or(row, |rank| rank.rank)
}
