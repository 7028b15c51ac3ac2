//! The findings that say whom ranks waited for, and where those lost the time.

use std::collections::BTreeSet;

use mprof_store::profile::Finding;
use mprof_store::terms::Class;
use mprof_store::units::{counted, duration, seconds};

use super::blame::top_stretch;
use super::job::{Job, finding, names};
use super::losses::{compute_s, unevenness_s};
use super::when;
use crate::reduction::{RankSummary, StretchSums};
use crate::waits::is_point_to_point;
use crate::wording::{self, by_number, capitalised, percent_of};

pub fn load_imbalance(job: &Job) -> Option<Finding> {
    let losses = &job.losses;
    let cost_s = losses.uneven_s + losses.turns_s;
    if cost_s == 0.0 {
        return None;
    }
    let is_slow =
        |rank: &RankSummary| losses.uneven_s > 0.0 && job.evidence.plan.slow_rows.contains(&rank.row);
    let least_lateness_ns = job.leader(|rank| seconds(rank.lateness_ns)).lateness_ns / 4;
    let takes_turns = |rank: &RankSummary| losses.turns_s > 0.0 && rank.lateness_ns > least_lateness_ns;
    let (slow, rest): (Vec<_>, Vec<_>) =
        job.ranks.iter().partition(|rank| is_slow(rank) || takes_turns(rank));
    let (headline, mut evidence, stretch) =
        if losses.turns_s > 0.0 { in_turn(job, &slow) } else { throughout(job, &slow, &rest)? };

    let path = job.top_path(|site, _| site.wait_s.total);
    evidence += &shared_node(job, &slow);
    evidence += &chain(&slow, &rest);
    evidence += &job.mention("The line that waits most is", path);
    let advice = if losses.turns_s > 0.0 {
        "Even out the work of each step and phase, or synchronise less often, so that delays average out."
    } else {
        "Move work from the slow ranks to the others; if their work is the same, look at their cores and node."
    };
    let why =
        if losses.turns_s > 0.0 { "" } else { ": less than the wait, since the others would take over work" };
    let mut found = Finding {
        headline: format!("Load imbalance: {headline}."),
        saving: format!("Even work would save about {}{why}.", job.amount(cost_s)),
        evidence,
        advice: advice.to_owned(),
        path,
        stretch: stretch.map(|stretch| between_sites(job, stretch)),
        ..finding("load_imbalance", &slow, cost_s)
    };
    when::note(
        &mut found,
        when::window(job.evidence.profile, |_, interval| interval.compute_s.max - interval.compute_s.mean),
    );
    Some(found)
}

pub fn late_sender(job: &Job) -> Option<Finding> {
    let losses = &job.losses;
    let stretch = losses.late_stretch?;
    let is_late = |rank: &&RankSummary| losses.late_ranks.binary_search(&rank.rank).is_ok();
    let (late, rest): (Vec<_>, Vec<_>) = job.ranks.iter().partition(is_late);
    let waited = percent_of(job.mean(|rank| losses.idle_s(rank)), job.wall_s);
    let is_message = |class| is_point_to_point(class) || class == Class::Poll;
    let path = job.top_path(|site, class| site.wait_s.total * if is_message(class) { 4.0 } else { 1.0 });
    Some(Finding {
        headline: format!(
            "Late sender: {} held up {}, and ranks waited for {waited} of the run.",
            names(&late),
            if rest.is_empty() { "each other" } else { "the others" }
        ),
        saving: format!("Working at the same time would save about {}.", job.amount(losses.order_s)),
        evidence: format!(
            "Ranks work one after another, so that each waited at least {}. Rank {} computes for {} {}.{}{}{}",
            duration(losses.order_s),
            job.evidence.profile.path_stretches[stretch as usize].time_s.max_rank,
            duration(seconds(job.evidence.stretches[stretch as usize].time.max())),
            describe_stretch(job, stretch),
            shared_node(job, &late),
            chain(&late, &rest),
            job.mention("The message is awaited by", path)
        ),
        advice: "Send as soon as the data are ready and compute afterwards, receive as late as possible, \
                 or cut the work into smaller pieces so that the next rank starts sooner."
            .to_owned(),
        path,
        stretch: Some(between_sites(job, stretch)),
        ..finding("late_sender", &late, losses.order_s)
    })
}

