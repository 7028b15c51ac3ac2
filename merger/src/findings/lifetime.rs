//! The findings about how ranks begin and end: time outside the wall time, and running out of memory.

use mprof_store::profile::{Finding, RankParts, USUAL_OUTSIDE_S};
use mprof_store::terms::{Part, State};
use mprof_store::units::{bytes, duration};

use super::job::{Job, finding, names};
use super::work::page_faults;
use crate::reduction::RankSummary;
use crate::wording::percent_of;

/// Loading a large program, or Python with its modules, may take half as long.
const SLOW_OUTSIDE_S: f64 = 1.5;
const OUTSIDE_SHARE: f64 = 0.2;
/// Of a limit on memory.
const NEAR: f64 = 0.8;

pub fn outside_wall_time(job: &Job) -> Option<Finding> {
    let parts = |rank: &RankSummary| job.evidence.profile.account.rank_parts.get(rank.row as usize);
    let before_s = |rank: &RankSummary| parts(rank).and_then(|parts| parts.before_init_s).unwrap_or(0.0);
    let after_s = |rank: &RankSummary| parts(rank).and_then(|parts| parts.after_finalize_s).unwrap_or(0.0);
    let is_before = job.greatest(before_s) >= job.greatest(after_s);
    let time_s = |rank: &RankSummary| if is_before { before_s(rank) } else { after_s(rank) };
    let worst = job.leader(time_s);
    // Without a CPU, any start is slow.
    let starved_s = parts(worst).filter(|_| is_before).map_or(0.0, |parts| parts.before_init.no_cpu_s);
    let cost_s = time_s(worst) - starved_s - USUAL_OUTSIDE_S;
    if cost_s < SLOW_OUTSIDE_S.max(OUTSIDE_SHARE * job.wall_s) {
        return None;
    }
    let ranks = job.leaders(0.5, time_s);
    let (when, advice) = match is_before {
        true => (
            "before MPI_Init",
            "Move MPI_Init (in Python, the import of mpi4py.MPI) to the top, and mprof will name the code.",
        ),
        false => ("after MPI_Finalize", "Move MPI_Finalize to the very end, and mprof will name the code."),
    };
    Some(Finding {
        headline: format!(
            "Time {when}: {} spent {} there, beside a wall time of {}.",
            names(&ranks),
            duration(time_s(worst)),
            duration(job.wall_s)
        ),
        saving: format!(
            "Doing without that would save about {}, which the wall time leaves out.",
            duration(cost_s)
        ),
        evidence: parts(worst)
            .filter(|_| is_before)
            .and_then(|parts| describe_start(worst, parts))
            .unwrap_or_default(),
        advice: advice.to_owned(),
        ..finding("before_init", &ranks, cost_s)
    })
}

fn describe_start(rank: &RankSummary, parts: &RankParts) -> Option<String> {
    let doings = [
        (Part::Work, "computing"),
        (Part::Kernel, "in the kernel"),
        (Part::Blocked, "asleep or waiting for files"),
    ];
    let time_s = |part| *parts.before_init.get(part);
    let (part, doing) = doings.into_iter().max_by(|one, other| time_s(one.0).total_cmp(&time_s(other.0)))?;
    let read = parts
        .read_before_init_bytes
        .map(|read| format!(", and read {}", bytes(read as f64)))
        .unwrap_or_default();
    let share = percent_of(time_s(part), parts.before_init_s?);
    (time_s(part) > 0.0).then(|| format!("Rank {} was {doing} for {share} of it{read}.", rank.rank))
}

pub fn out_of_memory(job: &Job) -> Option<Finding> {
    let is_near = |rank: &RankSummary| {
        rank.memory.limit_bytes > 0 && rank.memory.used_bytes as f64 >= NEAR * rank.memory.limit_bytes as f64
    };
    let has_failed = |rank: &RankSummary| {
        rank.memory.is_address_space && matches!(rank.state, State::Died | State::Aborted)
    };
    // A page cache brings any job close to its limit, so the growth must be able to use up the rest.
    let sharers = (job.ranks.len() / job.nodes()) as u64;
    let grows = |rank: &RankSummary| {
        let [half_way, _, last] = rank.resident_bytes;
        let left = rank.memory.limit_bytes.saturating_sub(rank.memory.used_bytes);
        rank.resident_bytes.is_sorted_by(|&before, &after| after > before + before / 20)
            && (last - half_way).saturating_mul(2 * sharers) >= left
    };
    let urgency = |rank: &RankSummary| match rank {
        _ if rank.memory.was_killed => Some((3, "was killed at")),
        _ if is_near(rank) && has_failed(rank) => Some((2, "failed close to")),
        _ => (is_near(rank) && grows(rank)).then_some((1, "keeps growing towards")),
    };
    let troubled = job.ranks.iter().rev().filter_map(|rank| Some((urgency(rank)?, rank)));
    let ((urgency, what), rank) =
        troubled.max_by_key(|(urgency, rank)| (urgency.0, rank.resident_bytes[2]))?;
    let (limit, [half_way, _, last]) =
        (bytes(rank.memory.limit_bytes as f64), rank.resident_bytes.map(|size| bytes(size as f64)));
    let whose = if rank.memory.is_address_space {
        "that `ulimit -v` sets"
    } else {
        "that it shares with the job's other ranks on its node"
    };
    let place = page_faults(job).unwrap_or_default();
    Some(Finding {
        headline: format!("Out of memory: rank {} {what} the limit of {limit} {whose}.", rank.rank),
        evidence: format!(
            "It held {half_way} half-way through its run, and {last} when last seen. {}",
            place.evidence
        )
        .trim_end()
        .to_owned(),
        advice: "Free what is no longer needed, ask for more memory, or put fewer ranks on each node."
            .to_owned(),
        location: place.location,
        path: place.path,
        ..finding("out_of_memory", &[rank], if urgency > 1 { job.wall_s } else { 0.0 })
    })
}
