//! A profile's functions, sites, sizes, channels, stretches and regions, costliest first.

use mprof_store::profile::{
    Channel, Function, Location, Profile, Region, Site, SizeClass, SpreadSums, Stretch,
};
use mprof_store::rank::Object;
use mprof_store::units::seconds;

use super::cost_order::CostOrder;
use super::ranks::efficiency;
use crate::reduction::{CallSums, Caller, Plan, RegionSums, Sums};
use crate::symbols::{Sources, Symbols};

/// Returns the orders of sites and of stretches.
pub(super) fn fill(
    profile: &mut Profile,
    plan: &Plan,
    sums: &Sums,
    symbols: &Symbols,
) -> (CostOrder, CostOrder) {
    let stretches = CostOrder::by_cost(sums.stretches.iter().map(|sums| cost(&sums.time)));
    let sites = order_sites(plan, sums, &stretches);
    let site_of = |key| sites.position(plan.sites.number(key)?);
    let started_unix_ns = sums.summaries.iter().map(|rank| rank.started_unix_ns).max().unwrap_or(0);

    profile.functions = functions(plan, &sums.functions);
    profile.sites = describe_sites(plan, &sums.sites, &sites, symbols, started_unix_ns);
    profile.sizes = sizes(sums, &sites);
    profile.regions = regions(plan, &sums.regions);
    let channel = |&number: &usize| {
        let (name, sums) = (&plan.channels.rows[number].1, &sums.channels[number]);
        Channel {
            kind: name.kind,
            name: name.name.clone(),
            size: name.size,
            remote_size: name.remote_size,
            site: name.site.and_then(site_of),
            calls: sums.all.calls,
            bytes_sent: sums.all.bytes_sent,
            bytes_received: sums.all.bytes_received,
            time_s: plan.spread(&sums.time),
        }
    };
    profile.channels = by_time(&sums.channels).numbers.iter().map(channel).collect();
    let stretch = |&number: &usize| {
        let ((after, before), sums) = (plan.stretches.rows[number].0, &sums.stretches[number]);
        Stretch {
            after: site_of(after).unwrap_or_default(),
            before: site_of(before).unwrap_or_default(),
            count: sums.count,
            time_s: plan.spread(&sums.time),
            greatest_s: seconds(sums.greatest_ns),
        }
    };
    profile.stretches = stretches.numbers.iter().map(stretch).collect();
    (sites, stretches)
}

/// `None` for a row that only skipped files have.
fn cost(time: &SpreadSums) -> Option<u128> {
    (time.count() > 0).then(|| time.total())
}

fn by_time(table: &[CallSums]) -> CostOrder {
    CostOrder::by_cost(table.iter().map(|sums| cost(&sums.time)))
}

/// A site with no recorded call stays only if a stretch or a position refers to it.
fn order_sites(plan: &Plan, sums: &Sums, stretches: &CostOrder) -> CostOrder {
    let mut costs: Vec<_> = sums.sites.iter().map(|sums| cost(&sums.time)).collect();
    let ends = stretches.numbers.iter().flat_map(|&number| <[u64; 2]>::from(plan.stretches.rows[number].0));
    let last_calls = sums.summaries.iter().filter_map(|rank| Some(rank.last_call.as_ref()?.site));
    for number in ends.filter_map(|key| plan.sites.number(key)).chain(last_calls) {
        costs[number as usize].get_or_insert(0);
    }
    CostOrder::by_cost(costs)
}

fn functions(plan: &Plan, table: &[CallSums]) -> Vec<Function> {
    let function = |&number: &usize| {
        let ((name, class), sums) = (plan.functions.rows[number].1.clone(), &table[number]);
        Function {
            name,
            class,
            calls: sums.all.calls,
            bytes_sent: sums.all.bytes_sent,
            bytes_received: sums.all.bytes_received,
            time_s: plan.spread(&sums.time),
            wait_s: plan.spread(&sums.wait),
        }
    };
    by_time(table).numbers.iter().map(function).collect()
}

fn describe_sites(
    plan: &Plan,
    table: &[CallSums],
    order: &CostOrder,
    symbols: &Symbols,
    started_unix_ns: u64,
) -> Vec<Site> {
    let site = |&number: &usize| {
        let (name, sums) = (&plan.sites.rows[number].1, &table[number]);
        let (caller, built_unix_ns) = locate(name.caller.clone(), symbols);
        let site = Site {
            function: name.function.clone(),
            caller,
            source: String::new(),
            calls: sums.all.calls,
            bytes_sent: sums.all.bytes_sent,
            bytes_received: sums.all.bytes_received,
            time_s: plan.spread(&sums.time),
            wait_s: plan.spread(&sums.wait),
            least_s: seconds(sums.all.least_ns()),
            greatest_s: seconds(sums.all.greatest_ns),
        };
        (site, built_unix_ns.unwrap_or(started_unix_ns))
    };
    let mut sites: Vec<(Site, u64)> = order.numbers.iter().map(site).collect();
    let mut sources = Sources::remembering(plan.earlier_sites.clone());
    let mut by_file: Vec<_> = sites.iter_mut().collect();
    by_file.sort_unstable_by(|one, other| one.0.caller.file.cmp(&other.0.caller.file));
    for (site, built_unix_ns) in by_file {
        site.source = sources.line(&site.caller, *built_unix_ns);
    }
    sites.into_iter().map(|(site, _)| site).collect()
}

/// With the time at which the code was built, if it was.
fn locate(caller: Caller, symbols: &Symbols) -> (Location, Option<u64>) {
    match caller {
        Caller::Compiled { path, offset, build_id, file_bytes, modified_unix_ns } => {
            let object = Object { path, build_id, file_bytes, modified_unix_ns };
            (symbols.locate_call(&object, offset), Some(modified_unix_ns))
        }
        Caller::Script { file, line, function } => {
            (Location { function, file, line, ..Location::default() }, None)
        }
        Caller::Address(offset) => (Location { offset, ..Location::default() }, None),
        Caller::Other => (Location { function: "other".to_owned(), ..Location::default() }, None),
    }
}

fn sizes(sums: &Sums, sites: &CostOrder) -> Vec<SizeClass> {
    let all_below = |class: u8| u64::MAX.checked_shr(64u32.saturating_sub(class.into())).unwrap_or(0);
    let mut classes: Vec<_> = sums
        .sizes
        .iter()
        .filter_map(|(&(site, class), calls)| Some((sites.position(site)?, class, calls)))
        .collect();
    classes.sort_unstable_by_key(|&(site, class, _)| (site, class));
    let rows = classes.into_iter().map(|(site, class, calls)| SizeClass {
        site,
        least_bytes: class.checked_sub(1).map_or(0, |lower| all_below(lower).saturating_add(1)),
        greatest_bytes: all_below(class),
        calls: calls.calls,
        bytes_sent: calls.bytes_sent,
        bytes_received: calls.bytes_received,
        time_s: seconds(calls.time_ns),
        least_s: seconds(calls.least_ns()),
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
