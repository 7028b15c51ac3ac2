//! How one figure is spread over ranks. It is summed in integers, so that any order of adding gives the same bits.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

/// One figure over the recorded ranks: population deviation, ties to the lowest rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub total: f64,
    pub min: f64,
    pub mean: f64,
    pub max: f64,
    pub stddev: f64,
    pub min_rank: u32,
    pub max_rank: u32,
}

/// A [`Spread`] in the making. Each rank adds its value once at most, under its row in the table of ranks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SpreadSums {
    count: u32,
    total: u128,
    squares: u128,
    least: Option<(u64, u32)>,
    greatest: Option<(u64, Reverse<u32>)>,
}

impl SpreadSums {
    #[inline]
    pub fn add(&mut self, row: u32, value: u64) {
        self.count += 1;
        self.total += u128::from(value);
        self.squares = self.squares.saturating_add(u128::from(value).pow(2));
        self.note_extremes(row, value);
    }

    /// Adds the value of `rows[at]`, where ascending `rows` take their turns in order and those that
    /// skip theirs count as 0. Only the first of those can hold an extreme, so no set of ranks is kept.
    #[inline]
    pub fn add_in_turn(&mut self, rows: &[u32], at: usize, value: u64) {
        self.close(&rows[..at]);
        self.add(rows[at], value);
    }

    /// Ends the turns of `rows`.
    #[inline]
    pub fn close(&mut self, rows: &[u32]) {
        if let Some(&skipped) = rows.get(self.count as usize) {
            self.note_extremes(skipped, 0);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.total += other.total;
        self.squares = self.squares.saturating_add(other.squares);
        self.least = self.least.into_iter().chain(other.least).min();
        self.greatest = self.greatest.max(other.greatest);
    }

    /// How many ranks added a value.
    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn total(&self) -> u128 {
        self.total
    }

    pub fn max(&self) -> u64 {
        self.greatest.map_or(0, |(value, _)| value)
    }

    pub fn max_row(&self) -> u32 {
        self.greatest.map_or(0, |(_, Reverse(row))| row)
    }

    /// Over `ranks` ranks, with values divided by `per_unit`, and rows turned into ranks by `rank_of`.
    pub fn spread(&self, ranks: u32, per_unit: f64, rank_of: impl Fn(u32) -> u32) -> Spread {
        let Some((least, min_row)) = self.least else { return Spread::default() };
        let count = f64::from(ranks);
        let total = self.total as f64;
        let exact = self.squares.checked_mul(ranks.into()).zip(self.total.checked_pow(2));
        let scaled_variance = match exact {
            Some((squares, squared_total)) => squares.saturating_sub(squared_total) as f64,
            None => (self.squares as f64 * count - total * total).max(0.0),
        };
        Spread {
            total: total / per_unit,
            min: least as f64 / per_unit,
            mean: total / count / per_unit,
            max: self.max() as f64 / per_unit,
            stddev: scaled_variance.sqrt() / count / per_unit,
            min_rank: rank_of(min_row),
            max_rank: rank_of(self.max_row()),
        }
    }

    #[inline]
    fn note_extremes(&mut self, row: u32, value: u64) {
        self.least = Some(self.least.map_or((value, row), |least| least.min((value, row))));
        self.greatest = self.greatest.max(Some((value, Reverse(row))));
    }
}
