//! A profile's files, costliest first, and the sizes of their reads and writes.

use std::cmp::Reverse;

use mprof_store::profile::{Account, IoFile, IoSize};
use mprof_store::units::{counted, seconds, sizes_of_class};

use super::cost_order::{CostOrder, cost};
use super::orders::Orders;
use crate::reduction::{MOST_FILES, Plan, Sums};

/// Gives a warning if files were left out.
pub(super) fn fill(account: &mut Account, plan: &Plan, sums: &Sums, orders: &Orders) -> Option<String> {
    let table = &sums.files;
    let order = CostOrder::by_cost(table.rows.iter().map(|sums| cost(&sums.time)));
    let mut top_paths = vec![None; table.rows.len()];
    for (&(row, path), &time_ns) in &table.paths {
        let top = &mut top_paths[row as usize];
        *top = orders.paths.position(path).map(|path| (time_ns, Reverse(path))).max(*top);
    }
    let file = |&row: &usize| IoFile {
        time_s: plan.spread(&table.rows[row].time),
        top_path: top_paths[row].map(|(_, Reverse(path))| path),
        ..table.rows[row].counts()
    };
    account.io_files = order.numbers.iter().map(file).collect();

    let size = |(&(row, is_write, class), &[calls, bytes, time_ns]): (&(u32, bool, u8), &[u64; 3])| {
        let (file, (least_bytes, greatest_bytes)) = (order.position(row)?, sizes_of_class(class));
        Some(IoSize { file, is_write, least_bytes, greatest_bytes, calls, bytes, time_s: seconds(time_ns) })
    };
    account.io_sizes = table.sizes.iter().filter_map(size).collect();
    account.io_sizes.sort_unstable_by_key(|size| (size.file, size.is_write, size.least_bytes));

    table.is_capped.then(|| {
        format!(
            "the table of files has the costliest of each rank, up to {} in all, and folds the rest into \"other\"; the \
             rank files name them",
            counted(MOST_FILES as u64, "row")
        )
    })
}