/// The headline, the evidence and the stretch, where the same ranks are slow all along.
fn throughout(
    job: &Job,
    slow: &[&RankSummary],
    rest: &[&RankSummary],
) -> Option<(String, String, Option<u32>)> {
    let (losses, busiest) = (&job.losses, job.leader(compute_s));
    let waited_s = |rank: &RankSummary| losses.idle_s(rank).max(losses.waited_for_busiest_s(rank, busiest));
    let longest_s = rest.iter().map(|rank| waited_s(rank)).reduce(f64::max)?;
    let waiting: Vec<_> = rest.iter().copied().filter(|rank| waited_s(rank) >= longest_s / 2.0).collect();
    let headline = format!(
        "{} waited for {} for {} of the run",
        names(&waiting),
        names(slow),
        percent_of(mean(&waiting, waited_s), job.wall_s)
    );

    let (others, on_average) =
        if rest.len() == 1 { (names(rest), "") } else { ("the rest".to_owned(), " on average") };
    let mut evidence = format!(
        "{} computed for {}{}, {others} for {}{on_average}.",
        capitalised(&names(slow)),
        duration(mean(slow, compute_s)),
        by_number(slow.len(), "", " each"),
        duration(mean(rest, compute_s))
    );
    let extra_s = |(_, stretch): (u32, &StretchSums)| {
        seconds(stretch.slow_ns) / slow.len() as f64
            - seconds(stretch.time.total() - stretch.slow_ns) / rest.len() as f64
    };
    // Where ranks take different paths, a stretch's extra time can exceed the whole difference.
    let difference_s = mean(slow, compute_s) - mean(rest, compute_s);
    let stretch = top_stretch(job, extra_s).filter(|&stretch| extra_s(stretch) >= difference_s / 10.0);
    let functions = hot_functions(job, slow);
    if let Some(stretch) = stretch.filter(|_| functions.is_empty()) {
        let lost = duration(extra_s(stretch).min(difference_s));
        let passes = match stretch.1.most_passes {
            1 => "once".to_owned(),
            passes => counted(passes, "time"),
        };
        let place = describe_stretch(job, stretch.0);
        evidence += &format!(" Of the difference, {lost} lies {place}, in code that ran {passes}.");
    }
    evidence += &functions;
    if mean(&waiting, |rank| losses.early_s(rank)) > mean(&waiting, waited_s) / 2.0 {
        evidence += " The others reached MPI_Finalize early, and waited there.";
    }
    Some((headline, evidence, stretch.map(|(number, _)| number)))
}

/// The same, where the slow rank changes.
fn in_turn(job: &Job, slow: &[&RankSummary]) -> (String, String, Option<u32>) {
    let waited = percent_of(job.mean(|rank| job.losses.idle_s(rank)), job.wall_s);
    let when = by_number(slow.len(), "was late at times", "were late in turn");
    let headline = format!("{} {when}, and ranks waited for {waited} of the run", names(slow));
    let mut evidence = format!(
        "The slowest rank changes from step to step or from phase to phase, so totals hide {} of the loss.",
        duration(job.losses.turns_s)
    );
    let stretch = top_stretch(job, |(_, stretch)| unevenness_s(stretch));
    if let Some((number, stretch)) = stretch {
        evidence += &format!(
            " Most is lost {}, which takes {} on average and {} at most.",
            describe_stretch(job, number),
            duration(seconds(stretch.time.total()) / stretch.count.max(1) as f64),
            duration(seconds(stretch.greatest_ns))
        );
    }
    if slow.len() < job.ranks.len() {
        evidence += &hot_functions(job, slow);
    }
    (headline, evidence, stretch.map(|(number, _)| number))
}

