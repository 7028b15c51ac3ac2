//! The compute between calls: by the paths of those calls, and by their sites alone.

use mprof_store::profile::{PathStretch, Profile, Stretch};
use mprof_store::units::seconds;
use rustc_hash::FxHashMap;

use super::cost_order::CostOrder;
use super::orders::Orders;
use crate::reduction::{Plan, Sums};

pub(super) fn fill(profile: &mut Profile, plan: &Plan, sums: &Sums, orders: &Orders) {
    let site_of = |path: u32| orders.sites.position(plan.tree.paths[path as usize].site).unwrap_or_default();
    let (mut numbers, mut by_sites, mut costs) = (FxHashMap::default(), Vec::new(), Vec::new());
    for &number in &orders.stretches.numbers {
        let ((after, before), own) = (plan.stretches.rows[number].0, &sums.stretches[number]);
        let stretch =
            *numbers.entry((site_of(after), site_of(before))).or_insert_with_key(|&(after, before)| {
                let time =
                    plan.shared_site_pairs[number].map_or(&own.time, |pair| &sums.site_pairs[pair as usize]);
                costs.push(Some(time.total()));
                by_sites.push(Stretch { after, before, time_s: plan.spread(time), ..Stretch::default() });
                by_sites.len() as u32 - 1
            });
        let whole = &mut by_sites[stretch as usize];
        whole.count = whole.count.saturating_add(own.count);
        whole.greatest_s = whole.greatest_s.max(seconds(own.greatest_ns));
        profile.path_stretches.push(PathStretch {
            stretch,
            after_path: orders.paths.position(after).unwrap_or_default(),
            before_path: orders.paths.position(before).unwrap_or_default(),
            count: own.count,
            time_s: plan.spread(&own.time),
            greatest_s: seconds(own.greatest_ns),
        });
    }
    let order = CostOrder::by_cost(costs);
    profile.stretches = order.numbers.iter().map(|&number| by_sites[number].clone()).collect();
    profile
        .path_stretches
        .iter_mut()
        .for_each(|part| part.stretch = order.position(part.stretch).unwrap_or_default());
}
