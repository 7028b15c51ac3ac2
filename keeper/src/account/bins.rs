//! Keeps a run of any length in a bounded number of bins, whose width doubles as the run goes on.

use std::cmp::Reverse;

use super::split::Sums;
use crate::sampling::HotFunction;

const MOST_BINS: usize = 64;
const FIRST_WIDTH_NS: u64 = 50_000_000;
/// More than a file gets, so that one which is never first but always there can still win.
const MOST_ENTRIES: usize = 24;

/// The few things with most time, most first.
#[derive(Clone, Debug)]
pub struct Top<K>(pub Vec<(K, u64)>);

impl<K: PartialEq> Top<K> {
    pub fn of(entries: impl IntoIterator<Item = (K, u64)>) -> Self {
        let mut entries = Vec::from_iter(entries.into_iter().filter(|entry| entry.1 > 0));
        entries.sort_by_key(|entry| Reverse(entry.1));
        entries.truncate(MOST_ENTRIES);
        entries.shrink_to_fit();
        Self(entries)
    }

    fn add(&mut self, other: Self) {
        for (key, time) in other.0 {
            match self.0.iter_mut().find(|entry| entry.0 == key) {
                Some(entry) => entry.1 += time,
                None => self.0.push((key, time)),
            }
        }
        *self = Self::of(std::mem::take(&mut self.0));
    }
}

#[derive(Clone, Debug)]
pub struct Bin {
    pub from_ns: u64,
    pub to_ns: u64,
    pub sums: Sums,
    pub functions: Top<HotFunction>,
    pub paths: Top<u32>,
}

#[derive(Default)]
pub struct Bins {
    pub all: Vec<Bin>,
    doublings: u32,
}

impl Bins {
    pub fn are_in_one(&self, one_ns: u64, other_ns: u64) -> bool {
        let width_ns = FIRST_WIDTH_NS << self.doublings;
        one_ns / width_ns == other_ns / width_ns
    }

    /// A stretch goes whole into the bin in which it begins.
    pub fn add(&mut self, stretch: Bin) {
        self.place(stretch);
        while self.all.len() > MOST_BINS {
            self.doublings += 1;
            std::mem::take(&mut self.all).into_iter().for_each(|bin| self.place(bin));
        }
    }

    fn place(&mut self, stretch: Bin) {
        let Some(mut last) = self.all.pop() else { return self.all.push(stretch) };
        if !self.are_in_one(last.from_ns, stretch.from_ns) {
            return self.all.extend([last, stretch]);
        }
        last.to_ns = stretch.to_ns;
        last.sums += stretch.sums;
        last.functions.add(stretch.functions);
        last.paths.add(stretch.paths);
        self.all.push(last);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_week_fits_in_few_bins_and_keeps_its_time_and_its_phases() {
        const STEP_NS: u64 = 10_000_000_000;
        const STEPS: u64 = 7 * 8640;
        let mut bins = Bins::default();
        for step in 0..STEPS {
            let paths = Top::of([(u32::from(step >= STEPS / 2), 5), (100 + step as u32, 1)]);
            let (from_ns, sums) = (step * STEP_NS, Sums { mpi: 1.0, ..Sums::default() });
            bins.add(Bin { from_ns, to_ns: from_ns + STEP_NS, sums, functions: Top::of([]), paths });
        }
        assert!((MOST_BINS / 2..=MOST_BINS).contains(&bins.all.len()));
        assert!(bins.all.windows(2).all(|pair| pair[0].to_ns == pair[1].from_ns));
        assert_eq!(bins.all.iter().map(|bin| bin.sums.mpi).sum::<f64>(), STEPS as f64);
        let is_late = |bin: &Bin| bin.from_ns.midpoint(bin.to_ns) >= STEPS / 2 * STEP_NS;
        assert!(bins.all.iter().all(|bin| bin.paths.0[0].0 == u32::from(is_late(bin))));
    }
}
