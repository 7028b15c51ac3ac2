//! Numbers for the rows of a table, on which all who sum agree.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Rows in an order that depends only on what they are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Numbered<K: Hash + Eq, V> {
    pub rows: Vec<(K, V)>,
    numbers: FxHashMap<K, u32>,
}

impl<K: Hash + Ord + Copy, V: Ord> Numbered<K, V> {
    pub fn new(map: FxHashMap<K, V>) -> Self {
        let mut rows: Vec<(K, V)> = map.into_iter().collect();
        rows.sort_unstable_by(|one, other| (&one.1, one.0).cmp(&(&other.1, other.0)));
        Self { numbers: rows.iter().map(|&(key, _)| key).zip(0..).collect(), rows }
    }

    /// Gives each key the number that `joined` has for its present one. Rows that lose their key stay, unused.
    pub fn join(&mut self, joined: &[u32]) {
        self.numbers.values_mut().for_each(|number| *number = joined[*number as usize]);
    }

    pub fn number(&self, key: K) -> Option<u32> {
        self.numbers.get(&key).copied()
    }
}
