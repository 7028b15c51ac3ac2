//! Bins the ranks' time into the small grid that the report draws.

use std::ops::Range;

use mprof_store::profile::{Cell, Grid, Overview};

use crate::traces::{Rank, Traces};

const MOST_ROWS: u64 = 128;
const MOST_COLUMNS: usize = 4096;
const MOST_CELLS: usize = 1 << 16;

#[derive(Clone, Copy)]
pub enum TimeKind {
    Traced,
    /// Takes back what was painted as traced.
    Untraced,
    Mpi,
    /// Lies within MPI time.
    Waiting,
}

pub struct OverviewGrid {
    ranks_per_row: u64,
    columns: usize,
    start: i64,
    column_ns: i64,
    /// Nanoseconds, by [`TimeKind`].
    cells: Vec<[f64; 4]>,
}

impl OverviewGrid {
    pub fn new(traces: &Traces) -> Self {
        let traced = |rank: &Rank| {
            let progress = &rank.file.progress;
            traces.time(rank, progress.traced_from)..traces.time(rank, progress.traced_to)
        };
        let spans = || traces.ranks.iter().map(traced).filter(|span| !span.is_empty());
        let start = spans().map(|span| span.start).min().unwrap_or(traces.start());
        let length = spans().map(|span| span.end - start).max().unwrap_or(1) as u64;

        let ranks_per_row = traces.rows().div_ceil(MOST_ROWS);
        let rows = traces.rows().div_ceil(ranks_per_row) as usize;
        let column_ns = length.div_ceil((MOST_CELLS / rows).min(MOST_COLUMNS) as u64);
        let columns = length.div_ceil(column_ns) as usize;
        let cells = vec![[0.0; 4]; rows * columns];
        let mut grid = Self { ranks_per_row, columns, start, column_ns: column_ns as i64, cells };
        for rank in &traces.ranks {
            grid.paint(Some(grid.row(traces, rank)), TimeKind::Traced, traced(rank));
        }
        grid
    }

    pub fn row(&self, traces: &Traces, rank: &Rank) -> usize {
        let rank_row = traces.worlds[rank.world].first_row + u64::from(rank.file.identity.rank);
        (rank_row / self.ranks_per_row) as usize
    }

    pub fn paint(&mut self, row: Option<usize>, time_kind: TimeKind, span: Range<i64>) {
        let Some(row) = row else { return };
        let mut from = (span.start - self.start).max(0);
        let to = (span.end - self.start).min(self.columns as i64 * self.column_ns);
        while from < to {
            let column = from / self.column_ns;
            let next = to.min((column + 1) * self.column_ns);
            self.cells[row * self.columns + column as usize][time_kind as usize] += (next - from) as f64;
            from = next;
        }
    }

    pub fn finish(&self, traces: &Traces) -> Overview {
        let cell = |(position, &[traced, untraced, mpi, waiting]): (usize, &[f64; 4])| {
            let ranks_before = (position / self.columns) as u64 * self.ranks_per_row;
            let whole = (traces.rows() - ranks_before).min(self.ranks_per_row) as f64 * self.column_ns as f64;
            // Rounding the running sums keeps the three shares within the whole.
            let share = |nanoseconds: f64| (nanoseconds / whole * 255.0).round() as u8;
            let (waiting, mpi) = (share(waiting.min(mpi)), share(mpi));
            Cell { compute: share(traced - untraced).saturating_sub(mpi), transfer: mpi - waiting, waiting }
        };
        let grid = Grid {
            ranks_per_row: self.ranks_per_row as u32,
            columns: self.columns as u32,
            start_s: (self.start - traces.start()) as f64 / 1e9,
            column_s: self.column_ns as f64 / 1e9,
            ..Grid::default()
        };
        Overview { grid, cells: self.cells.iter().enumerate().map(cell).collect() }
    }
}
