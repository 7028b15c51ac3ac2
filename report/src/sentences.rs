//! What a terminal and a page both say about a job in words. None of it is safe for any medium yet.

use std::collections::BTreeMap;

use mprof_store::profile::{Function, Profile};
use mprof_store::units::{counted, duration, percent};

use crate::units::ratio;
use crate::view::View;
use crate::{account, names};

/// Some findings, such as leaked handles, are worth a word but cost next to nothing.
pub(crate) fn has_bottleneck(profile: &Profile) -> bool {
    profile.findings.iter().any(|finding| finding.cost_s > 0.01 * profile.job.wall_s.max)
}

/// Otherwise each path is only its site, as in format 1 or with `--no-paths`, and people need not see both.
pub(crate) fn has_paths(profile: &Profile) -> bool {
    profile.frames.iter().any(|frame| frame.parent.is_some())
        || profile.paths.iter().any(|path| path.site.is_none())
}

/// Otherwise the efficiencies of OpenMP say nothing.
pub(crate) fn has_teams(profile: &Profile) -> bool {
    profile.account.parallel_regions.iter().any(|region| region.threads > 1)
}

/// A shorter run is all start-up and chance.
const LEAST_TELLING_S: f64 = 0.05;
/// With less work than this, a job is not called healthy.
const HEALTHY_WORK_SHARE: f64 = 0.7;

/// Why the figures of a job whose ranks all finalized say little.
pub(crate) fn caveat(profile: &Profile) -> Option<String> {
    let (job, wall) = (&profile.job, duration(profile.job.wall_s.max));
    match job.exit_status {
        _ if !job.complete => None,
        Some(status @ 1..) => {
            Some(format!("The job failed with exit status {status}, after {wall}; see its own output."))
        }
        _ if job.wall_s.max < LEAST_TELLING_S => Some(format!(
            "The job ran for only {wall} between MPI_Init and MPI_Finalize, which is too short to judge."
        )),
        _ => None,
    }
}

/// What to say of a whole job in which no finding costs much.
fn healthy_verdict(profile: &Profile) -> Option<String> {
    let (shares, work) =
        account::shares(profile).filter(|_| profile.job.complete && !has_bottleneck(profile))?;
    let lead =
        if work >= HEALTHY_WORK_SHARE { "No bottleneck stands out" } else { "No single cause was found" };
    Some(format!("{lead}. The time went to: {shares}."))
}

/// The one or the other.
pub(crate) fn plain_verdict(profile: &Profile) -> Option<String> {
    caveat(profile).or_else(|| healthy_verdict(profile))
}

/// The time that no figure covers.
pub(crate) fn pause(profile: &Profile) -> Option<String> {
    let paused = || profile.ranks.iter().filter(|rank| rank.paused_s > 0.0);
    let longest = paused().max_by(|one, other| one.paused_s.total_cmp(&other.paused_s))?;
    let whom = match paused().count() == profile.job.ranks_recorded as usize {
        true => String::new(),
        false => format!(" on {}", names::rank_phrase(&names::ranks(paused()))),
    };
    let time = duration(longest.paused_s);
    let bound = if paused().all(|rank| duration(rank.paused_s) == time) { "" } else { "up to " };
    Some(format!(
        "MPI_Pcontrol(0) paused profiling{whom} for {bound}{time} ({} of the run); the figures leave that time out.",
        percent(longest.paused_s / (longest.paused_s + longest.wall_s))
    ))
}

pub(crate) fn overhead(profile: &Profile) -> Option<String> {
    let job = &profile.job;
    let share = ratio(job.overhead_s, job.wall_s.max).filter(|&share| share > 0.0)?;
    Some(format!("about {} ({} of the run)", duration(job.overhead_s), percent(share)))
}

/// Those that are known, each with its name.
pub(crate) fn facts(profile: &Profile) -> impl Iterator<Item = (&'static str, String)> {
    let cut_off = profile.activity.sampling.cut_off_share.filter(|&share| share > 0.0);
    let facts = [
        ("Command", names::command(profile)),
        ("MPI library", names::library(profile)),
        ("Job id", profile.job.job_id.clone()),
        ("Run id", profile.job.run_id.clone()),
        ("Paused", pause(profile).unwrap_or_default()),
        ("Before MPI_Init", account::before_init(profile, 0.0).unwrap_or_default()),
        ("After MPI_Finalize", account::after_finalize(profile, 0.0).unwrap_or_default()),
        ("Parts of compute", account::parts_of_compute(profile).unwrap_or_default()),
        ("Arithmetic", account::arithmetic(profile).unwrap_or_default()),
        ("Layers that were off", profile.account.totals.layers_off.replace(',', ", ")),
        ("Sampled stacks that are cut off", cut_off.map(percent).unwrap_or_default()),
        ("mprof's own overhead", overhead(profile).unwrap_or_default()),
    ];
    facts.into_iter().filter(|(_, fact)| !fact.is_empty())
}

/// How to read the tables.
pub(crate) fn scope(view: &View) -> String {
    let ranks = view.chosen_ranks().map_or("all ranks".to_owned(), |ranks| names::rank_phrase(&ranks));
    let waiting = match view.profile.job.waits_measured {
        true => "Waiting was measured from the trace.",
        false => "Waiting is the low end of an estimate.",
    };
    format!(
        "Calls and bytes are sums over {ranks}; times are means per rank unless headed otherwise. {waiting}"
    )
}

/// Otherwise the stretches between paths only repeat those between sites.
pub(crate) fn paths_tell_stretches_apart(profile: &Profile) -> bool {
    let is_wrapped = |path: u32| profile.paths.get(path as usize).is_some_and(|path| path.own_frame > 0);
    profile.path_stretches.len() > profile.stretches.len()
        || profile
            .path_stretches
            .iter()
            .any(|part| is_wrapped(part.after_path) || is_wrapped(part.before_path))
}

/// Those that start and end MPI.
pub(crate) fn outside_wall_time(profile: &Profile) -> impl Iterator<Item = &Function> {
    profile.functions.iter().filter(|function| !function.class.is_within_wall_time())
}

/// For tables that leave those out.
pub(crate) fn start_and_end(profile: &Profile) -> Option<String> {
    let times = Vec::from_iter(
        outside_wall_time(profile)
            .map(|function| format!("{} ({})", function.name, duration(function.time_s.mean))),
    );
    (!times.is_empty())
        .then(|| format!("Left out, since they lie outside the wall time: {}.", times.join(", ")))
}

/// Why a function may have time and no calls.
pub(crate) fn unfinished_calls(profile: &Profile) -> Option<String> {
    let mut ranks = BTreeMap::<&str, u64>::new();
    let sites = profile
        .positions
        .iter()
        .filter(|position| position.in_call)
        .filter_map(|position| profile.sites.get(position.site as usize));
    sites.for_each(|site| *ranks.entry(&site.function).or_default() += 1);
    let calls = Vec::from_iter(
        ranks.into_iter().map(|(function, ranks)| format!("{function} on {}", counted(ranks, "rank"))),
    );
    (!calls.is_empty()).then(|| {
        format!(
            "A call that had not returned adds its time, but is not counted as a call: {}.",
            calls.join(", ")
        )
    })
}
