//! What the findings about a rank's own time share: their threshold, their saving, their place and their time.

use mprof_store::profile::{Finding, Interval, Location, Path};
use mprof_store::terms::Part;
use mprof_store::units::{counted, duration, seconds};

use super::job::{Job, finding, names};
use super::when;
use crate::activity::{HotCode, Symptom};
use crate::reduction::RankSummary;
use crate::wording::{self, by_number, percent_of};

/// Every program has some of each cause, so it takes this share of the run to raise a finding.
pub const SHARE: f64 = 0.15;
/// On top of that. It is about 25 samples, and what any program spends on settling in.
const ALLOWANCE_S: f64 = 0.25;

/// Time that some ranks could do without.
pub struct Cause<'a> {
    job: &'a Job<'a>,
    /// Those with at least half as much as the worst.
    pub ranks: Vec<&'a RankSummary>,
    /// Their mean.
    pub time_s: f64,
    /// By how much the run would be shorter without it.
    cost_s: f64,
}

/// The code that has a cause.
#[derive(Default)]
pub struct Place {
    /// Whole sentences.
    pub evidence: String,
    pub location: Location,
    pub path: Option<u32>,
    pub when: Option<(f64, f64)>,
}

impl<'a> Job<'a> {
    pub fn is_major(&self, cost_s: f64, share: f64) -> bool {
        cost_s >= share * self.wall_s + ALLOWANCE_S
    }

    /// `None` unless it costs that share of the run.
    pub fn cause(&'a self, share: f64, time_s: impl Fn(&RankSummary) -> f64) -> Option<Cause<'a>> {
        // The run ends sooner only as far as every rank can drop either this time or a wait.
        let can_drop_s =
            |rank: &RankSummary| time_s(rank) + seconds(rank.wait_upper_ns) + self.losses.early_s(rank);
        let cost_s = self.greatest(&time_s).min(self.least(can_drop_s)).min(self.wall_s);
        // Samples see only the time on a CPU, so a busy node must not make them look few.
        let starved_s = share * self.least(|rank| seconds(rank.stretched_ns));
        let ranks = self.is_major(cost_s + starved_s, share).then(|| self.leaders(0.5, &time_s))?;
        let time_s = ranks.iter().map(|rank| time_s(rank)).sum::<f64>() / ranks.len() as f64;
        Some(Cause { job: self, ranks, time_s, cost_s })
    }

    pub fn part_s(&self, rank: &RankSummary, part: Part) -> f64 {
        self.evidence
            .profile
            .account
            .rank_parts
            .get(rank.row as usize)
            .map_or(0.0, |parts| *parts.compute.get(part))
    }

    /// For one of the rank's busy threads.
    pub fn sampled_s(&self, rank: &RankSummary, symptom: Symptom) -> f64 {
        self.evidence.activity.symptoms.time_s(rank.row, symptom) / f64::from(rank.busy_threads)
    }

    /// The paths through the line of the user's code that has most time in such calls, the costliest first.
    pub fn costliest(&self, is_wanted: impl Fn(&Path) -> bool) -> Vec<u32> {
        self.evidence.profile.top_paths_among(is_wanted, |path| path.own.time_s.total)
    }

    pub fn place_of_calls(&self, paths: &[u32], amount_s: impl Fn(&Interval) -> f64) -> Place {
        let (profile, Some(&path)) = (self.evidence.profile, paths.first()) else { return Place::default() };
        let calls = paths
            .iter()
            .map(|&path| profile.paths[path as usize].own.volume.calls)
            .fold(0, u64::saturating_add);
        Place {
            evidence: format!(
                "Most of it is {}, with {} in all.",
                self.evidence.call(path),
                counted(calls, "call")
            ),
            location: profile.paths[path as usize].own.caller.clone(),
            path: Some(path),
            when: when::window(profile, |_, interval| amount_s(interval)),
        }
    }

    pub fn place_of_work(&self, symptom: Symptom) -> Place {
        let Some(HotCode { location, caller, via }) = self.evidence.activity.hottest(symptom) else {
            return Place::default();
        };
        let way = if via.is_empty() { String::new() } else { format!(" via {via}") };
        let from =
            caller.map(|caller| format!(", called from {}{way}", wording::place(caller))).unwrap_or_default();
        let function = if caller.is_some() { wording::code(location) } else { wording::place(location) };
        Place {
            evidence: format!("Most of it is in {function}{from}."),
            location: caller.unwrap_or(location).clone(),
            path: None,
            when: when::of_function(self.evidence.profile, &location.function),
        }
    }
}

impl Cause<'_> {
    /// For a cure that leaves some of the time.
    pub fn saving_only(self, share: f64) -> Self {
        Self { cost_s: share * self.cost_s, ..self }
    }

    /// It reads "TITLE: rank 0 spent 40% of the run DOING." and "CURE would save about ...".
    pub fn finding(&self, kind: &str, [title, doing, cure, advice]: [&str; 4], place: Place) -> Finding {
        let (job, Place { mut evidence, location, path, when }) = (self.job, place);
        let others = job.ranks.len() - self.ranks.len();
        if others > 0 && self.cost_s > self.time_s / 2.0 {
            let whom = by_number(self.ranks.len(), "it", "them");
            evidence += &format!(" The other {} had to wait for {whom}.", by_number(others, "rank", "ranks"));
        }
        let (who, share) = (names(&self.ranks), percent_of(self.time_s, job.wall_s));
        let mut found = Finding {
            headline: format!("{title}: {who} spent {} ({share} of the run) {doing}.", duration(self.time_s)),
            saving: format!("{cure} would save about {}.", job.amount(self.cost_s)),
            evidence: evidence.trim_start().to_owned(),
            advice: advice.to_owned(),
            location,
            path,
            ..finding(kind, &self.ranks, self.cost_s)
        };
        when::note(&mut found, when);
        found
    }
}
