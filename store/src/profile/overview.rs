//! A profile's picture of ranks against time, which only a traced run has.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    pub grid: Grid,
    /// Row by row; empty without a trace.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    /// Each row of cells stands for this many consecutive rows of `ranks`.
    pub ranks_per_row: u32,
    pub columns: u32,
    /// The start of the first column, since the first rank's wall time began.
    pub start_s: f64,
    pub column_s: f64,
    pub events: u64,
    pub dropped_events: u64,
}

/// Shares of the cell's time, in 255ths. What is left over was not traced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub compute: u8,
    pub transfer: u8,
    pub waiting: u8,
}
