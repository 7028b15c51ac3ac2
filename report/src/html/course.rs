//! The figures behind the chart of the whole run: its parts over time, and what ran in each interval.

use std::collections::BTreeMap;

use mprof_store::profile::{Highlight, Interval, Profile, Spread};
use mprof_store::terms::Part;
use serde::Serialize;

use crate::names;
use crate::style::Style;
use crate::time_split::{PIECES, Split};
use crate::units::ratio;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Course {
    pieces: [&'static str; PIECES],
    is_waiting_measured: bool,
    intervals: Vec<Column>,
    /// What the intervals' lists refer to.
    names: Vec<String>,
}

#[derive(Serialize)]
struct Column {
    from: f64,
    to: f64,
    times: Split,
    /// Over ranks: of each part, of MPI, and of compute.
    spreads: Vec<(f32, f32, u32)>,
    /// With the mean time per rank.
    functions: Vec<(usize, f64)>,
    calls: Vec<(usize, f64)>,
}

pub(super) fn of(profile: &Profile) -> Option<Course> {
    let (account, mut numbers) = (&profile.account, BTreeMap::new());
    let ranks = f64::from(account.totals.ranks_with_parts.max(1));
    let mut column = |(number, interval): (u32, &Interval)| {
        let hot = Vec::from_iter(account.hot_over_time.iter().filter(|row| row.interval == number));
        let mut listed = |is_call: bool| {
            let rows = hot.iter().filter(|row| row.path.is_some() == is_call).map(|row| {
                let next = numbers.len();
                (*numbers.entry(name(profile, row)).or_insert(next), row.time_s / ranks)
            });
            rows.collect()
        };
        let parts = Part::ALL.iter().map(|&part| interval.compute.get(part));
        let spreads = parts.chain([&interval.mpi_s, &interval.compute_s]);
        let waiting =
            measured_waiting(profile, interval).unwrap_or_else(|| estimated_waiting(profile, interval, &hot));
        Column {
            from: interval.from_s,
            to: interval.to_s,
            times: Split::of_interval(interval, waiting * interval.mpi_s.mean),
            spreads: spreads
                .map(|&Spread { min, max, max_rank, .. }| (min as f32, max as f32, max_rank))
                .collect(),
            functions: listed(false),
            calls: listed(true),
        }
    };
    let intervals = Vec::from_iter((0..).zip(&account.over_time).map(&mut column));
    let names =
        BTreeMap::from_iter(numbers.into_iter().map(|(name, number)| (number, name))).into_values().collect();
    let is_waiting_measured = profile.job.waits_measured;
    (!intervals.is_empty()).then(|| Course {
        pieces: Split::names(true),
        is_waiting_measured,
        intervals,
        names,
    })
}

fn name(profile: &Profile, row: &Highlight) -> String {
    let call = row.path.and_then(|path| profile.paths.get(path as usize));
    Style::PAGE.fit_name(&call.map_or_else(|| names::code(&row.location), |path| names::site(&path.own)), 160)
}

/// The share of an interval's MPI time, from the trace.
fn measured_waiting(profile: &Profile, interval: &Interval) -> Option<f64> {
    let (grid, cells) = (&profile.overview.grid, &profile.overview.cells);
    let columns = Some(grid.columns as usize).filter(|&columns| columns > 0 && profile.job.waits_measured)?;
    let column = |time_s: f64| (((time_s - grid.start_s) / grid.column_s).round() as usize).min(columns);
    let within = cells
        .chunks_exact(columns)
        .flat_map(|row| row.get(column(interval.from_s)..column(interval.to_s)).unwrap_or_default());
    let (waiting, transfer) = within
        .fold((0.0, 0.0), |sums, cell| (sums.0 + f64::from(cell.waiting), sums.1 + f64::from(cell.transfer)));
    ratio(waiting, waiting + transfer)
}

/// Each call is taken to wait for the same share of its time as it does over the whole run.
fn estimated_waiting(profile: &Profile, interval: &Interval, hot: &[&Highlight]) -> f64 {
    let share = |time: &Spread, wait: &Spread| ratio(wait.total, time.total).unwrap_or(0.0);
    let calls = hot.iter().filter_map(|row| {
        Some((profile.paths.get(row.path? as usize).filter(|path| path.site.is_some())?, row.time_s))
    });
    let (listed_s, waiting_s) = calls.fold((0.0, 0.0), |sums, (path, time_s)| {
        (sums.0 + time_s, sums.1 + time_s * share(&path.own.time_s, &path.own.wait_s))
    });
    let others_s = (interval.mpi_s.total - listed_s).max(0.0);
    ratio(waiting_s + others_s * share(&profile.job.mpi_s, &profile.job.wait_s), listed_s + others_s)
        .unwrap_or(0.0)
}
