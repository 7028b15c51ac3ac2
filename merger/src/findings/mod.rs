//! Findings: why the job was slow or stuck, whose doing it was, and what a cure could save.

mod blame;
mod cause;
mod devices;
mod files;
mod graph;
mod hangs;
mod job;
mod lifetime;
mod losses;
mod machine;
mod missed;
mod network;
mod order;
mod patterns;
mod teams;
#[cfg(test)]
mod tests;
mod threads;
mod waiting;
mod when;
mod work;

use mprof_store::profile::{Finding, Location, Position};
use mprof_store::units::seconds;

use crate::activity::ActivitySummary;
use job::Job;
use losses::Losses;

pub use job::Evidence;

/// Raises one kind of finding, or none.
enum Check {
    /// Compares the ranks of the first world.
    Job(fn(&Job) -> Option<Finding>),
    /// Judges each rank by its own samples and threads, so it covers spawned ranks too.
    Activity(fn(&ActivitySummary) -> Option<Finding>),
}

/// Among findings of equal cost the earlier comes first.
const CHECKS: &[Check] = &[
    Check::Job(lifetime::out_of_memory),
    Check::Job(files::output),
    Check::Job(files::sleep),
    Check::Job(devices::copies),
    Check::Job(devices::idle),
    Check::Job(work::memory),
    Check::Job(work::interpreter),
    Check::Job(work::slow_library),
    Check::Job(work::unoptimised),
    Check::Job(teams::lock_contention),
    Check::Job(teams::serial_section),
    Check::Job(network::collective_latency),
    Check::Job(network::slow_network),
    Check::Job(lifetime::outside_wall_time),
    Check::Job(waiting::load_imbalance),
    Check::Job(waiting::late_sender),
    Check::Job(patterns::serial_io),
    Check::Job(patterns::funnel),
    Check::Job(patterns::small_messages),
    Check::Job(patterns::barriers),
    Check::Job(patterns::polling),
    Check::Job(machine::start_up),
    Check::Job(machine::oversubscribed),
    Check::Job(machine::busy_node),
    Check::Job(patterns::leaked_handles),
    Check::Activity(threads::on_one_core),
    Check::Activity(threads::idle),
    Check::Activity(threads::uneven),
    Check::Activity(missed::missed_calls),
];

pub fn find(evidence: Evidence) -> (Vec<Finding>, Vec<Position>) {
    let (mut findings, positions) = hangs::find(evidence);
    let first_world = evidence.sums.summaries.partition_point(|rank| evidence.plan.locate(rank.row).0 == 0);
    let ranks = &evidence.sums.summaries[..first_world];
    let wall_s = seconds(ranks.iter().map(|rank| rank.wall_ns).max().unwrap_or(0));
    let job = (wall_s > 0.0).then(|| {
        let mut job = Job { evidence, ranks, wall_s, losses: Losses::default() };
        // Waiting that is mostly a hang says nothing of how the work is shared.
        let hung_s = findings.iter().map(|finding| finding.cost_s).fold(0.0, f64::max);
        if hung_s <= evidence.profile.job.wait_s.max / 2.0 {
            job.losses = Losses::of(&job);
        }
        job
    });
    findings.extend(run_checks(job.as_ref(), evidence.activity));
    for finding in &mut findings {
        finding.site = finding.site.or_else(|| evidence.profile.paths[finding.path? as usize].site);
        if let Some(path) = finding.path.filter(|_| finding.location == Location::default()) {
            finding.location = evidence.profile.paths[path as usize].own.caller.clone();
        }
    }
    order::sort(&mut findings);
    (findings, positions)
}

/// There is no job to compare where the first world recorded no time.
fn run_checks(job: Option<&Job>, activity: &ActivitySummary) -> Vec<Finding> {
    let run = |check: &Check| match check {
        Check::Job(check) => check(job?),
        Check::Activity(check) => check(activity),
    };
    CHECKS.iter().filter_map(run).collect()
}

#[cfg(test)]
pub fn about_activity(activity: &ActivitySummary) -> Vec<Finding> {
    run_checks(None, activity)
}
