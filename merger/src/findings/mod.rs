//! Findings: why the job was slow or stuck, whose doing it was, and what a cure could save.

mod graph;
mod hangs;
mod losses;
mod machine;
mod missed;
mod patterns;
#[cfg(test)]
mod tests;
mod threads;
mod waiting;

use mprof_store::profile::{Finding, Position, Profile, Site};
use mprof_store::ranges;
use mprof_store::terms::Class;
use mprof_store::units::seconds;

use crate::activity::ActivitySummary;
use crate::reduction::{Plan, RankSummary, StretchSums, Sums};
use crate::wording;
use losses::Losses;

/// Raises one kind of finding, or none.
enum Check {
    /// Compares the ranks of the first world.
    Job(fn(&Job) -> Option<Finding>),
    /// Judges each rank by its own samples and threads, so it covers spawned ranks too.
    Activity(fn(&ActivitySummary) -> Option<Finding>),
}

/// Among findings of equal cost the earlier comes first.
const CHECKS: &[Check] = &[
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

/// A cost is worth a finding from this share of the wall time on, unless it is too short to tell from chance.
const NOTABLE_SHARE: f64 = 0.05;
const NOTABLE_S: f64 = 0.025;

#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub profile: &'a Profile,
    pub plan: &'a Plan,
    /// With summaries in order of rows, and their sites numbered as in the profile.
    pub sums: &'a Sums,
    /// In the order of the profile's.
    pub stretches: &'a [&'a StretchSums],
    pub activity: &'a ActivitySummary,
}

/// What a check looks at.
struct Job<'a> {
    evidence: Evidence<'a>,
    /// Those of the first world. Spawned ranks live for other spans, so their times do not compare.
    ranks: &'a [RankSummary],
    wall_s: f64,
    losses: Losses,
}

/// Findings come costliest first.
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
    findings.sort_by(|one, other| other.cost_s.total_cmp(&one.cost_s));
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

impl Job<'_> {
    fn is_notable(&self, cost_s: f64) -> bool {
        cost_s >= NOTABLE_S.max(NOTABLE_SHARE * self.wall_s)
    }

    fn mean(&self, figure: impl Fn(&RankSummary) -> f64) -> f64 {
        self.ranks.iter().map(figure).sum::<f64>() / self.ranks.len() as f64
    }

    /// The lowest of the ranks with the greatest figure.
    fn leader(&self, figure: impl Fn(&RankSummary) -> f64) -> &RankSummary {
        let leader = self.ranks.iter().min_by(|one, other| figure(other).total_cmp(&figure(one)));
        leader.expect("a job with a wall time has a rank")
    }

    fn greatest(&self, figure: impl Fn(&RankSummary) -> f64) -> f64 {
        figure(self.leader(&figure))
    }

    /// Those with at least `share` of the greatest figure.
    fn leaders(&self, share: f64, figure: impl Fn(&RankSummary) -> f64) -> Vec<&RankSummary> {
        let threshold = share * self.greatest(&figure);
        self.ranks.iter().filter(|rank| figure(rank) >= threshold && figure(rank) > 0.0).collect()
    }

    /// "2.00 s (50%)"
    fn amount(&self, cost_s: f64) -> String {
        wording::time_and_share(cost_s, self.wall_s)
    }

    /// The site with the greatest figure, if that is above 0.
    fn top_site(&self, figure: impl Fn(&Site, Class) -> f64) -> Option<u32> {
        let profile = self.evidence.profile;
        let class = |site: &Site| {
            let function = profile.functions.iter().find(|function| function.name == site.function);
            function.map_or(Class::Local, |function| function.class)
        };
        let figures = (0..).zip(&profile.sites).map(|(number, site)| (number, figure(site, class(site))));
        figures
            .filter(|&(_, figure)| figure > 0.0)
            .min_by(|one, other| other.1.total_cmp(&one.1))
            .map(|top| top.0)
    }

    /// " Most are MPI_Send in f (a.c:1)." for the `lead` "Most are", and nothing without a site.
    fn mention(&self, lead: &str, site: Option<u32>) -> String {
        site.map(|site| format!(" {lead} {}.", self.evidence.site(site))).unwrap_or_default()
    }
}

impl Evidence<'_> {
    fn site(&self, site: u32) -> String {
        wording::site(&self.profile.sites[site as usize])
    }
}

fn finding(kind: &str, ranks: &[&RankSummary], cost_s: f64) -> Finding {
    let ranks = ranges::fold(ranks.iter().map(|rank| rank.rank));
    Finding { kind: kind.to_owned(), ranks, cost_s, ..Finding::default() }
}

fn names(ranks: &[&RankSummary]) -> String {
    wording::ranks(ranks.iter().map(|rank| rank.rank))
}
