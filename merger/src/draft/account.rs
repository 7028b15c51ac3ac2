//! A profile's parts of compute: for the job, for each rank, and over time.

use mprof_store::profile::{Highlight, Interval, Profile, RankParts, SpreadSums};
use mprof_store::terms::Parts;
use mprof_store::units::seconds;

use super::orders::Orders;
use crate::reduction::{IntervalSums, Plan, Sums};

const FUNCTIONS_PER_INTERVAL: usize = 4;
const PATHS_PER_INTERVAL: usize = 3;

/// The account has all hot functions already, of which this keeps the hottest.
pub(super) fn fill(profile: &mut Profile, plan: &Plan, sums: &mut Sums, orders: &Orders) {
    let (account, own) = (&mut profile.account, std::mem::take(&mut sums.account));
    let spread = |sums: &SpreadSums| plan.spread_over(sums, sums.count());
    let parts = |sums: &[SpreadSums]| Parts::from_fn(|part| spread(&sums[part as usize]));
    let totals = &mut account.totals;
    (totals.ranks_with_parts, totals.compute) = (own.parts[0].count(), parts(&own.parts));
    (totals.ranks_before_init, totals.before_init_s) = (own.before_init.count(), spread(&own.before_init));
    (totals.ranks_after_finalize, totals.after_finalize_s) =
        (own.after_finalize.count(), spread(&own.after_finalize));
    totals.layers_off =
        sums.identity.as_ref().map(|(_, identity)| identity.layers_off.clone()).unwrap_or_default();

    account.rank_parts =
        vec![RankParts::default(); if own.ranks.is_empty() { 0 } else { profile.ranks.len() }];
    own.ranks.into_iter().for_each(|(row, parts)| account.rank_parts[row as usize] = parts);

    let interval = |(number, sums): (usize, &IntervalSums)| Interval {
        from_s: seconds(plan.grid.interval(number).start),
        to_s: seconds(plan.grid.interval(number).end),
        mpi_s: spread(&sums.mpi),
        compute_s: spread(&sums.compute),
        compute: parts(&sums.parts),
    };
    account.over_time = own.intervals.iter().enumerate().map(interval).collect();
    account.rank_over_time = own.rank_intervals;
    account.rank_over_time.sort_unstable_by_key(|row| (row.rank_row, row.interval));

    account.hot_over_time.extend(own.paths.into_iter().filter_map(|((interval, path), time_ns)| {
        let path = orders.paths.position(path)?;
        let location = profile.paths[path as usize].own.caller.clone();
        Some(Highlight { interval, location, path: Some(path), time_s: seconds(time_ns) })
    }));
    account.hot_over_time = hottest(std::mem::take(&mut account.hot_over_time));
}

/// Interval by interval: functions and then paths, each with the hottest first.
fn hottest(mut rows: Vec<Highlight>) -> Vec<Highlight> {
    let group = |row: &Highlight| (row.interval, row.path.is_some());
    rows.sort_unstable_by(|one, other| {
        let by_name = || (one.path, &one.location).cmp(&(other.path, &other.location));
        group(one).cmp(&group(other)).then(other.time_s.total_cmp(&one.time_s)).then_with(by_name)
    });
    let kept = |alike: &[Highlight]| {
        if alike[0].path.is_some() { PATHS_PER_INTERVAL } else { FUNCTIONS_PER_INTERVAL }
    };
    let groups = rows.chunk_by(|one, other| group(one) == group(other));
    groups.flat_map(|alike| alike.iter().take(kept(alike))).cloned().collect()
}
