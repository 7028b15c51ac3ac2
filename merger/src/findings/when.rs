//! The part of the run in which a trouble lies.

use mprof_store::profile::{Finding, Interval, Profile};
use mprof_store::units::duration;

/// A window must hold this share of the trouble, in no more than this share of the run.
const MOST: f64 = 0.75;

/// `amount_s` gets each interval with its number. `None` for a trouble that lasts through the run.
pub fn window(profile: &Profile, amount_s: impl Fn(usize, &Interval) -> f64) -> Option<(f64, f64)> {
    let intervals = &profile.account.over_time;
    let amounts =
        Vec::from_iter(intervals.iter().enumerate().map(|(number, interval)| amount_s(number, interval)));
    let (all_s, run_s) = (amounts.iter().sum::<f64>(), intervals.last()?.to_s);
    let length_s = |first: usize, last: usize| intervals[last].to_s - intervals[first].from_s;
    let held_s = |first: usize, last: usize| amounts[first..=last].iter().sum::<f64>();
    let excess_s =
        |&(first, last): &(usize, usize)| held_s(first, last) - MOST * all_s * length_s(first, last) / run_s;
    let windows = (0..amounts.len()).flat_map(|last| (0..=last).map(move |first| (first, last)));
    let (first, last) = windows.max_by(|one, other| excess_s(one).total_cmp(&excess_s(other)))?;
    let stands_out =
        all_s > 0.0 && held_s(first, last) >= MOST * all_s && length_s(first, last) <= MOST * run_s;
    stands_out.then(|| (intervals[first].from_s, intervals[last].to_s))
}

pub fn of_function(profile: &Profile, function: &str) -> Option<(f64, f64)> {
    let rows = profile
        .account
        .hot_over_time
        .iter()
        .filter(|row| row.path.is_none() && row.location.function == function);
    let rows = Vec::from_iter(rows);
    window(profile, |number, _| {
        rows.iter().filter(|row| row.interval as usize == number).map(|row| row.time_s).sum()
    })
}

pub fn note(finding: &mut Finding, window: Option<(f64, f64)>) {
    if let Some((from_s, to_s)) = window {
        (finding.from_s, finding.to_s) = (Some(from_s), Some(to_s));
        finding.evidence +=
            &format!(" It happens between {} and {} of the run.", duration(from_s), duration(to_s));
    }
}
