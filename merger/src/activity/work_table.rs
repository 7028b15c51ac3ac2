//! Sampled work over ranks, for each function or each line. A rank counts as 0 where it has no samples.

use std::cmp::Reverse;

use mprof_store::profile::{Rank, Spread, SpreadSums};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::rank_tree::Work;
use super::rows::rank_of;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WorkSums {
    own: SpreadSums,
    total: SpreadSums,
    /// The first row that has no samples in it, and so holds its minimum.
    first_absent: Option<u32>,
}

impl WorkSums {
    pub fn own_ns(&self) -> u128 {
        self.own.total()
    }

    pub fn most_first(&self) -> Reverse<(u128, u128)> {
        Reverse((self.own.total(), self.total.total()))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WorkTable {
    pub sums: FxHashMap<u64, WorkSums>,
    /// Among these are the keys that every rank so far has. Only they can get a `first_absent` from a later row.
    everywhere: Vec<u64>,
    first_and_last_row: Option<(u32, u32)>,
    ranks: u32,
}

impl WorkTable {
    pub fn add(&mut self, row: u32, work: &FxHashMap<u64, Work>) {
        self.note_absence(row, |key| work.contains_key(key));
        for (&key, work) in work {
            let sums = self.sums_of(key);
            sums.own.add(row, work.own);
            sums.total.add(row, work.total);
        }
        self.count_ranks((row, row), 1);
    }

    pub fn merge(&mut self, other: Self) {
        let Some(rows) = other.first_and_last_row else { return };
        if self.ranks == 0 {
            *self = other;
            return;
        }
        self.note_absence(rows.0, |key| other.sums.contains_key(key));
        for (key, theirs) in other.sums {
            let ours = self.sums_of(key);
            ours.own.merge(&theirs.own);
            ours.total.merge(&theirs.total);
            ours.first_absent = ours.first_absent.into_iter().chain(theirs.first_absent).min();
        }
        self.count_ranks(rows, other.ranks);
    }

    fn sums_of(&mut self, key: u64) -> &mut WorkSums {
        let first_absent = self.first_and_last_row.map(|(first, _)| first);
        self.sums.entry(key).or_insert_with(|| {
            self.everywhere.extend(first_absent.is_none().then_some(key));
            WorkSums { first_absent, ..WorkSums::default() }
        })
    }

    /// Rows mostly come in order, and then a rank costs time for its own keys only.
    fn note_absence(&mut self, first: u32, has: impl Fn(&u64) -> bool) {
        let note =
            |sums: &mut WorkSums| sums.first_absent = Some(sums.first_absent.unwrap_or(first).min(first));
        if self.first_and_last_row.is_some_and(|(_, last)| first < last) {
            self.sums.iter_mut().filter(|(key, _)| !has(key)).for_each(|(_, sums)| note(sums));
        }
        for key in self.everywhere.extract_if(.., |key| !has(key)) {
            self.sums.entry(key).and_modify(note);
        }
    }

    fn count_ranks(&mut self, (first, last): (u32, u32), ranks: u32) {
        let (our_first, our_last) = self.first_and_last_row.unwrap_or((first, last));
        self.first_and_last_row = Some((our_first.min(first), our_last.max(last)));
        self.ranks += ranks;
    }

    /// Without and with callees, over the ranks that have been added.
    pub fn spreads(&self, sums: &WorkSums, ranks: &[Rank]) -> [Spread; 2] {
        [&sums.own, &sums.total].map(|spread_sums| {
            let mut spread_sums = spread_sums.clone();
            sums.first_absent.inspect(|&row| spread_sums.add(row, 0));
            spread_sums.spread(self.ranks, 1e9, rank_of(ranks))
        })
    }
}
