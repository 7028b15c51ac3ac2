//! A profile's functions, sizes, resources and regions, costliest first.

use mprof_store::profile::{Function, Profile, Region, Resource, SizeClass};
use mprof_store::units::{seconds, sizes_of_class};

use super::cost_order::{CostOrder, cost};
use super::orders::Orders;
use super::ranks::efficiency;
use crate::reduction::{CallSums, Plan, RegionSums, Sums};

pub(super) fn fill(profile: &mut Profile, plan: &Plan, sums: &Sums, orders: &Orders) {
    profile.functions = functions(plan, &sums.calls.functions.rows);
    profile.sizes = sizes(sums, &orders.sites);
    profile.regions = regions(plan, &sums.regions);
    (profile.resources, profile.compute_resources) =
        resources(plan, &sums.calls.resources.rows, &orders.sites)
            .partition(|resource| resource.layer.is_empty());
}

/// The plan's numbers of the rows that have calls, costliest first.
fn by_time(table: &[CallSums]) -> impl Iterator<Item = (usize, &CallSums)> {
    let order = CostOrder::by_cost(table.iter().map(|sums| cost(&sums.time)));
    order.numbers.into_iter().map(|number| (number, &table[number]))
}

fn functions(plan: &Plan, table: &[CallSums]) -> Vec<Function> {
    let function = |(number, sums): (usize, &CallSums)| {
        let name = &plan.functions.rows[number].1;
        Function {
            name: name.name.clone(),
            class: name.class,
            volume: sums.all.volume,
            time_s: plan.spread(&sums.time),
            wait_s: plan.spread(&sums.wait),
        }
    };
    by_time(table).map(function).collect()
}

fn resources(plan: &Plan, table: &[CallSums], sites: &CostOrder) -> impl Iterator<Item = Resource> {
    by_time(table).map(|(number, sums)| {
        let name = &plan.resources.rows[number].1;
        Resource {
            kind: name.kind,
            name: name.name.clone(),
            size: name.size,
            remote_size: name.remote_size,
            site: name.site.and_then(|key| sites.position(plan.sites.number(key)?)),
            volume: sums.all.volume,
            time_s: plan.spread(&sums.time),
            layer: name.layer.clone(),
        }
    })
}

fn sizes(sums: &Sums, sites: &CostOrder) -> Vec<SizeClass> {
    let mut classes: Vec<_> = sums
        .calls
        .sizes
        .iter()
        .filter_map(|(&(site, class), calls)| Some((sites.position(site)?, class, calls)))
        .collect();
    classes.sort_unstable_by_key(|&(site, class, _)| (site, class));
    let rows = classes.into_iter().map(|(site, class, calls)| SizeClass {
        site,
        least_bytes: sizes_of_class(class).0,
        greatest_bytes: sizes_of_class(class).1,
        volume: calls.volume,
        time_s: seconds(calls.time_ns),
        least_s: seconds(calls.least_ns),
        greatest_s: seconds(calls.greatest_ns),
    });
    rows.collect()
}

fn regions(plan: &Plan, table: &[RegionSums]) -> Vec<Region> {
    let order = CostOrder::by_cost(table.iter().map(|sums| cost(&sums.time)));
    let region = |&number: &usize| {
        let (name, sums) = (&plan.regions.rows[number].1, &table[number]);
        Region {
            name: name.name.clone(),
            parent: name.parent.and_then(|key| order.position(plan.regions.number(key)?)),
            calls: sums.calls,
            time_s: plan.spread(&sums.time),
            mpi_s: plan.spread(&sums.mpi),
            efficiency: efficiency(&sums.compute, &sums.time),
        }
    };
    order.numbers.iter().map(region).collect()
}
