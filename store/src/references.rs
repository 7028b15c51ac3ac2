//! Checks that rows refer only to rows that exist, so that no user of a file has to.

use crate::Problem;
use crate::terms::{NONE, OTHER};

pub type Checked = Result<(), Problem>;

/// Each reference is below `rows`, or is `NONE` or `OTHER`.
pub fn within(column: &str, references: impl IntoIterator<Item = u32>, rows: usize) -> Checked {
    strictly_within(column, references.into_iter().filter(|&row| row != NONE && row != OTHER), rows)
}

pub fn strictly_within(column: &str, references: impl IntoIterator<Item = u32>, rows: usize) -> Checked {
    match references.into_iter().max() {
        Some(row) if row as usize >= rows => {
            Err(Problem::Damaged(format!("{column} refers to number {row} of only {rows}")))
        }
        _ => Ok(()),
    }
}

/// Each row's parent comes before it, or is `NONE` or `OTHER`; so a walk towards the root ends.
pub fn parents_come_first(table: &str, parents: impl IntoIterator<Item = u32>) -> Checked {
    parents.into_iter().enumerate().try_for_each(|(row, parent)| within(table, [parent], row))
}

/// Each parent exists, or is `NONE` or `OTHER`, and no row is its own ancestor.
pub fn forest(table: &str, parents: impl IntoIterator<Item = u32>) -> Checked {
    let parents: Vec<u32> = parents.into_iter().collect();
    within(table, parents.iter().copied(), parents.len())?;
    let mut reached_from = vec![None; parents.len()];
    for start in 0..parents.len() {
        let mut row = start;
        while let Some(unvisited @ None) = reached_from.get_mut(row) {
            *unvisited = Some(start);
            row = parents[row] as usize;
        }
        if reached_from.get(row) == Some(&Some(start)) {
            return Err(Problem::Damaged(format!("row {row} of {table} is its own ancestor")));
        }
    }
    Ok(())
}