fn hot_functions(job: &Job, slow: &[&RankSummary]) -> String {
    let rows: Vec<u32> = slow.iter().map(|rank| rank.row).collect();
    let extras = job.evidence.activity.extra_time(&rows);
    // A rank that sleeps or blocks leaves few samples, and those say nothing of its extra time.
    let sampled_s: f64 = extras.iter().map(|extra| extra.extra_s).sum();
    let on_cpu_share = 1.0 - mean(slow, |rank| seconds(rank.stretched_ns)) / mean(slow, compute_s);
    if extras.is_empty() || sampled_s < (job.losses.uneven_s + job.losses.turns_s) * on_cpu_share / 4.0 {
        return String::new();
    }
    let functions = extras.iter().map(|extra| {
        let caller = extra.caller.as_ref().map(|caller| format!(" from {}", wording::code(caller)));
        format!(
            "{}{} ({})",
            wording::code(&extra.location),
            caller.unwrap_or_default(),
            duration(extra.extra_s)
        )
    });
    format!(" The extra CPU time goes to {}.", wording::list(functions))
}

/// Findings weigh the stretches between paths, and refer to the row for their sites.
fn between_sites(job: &Job, stretch: u32) -> u32 {
    job.evidence.profile.path_stretches[stretch as usize].stretch
}

fn describe_stretch(job: &Job, stretch: u32) -> String {
    let stretch = &job.evidence.profile.path_stretches[stretch as usize];
    format!(
        "after {} and before {}",
        job.evidence.call(stretch.after_path),
        job.evidence.call(stretch.before_path)
    )
}

fn shared_node(job: &Job, slow: &[&RankSummary]) -> String {
    let hosts: BTreeSet<&str> = slow.iter().map(|rank| rank.host.as_str()).collect();
    let (Some(&host), 1) = (hosts.first(), hosts.len()) else { return String::new() };
    let on_node = job.ranks.iter().filter(|rank| rank.host == host).count();
    match slow.len() {
        _ if on_node == job.ranks.len() => String::new(),
        1 => format!(" The slow rank runs on node {host}."),
        all if all == on_node => {
            format!(" All slow ranks share node {host}, and all its ranks are slow: suspect the node.")
        }
        _ => format!(" All slow ranks share node {host}."),
    }
}

/// Follows whom each rank was blocked on, for the longest way that ends at a slow rank.
fn chain(slow: &[&RankSummary], rest: &[&RankSummary]) -> String {
    let mut blocked: Vec<(u32, u32)> = (rest.iter())
        .filter(|rank| rank.point_to_point.wait_ns > rank.wait_ns / 2)
        .filter_map(|rank| Some((rank.blocker?, rank.rank)))
        .collect();
    blocked.sort_unstable();
    let behind = |blocker: u32| {
        let first = blocked.partition_point(|&(other, _)| other < blocker);
        blocked[first..].iter().take_while(move |&&(other, _)| other == blocker).map(|&(_, rank)| rank)
    };
    // Each rank has one blocker and no slow rank is among the blocked, so no rank is met twice.
    let mut front: Vec<(u32, u32)> = slow.iter().map(|rank| (rank.rank, rank.rank)).collect();
    let mut hops = 0;
    loop {
        let next: Vec<_> =
            front.iter().flat_map(|&(source, at)| behind(at).map(move |rank| (source, rank))).collect();
        if next.is_empty() {
            break;
        }
        (front, hops) = (next, hops + 1);
    }
    match front.first() {
        Some((source, last)) if hops > 1 => {
            format!(
                " The delay travels down a chain of neighbours: {hops} steps from rank {source} to rank {last}."
            )
        }
        _ => String::new(),
    }
}

fn mean(ranks: &[&RankSummary], figure: impl Fn(&RankSummary) -> f64) -> f64 {
    ranks.iter().map(|rank| figure(rank)).sum::<f64>() / ranks.len().max(1) as f64
}
