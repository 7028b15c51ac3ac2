//! The summary at the end of a run: the verdict first, in about 25 lines whatever the size of the job.

use std::path::Path;

use mprof_store::profile::Profile;
use mprof_store::terms::DEFAULT_EVENTS_WARNING;
use mprof_store::units::counted;

use super::lines::{columns, efficiency, finding, groups, sentence, title, warning};
use super::{costly_calls, rank_bars};
use crate::layout::{Cell, Sheet};
use crate::sentences::{caveat, overhead, pause, plain_verdict};
use crate::style::{Emphasis, Style};
use crate::units::{Unit, ratio};
use crate::{account, hot_code, names, rank_states};

const MOST_LINES: usize = 27;
const LISTED_FUNCTIONS: usize = 3;
const LISTED_GROUPS: usize = 4;
const LISTED_WARNINGS: usize = 5;
const NEARLY_ALL: f64 = 0.9;

/// `results` is the run directory.
pub fn summary(profile: &Profile, style: &Style, results: &Path) -> String {
    let (ending, verdict, footer) =
        (ending(profile, style), verdict(profile, style), footer(profile, style, results));
    let (ranks, pointers) = (ranks(profile, style), pointers(profile, style));
    let heading: Vec<_> = [title(profile, style)]
        .into_iter()
        .chain(account::outside_wall_time(profile))
        .chain(pause(profile))
        .collect();
    let assemble = |ranks: &[String], listed_functions, pointers: &[String]| {
        let costs = [&functions(profile, listed_functions, style), pointers].concat();
        let parts = [&heading[..], &ending, &verdict, ranks, &costs, &footer].map(|part| part.join("\n"));
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
    };
    // The ending, the verdict and the warnings are never cut; the rest gives way to them.
    let shorter = (0..=LISTED_FUNCTIONS).rev().map(|listed| assemble(&ranks, listed, &pointers));
    let fitting = shorter.chain([assemble(&ranks, 0, &[])]).find(|text| text.lines().count() <= MOST_LINES);
    fitting.unwrap_or_else(|| assemble(&[], 0, &[]))
}

/// Who ended first, and where the others were.
fn ending(profile: &Profile, style: &Style) -> Vec<String> {
    if profile.job.complete {
        return Vec::new();
    }
    let headline = rank_states::ending(profile);
    let mut lines = vec![style.paint(Emphasis::Strong, &sentence(&headline, style))];
    lines.extend(groups(&rank_states::groups(profile, LISTED_GROUPS), LISTED_GROUPS, style));
    lines
}

fn verdict(profile: &Profile, style: &Style) -> Vec<String> {
    let mut findings: Vec<_> = profile.findings.iter().filter(|finding| !finding.is_minor).collect();
    findings.sort_by_key(|finding| (finding.kind != "out_of_memory", !rank_states::is_about_a_hang(finding)));
    let mut lines: Vec<_> = plain_verdict(profile)
        .iter()
        .map(|text| style.paint(Emphasis::Strong, &sentence(text, style)))
        .collect();
    let Some((first, rest)) = findings.split_first() else { return lines };
    lines.extend(finding(first, style));
    lines.extend(rest.iter().take(2).map(|finding| format!("Also: {}", sentence(&finding.headline, style))));
    if let (Some(last), true) = (lines.last_mut(), rest.len() > 2) {
        *last += &format!(" ({} in the report.)", counted(rest.len() as u64 - 2, "more finding"));
    }
    lines
}

/// The bars, and what they come to.
fn ranks(profile: &Profile, style: &Style) -> Vec<String> {
    let mut lines = rank_bars::ranks(profile, style);
    // What a job has done before it failed may be only its preparations.
    let has_failed = profile.job.first_ended.is_some() || caveat(profile).is_some();
    lines.extend(efficiency(profile, style).into_iter().filter(|_| !has_failed));
    let is_own_alone = matches!(&profile.account.work_kinds[..], [first, ..] if first.kind == "own" && first.share > NEARLY_ALL);
    let kinds = account::kinds_of_work(profile)
        .filter(|_| !is_own_alone && matters(profile, profile.account.totals.compute.work_s.mean));
    lines.extend(kinds.map(|kinds| format!("Kinds of work: {}", style.safe(&kinds))));
    lines
}

fn matters(profile: &Profile, time_s: f64) -> bool {
    time_s > 0.0 && time_s >= 0.02 * profile.job.wall_s.max
}

fn functions(profile: &Profile, listed: usize, style: &Style) -> Vec<String> {
    let mut sheet = Sheet::new("", 1, ["function", "calls", "sent", "received", "mean time", "share"]);
    for function in
        profile.functions.iter().filter(|function| function.class.is_within_wall_time()).take(listed)
    {
        sheet.push(vec![
            Cell::text(&function.name),
            Cell::figure(Unit::Count, function.volume.calls as f64),
            Cell::figure(Unit::Bytes, function.volume.bytes_sent as f64),
            Cell::figure(Unit::Bytes, function.volume.bytes_received as f64),
            Cell::figure(Unit::Seconds, function.time_s.mean),
            Cell::figure(Unit::Share, ratio(function.time_s.total, profile.job.wall_s.total)),
        ]);
    }
    if sheet.rows.is_empty() { Vec::new() } else { columns(&sheet, style) }
}

/// The calls that cost most and the code that computes most, where they matter.
fn pointers(profile: &Profile, style: &Style) -> Vec<String> {
    let matters = |time_s| matters(profile, time_s);
    let calls = costly_calls::pointers(profile, matters);
    let computing = hot_code::pointers(&profile.activity, matters);
    calls
        .into_iter()
        .chain(account::pointers(profile, matters))
        .chain(computing)
        .map(|text| style.fit(&text, 200))
        .collect()
}

fn footer(profile: &Profile, style: &Style, results: &Path) -> Vec<String> {
    let warnings =
        Vec::from_iter(profile.warnings.iter().filter(|line| !line.text.contains(DEFAULT_EVENTS_WARNING)));
    let listed = if warnings.len() > LISTED_WARNINGS { LISTED_WARNINGS - 1 } else { warnings.len() };
    let mut lines: Vec<_> = warnings[..listed].iter().map(|line| warning(&line.text, style)).collect();
    if listed < warnings.len() {
        lines.push(warning(&format!("{} more, which `mprof report` lists", warnings.len() - listed), style));
    }
    lines.extend(
        overhead(profile).map(|cost| style.paint(Emphasis::Faint, &format!("mprof's own overhead: {cost}"))),
    );
    let results = names::quoted(&results.to_string_lossy());
    lines.push(format!("Results (open report.html, or run `mprof report`): {}", style.safe(&results)));
    lines
}
