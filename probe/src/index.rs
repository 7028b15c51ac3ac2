//! A thread's private index of rows that hold their own keys: open addressing, at most half full.

use crate::heap;

/// Spreads a key over a word's high bits.
#[inline(always)]
pub fn mix(key: u64) -> u64 {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A hash of many words, the same in every process.
pub fn digest(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0x6a09_e667_f3bc_c908, |hash, word| {
        let mixed = mix(hash ^ word);
        mix(mixed ^ mixed >> 29).rotate_left(32)
    })
}

pub fn digest_bytes(bytes: &[u8]) -> u64 {
    digest(bytes.iter().map(|&byte| byte.into()))
}

pub trait Keyed {
    type Key: PartialEq + Copy;
    fn key(&self) -> Self::Key;
    /// Its upper half must be well spread.
    fn hash(key: Self::Key) -> u64;
}

pub struct Index<T: 'static> {
    /// A power of two in length.
    cells: Box<[Option<&'static T>]>,
    length: usize,
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self { cells: vec![None; 256].into(), length: 0 }
    }
}

impl<T: Keyed> Index<T> {
    pub fn count(&self) -> usize {
        self.length
    }

    /// The cell that holds the key, or the empty one where it belongs.
    #[inline(always)]
    fn probe(&self, key: T::Key) -> (usize, Option<&'static T>) {
        let mut position = (T::hash(key) >> 40) as usize;
        loop {
            position &= self.cells.len().wrapping_sub(1);
            match self.cells.get(position).copied().flatten() {
                Some(row) if row.key() != key => position += 1,
                found => return (position, found),
            }
        }
    }

    #[inline(always)]
    pub fn find(&self, key: T::Key) -> Option<&'static T> {
        self.probe(key).1
    }

    /// The key must be new. Without memory to grow, an index takes no more rows.
    pub fn insert(&mut self, row: &'static T) {
        if (self.length + 1) * 2 > self.cells.len() {
            let Some(larger) = heap::filled(self.cells.len() * 4, None) else { return };
            std::mem::replace(&mut self.cells, larger.into())
                .into_iter()
                .flatten()
                .for_each(|row| self.put(row));
        }
        self.length += 1;
        self.put(row);
    }

    fn put(&mut self, row: &'static T) {
        self.cells[self.probe(row.key()).0] = Some(row);
    }
}

/// An index that owns its entries. They are never freed, but used again after [`Self::clear`], so a stale
/// reference is safe to follow. They lie side by side in the order of their making, which the processor
/// fetches ahead.
pub struct Recycling<T: 'static> {
    index: Index<T>,
    /// The first `index.count()` entries are in use.
    blocks: Vec<&'static [T]>,
}

const ENTRIES_PER_BLOCK: usize = 64;

impl<T> Default for Recycling<T> {
    fn default() -> Self {
        Self { index: Index::default(), blocks: Vec::new() }
    }
}

impl<T: Keyed> Recycling<T> {
    pub fn count(&self) -> usize {
        self.index.count()
    }

    #[inline(always)]
    pub fn find(&self, key: T::Key) -> Option<&'static T> {
        self.index.find(key)
    }

    /// `fill` gets a blank entry or a used one, and must give it a new key.
    pub fn add(&mut self, blank: impl Fn() -> T, fill: impl FnOnce(&T)) -> &'static T {
        let (block, position) = (self.count() / ENTRIES_PER_BLOCK, self.count() % ENTRIES_PER_BLOCK);
        if block == self.blocks.len() {
            self.blocks.push(Vec::from_iter((0..ENTRIES_PER_BLOCK).map(|_| blank())).leak());
        }
        let entry = &self.blocks[block][position];
        fill(entry);
        self.index.insert(entry);
        entry
    }

    pub fn clear(&mut self, forget: impl FnMut(&T)) {
        self.blocks.iter().copied().flatten().take(self.count()).for_each(forget);
        self.index = Index::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Keyed for u64 {
        type Key = u64;

        fn key(&self) -> u64 {
            *self
        }

        fn hash(key: u64) -> u64 {
            mix(key / 4)
        }
    }

    #[test]
    fn colliding_keys_are_found_after_growth() {
        let mut index = Index::<u64>::default();
        (0..5000).for_each(|key| index.insert(Box::leak(Box::new(key * 2))));
        for key in 0..10_000 {
            assert_eq!(index.find(key).copied(), (key % 2 == 0).then_some(key));
        }
    }
}
