//! The findings about threads that wait for one of their own.

use mprof_store::profile::Finding;
use mprof_store::ranges;
use mprof_store::terms::Class;
use mprof_store::units::seconds;

use super::cause::SHARE;
use super::job::Job;
use crate::activity::Symptom;
use crate::reduction::RankSummary;
use crate::wording;

pub fn serial_section(job: &Job) -> Option<Finding> {
    let profile = job.evidence.profile;
    let serial_s = |rank: &RankSummary| {
        profile.account.rank_parts.get(rank.row as usize)?.serial_s.filter(|_| rank.team > 1)
    };
    let cause = job.cause(2.0 * SHARE, |rank| serial_s(rank).unwrap_or(0.0))?;
    // More threads help only on CPUs that no other rank has.
    let worst = cause.ranks[0];
    let sharers = job
        .ranks
        .iter()
        .filter(|rank| (&rank.host, &rank.cpu_binding) == (&worst.host, &worst.cpu_binding))
        .count();
    let cpus = ranges::parse(&worst.cpu_binding).ok()?.len() / sharers as u64;
    let (team, useful) = (worst.team, Some(cpus.min(worst.team.into())).filter(|&threads| threads > 1)?);
    let mut place = job.place_of_work(Symptom::Serial);
    let regions =
        profile.account.parallel_regions.iter().filter(|region| region.before_s.max > cause.time_s / 2.0);
    if let Some(next) = regions.max_by(|one, other| one.before_s.total.total_cmp(&other.before_s.total)) {
        place.evidence +=
            &format!(" It comes before the parallel region in {}.", wording::place(&next.location));
    }
    let doing = format!("outside parallel regions, where only one of {team} threads works");
    let advice = "Parallelise that code too, or run more ranks with fewer threads each.";
    let words = ["Serial section", &doing, "Sharing it out", advice];
    Some(cause.saving_only(1.0 - 1.0 / useful as f64).finding("serial_section", words, place))
}

pub fn lock_contention(job: &Job) -> Option<Finding> {
    let cause = job.cause(SHARE, |rank| seconds(rank.locks_ns) / f64::from(rank.team))?;
    let paths = job.costliest(|path| matches!(path.class, Class::Lock | Class::TeamLock));
    let advice = "Hold the lock for less time, give each thread its own data, or use a reduction or an atomic operation.";
    let words =
        ["Lock contention", "waiting for locks, in the mean over threads", "Doing without the lock", advice];
    Some(cause.finding("lock_contention", words, job.place_of_calls(&paths, |_| 0.0)))
}
