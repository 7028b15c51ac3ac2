//! The order of a profile's tables.

use mprof_store::profile::SpreadSums;

/// `None` for a row that only skipped files have.
pub fn cost(time: &SpreadSums) -> Option<u128> {
    (time.count() > 0).then(|| time.total())
}

/// A table's rows as the profile has them, and as the plan numbers them.
pub struct CostOrder {
    pub numbers: Vec<usize>,
    positions: Vec<Option<u32>>,
}

impl CostOrder {
    /// Costliest first, without the rows that have no cost at all.
    pub fn by_cost(costs: impl IntoIterator<Item = Option<u128>>) -> Self {
        let costs: Vec<_> = costs.into_iter().collect();
        let mut numbers: Vec<usize> = (0..costs.len()).filter(|&number| costs[number].is_some()).collect();
        numbers.sort_by_key(|&number| std::cmp::Reverse(costs[number]));
        let mut positions = vec![None; costs.len()];
        (0..).zip(&numbers).for_each(|(position, &number)| positions[number] = Some(position));
        Self { numbers, positions }
    }

    pub fn position(&self, number: u32) -> Option<u32> {
        self.positions[number as usize]
    }
}
