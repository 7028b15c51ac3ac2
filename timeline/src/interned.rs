//! Lists in which each value stands once.

use std::hash::Hash;

use rustc_hash::FxHashMap;

pub struct Interned<T> {
    positions: FxHashMap<T, usize>,
    pub values: Vec<T>,
}

impl<T> Default for Interned<T> {
    fn default() -> Self {
        Self { positions: FxHashMap::default(), values: Vec::new() }
    }
}

impl<T: Clone + Hash + Eq> Interned<T> {
    /// Adds the value if it is new.
    pub fn position(&mut self, value: T) -> usize {
        let known = self.positions.get(&value).copied();
        known.unwrap_or_else(|| intern(&mut self.positions, &mut self.values, value.clone(), || value))
    }
}

/// For values that are told apart by a key.
pub fn intern<K: Hash + Eq, V>(
    known: &mut FxHashMap<K, usize>,
    values: &mut Vec<V>,
    key: K,
    value: impl FnOnce() -> V,
) -> usize {
    *known.entry(key).or_insert_with(|| {
        values.push(value());
        values.len() - 1
    })
}
