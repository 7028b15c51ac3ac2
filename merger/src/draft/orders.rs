//! Which sites, paths and stretches a profile lists, and in what order.

use super::cost_order::{CostOrder, cost};
use crate::reduction::{CallSums, Plan, Sums};

pub(super) struct Orders {
    pub sites: CostOrder,
    pub paths: CostOrder,
    pub stretches: CostOrder,
}

impl Orders {
    /// A path or a site with no recorded call stays only if another row refers to it.
    pub fn new(plan: &Plan, sums: &Sums) -> Self {
        let costs = |table: &[CallSums]| table.iter().map(|sums| cost(&sums.time)).collect::<Vec<_>>();
        let last_calls = || sums.summaries.iter().filter_map(|rank| rank.last_call.as_deref());
        let stretches = CostOrder::by_cost(sums.stretches.iter().map(|sums| cost(&sums.time)));

        let mut paths = costs(&sums.calls.paths.rows);
        let ends =
            stretches.numbers.iter().flat_map(|&number| <[u32; 2]>::from(plan.stretches.rows[number].0));
        let holdups = sums.summaries.iter().filter_map(|rank| Some(rank.holdup.as_ref()?.path));
        let open =
            last_calls().map(|call| call.path).chain(holdups).chain(plan.parallel_regions.iter().copied());
        for number in ends.chain(open) {
            paths[number as usize].get_or_insert(0);
        }
        let paths = CostOrder::by_cost(paths);

        let mut sites = costs(&sums.calls.sites.rows);
        let of_paths = paths.numbers.iter().map(|&number| plan.tree.paths[number].site);
        for number in of_paths.chain(last_calls().map(|call| call.site)) {
            if !plan.sites.rows[number as usize].1.function.is_compute {
                sites[number as usize].get_or_insert(0);
            }
        }
        Self { sites: CostOrder::by_cost(sites), paths, stretches }
    }
}
