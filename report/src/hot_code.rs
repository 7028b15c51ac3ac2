//! Hot functions and lines in words. All of it is still the user's raw text.

use mprof_store::profile::{Activity, HotLine, Hotspot, Location, Spread};
use mprof_store::units::{duration, percent};

use crate::names;

/// From this share on, a function's main caller is named as if it were the only one.
const NEARLY_ALL: f64 = 0.9;

/// Such as `fill (poisson.py:13) via MatSetValues`, for a function that is not the user's own.
pub(crate) fn caller(hotspot: &Hotspot) -> Option<String> {
    let share = hotspot.caller_share?;
    let via = names::via(&hotspot.via);
    let part = if share < NEARLY_ALL { format!(" ({} of it)", percent(share)) } else { String::new() };
    Some(format!("{}{via}{part}", names::place(&hotspot.caller)))
}

/// The hottest function, and the hottest line if that is hotter still and not yet named.
pub(crate) fn pointers(activity: &Activity, matters: impl Fn(f64) -> bool) -> Vec<String> {
    let hotspot = activity.hotspots.first();
    let is_news = |line: &&HotLine| {
        let is_it = |named: &Location| (&named.file, named.line) == (&line.location.file, line.location.line);
        hotspot.is_some_and(|hotspot| {
            line.self_s.total > hotspot.self_s.total
                && !(matters(hotspot.self_s.max) && (is_it(&hotspot.location) || is_it(&hotspot.caller)))
        })
    };
    let time = |time: &Spread| format!("{} of CPU time on rank {}", duration(time.max), time.max_rank);
    let function = hotspot.filter(|hotspot| matters(hotspot.self_s.max)).map(|hotspot| {
        let from = caller(hotspot).map(|caller| format!(" from {caller}")).unwrap_or_default();
        format!("Most compute: {} in {}{from}", time(&hotspot.self_s), names::place(&hotspot.location))
    });
    let line = activity.lines.first().filter(|line| matters(line.self_s.max)).filter(is_news).map(|line| {
        let source = if line.source.is_empty() { String::new() } else { format!(": {}", line.source) };
        format!("Hottest line: {} in {}{source}", time(&line.self_s), names::place(&line.location))
    });
    function.into_iter().chain(line).collect()
}
