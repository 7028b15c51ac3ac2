//! A profile's parallel regions, costliest first, and its hybrid efficiencies.

use mprof_store::profile::{Frame, Location, ParallelRegion, Path, Profile};
use mprof_store::units::nanoseconds;

use super::cost_order::{CostOrder, cost};
use super::orders::Orders;
use crate::reduction::{Plan, Sums};

/// GCC makes a function of each region, and names it after the one around it.
const OUTLINED: &str = "._omp_fn.";

/// The profile must have its paths.
pub(super) fn fill(profile: &mut Profile, plan: &Plan, sums: &Sums, orders: &Orders) {
    let order = CostOrder::by_cost(sums.teams.regions.iter().map(|sums| cost(&sums.times[0])));
    let region = |&number: &usize| {
        let own = &sums.teams.regions[number];
        let path = &profile.paths[orders.paths.position(plan.parallel_regions[number])? as usize];
        let location = directive(path, &profile.frames);
        let source =
            if location.line == path.own.caller.line { path.own.source.clone() } else { String::new() };
        let [time_s, idle_s, imbalance_s, before_s] = own.times.each_ref().map(|sums| plan.spread(sums));
        let (calls, threads) = (own.calls, own.threads);
        Some(ParallelRegion { location, source, calls, threads, time_s, idle_s, imbalance_s, before_s })
    };
    profile.account.parallel_regions = order.numbers.iter().filter_map(region).collect();
    if profile.account.parallel_regions.is_empty() {
        return;
    }
    let (times, totals) = (sums.teams.times, &mut profile.account.totals);
    let ratio = |part: u128, whole: u128| (whole > 0).then(|| (part as f64 / whole as f64).min(1.0));
    totals.openmp = ratio(times.useful_ns, times.outside_mpi_ns);
    totals.openmp_serialisation = ratio(times.employed_ns, times.outside_mpi_ns);
    totals.openmp_load_balance = ratio(times.balanced_ns, times.employed_ns);
    totals.openmp_scheduling = ratio(times.useful_ns, times.balanced_ns);
    totals.hybrid =
        ratio(times.useful_ns, u128::from(times.threads) * u128::from(nanoseconds(profile.job.wall_s.max)));
}

fn directive(path: &Path, frames: &[Frame]) -> Location {
    let outlined = Frame::chain(frames, path.frame).find_map(|frame| {
        let (function, _) = frame.function.split_once(OUTLINED)?;
        Some(Location { function: function.trim_end_matches(" [clone ").to_owned(), ..frame.clone() })
    });
    outlined.unwrap_or_else(|| path.own.caller.clone())
}
