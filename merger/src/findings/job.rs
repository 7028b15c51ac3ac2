//! What checks look at, and the figures and phrases that they share.

use std::collections::BTreeSet;

use mprof_store::profile::{Finding, Profile, Site};
use mprof_store::ranges;
use mprof_store::terms::Class;

use super::losses::Losses;
use crate::activity::ActivitySummary;
use crate::reduction::{Plan, RankSummary, StretchSums, Sums};
use crate::wording;

/// A cost is worth a finding from this share of the wall time on, unless it is too short to tell from chance.
pub const NOTABLE_SHARE: f64 = 0.05;
const NOTABLE_S: f64 = 0.025;
const JITTER_IN_A_SECOND_S: f64 = 0.1;

#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub profile: &'a Profile,
    pub plan: &'a Plan,
    /// With summaries in order of rows, and their sites and paths numbered as in the profile.
    pub sums: &'a Sums,
    /// In the order of the profile's.
    pub stretches: &'a [&'a StretchSums],
    pub activity: &'a ActivitySummary,
}

/// What a check looks at.
pub struct Job<'a> {
    pub evidence: Evidence<'a>,
    /// Those of the first world. Spawned ranks live for other spans, so their times do not compare.
    pub ranks: &'a [RankSummary],
    pub wall_s: f64,
    pub losses: Losses,
}

impl Job<'_> {
    pub fn is_notable(&self, cost_s: f64) -> bool {
        cost_s >= NOTABLE_S.max(NOTABLE_SHARE * self.wall_s)
    }

    /// Equal work differs by chance on any machine, and the more so the shorter the run.
    pub fn exceeds_jitter(&self, cost_s: f64) -> bool {
        cost_s >= NOTABLE_SHARE * self.wall_s + JITTER_IN_A_SECOND_S * self.wall_s.sqrt()
    }

    pub fn nodes(&self) -> usize {
        BTreeSet::from_iter(self.ranks.iter().map(|rank| &rank.host)).len()
    }

    pub fn least(&self, figure: impl Fn(&RankSummary) -> f64) -> f64 {
        -self.greatest(|rank| -figure(rank))
    }

    pub fn mean(&self, figure: impl Fn(&RankSummary) -> f64) -> f64 {
        self.ranks.iter().map(figure).sum::<f64>() / self.ranks.len() as f64
    }

    /// The lowest of the ranks with the greatest figure.
    pub fn leader(&self, figure: impl Fn(&RankSummary) -> f64) -> &RankSummary {
        let leader = self.ranks.iter().min_by(|one, other| figure(other).total_cmp(&figure(one)));
        leader.expect("a job with a wall time has a rank")
    }

    pub fn greatest(&self, figure: impl Fn(&RankSummary) -> f64) -> f64 {
        figure(self.leader(&figure))
    }

    /// Those with at least `share` of the greatest figure.
    pub fn leaders(&self, share: f64, figure: impl Fn(&RankSummary) -> f64) -> Vec<&RankSummary> {
        let threshold = share * self.greatest(&figure);
        self.ranks.iter().filter(|rank| figure(rank) >= threshold && figure(rank) > 0.0).collect()
    }

    /// "2.00 s (50%)"
    pub fn amount(&self, cost_s: f64) -> String {
        wording::time_and_share(cost_s, self.wall_s)
    }

    /// A path of MPI time: of the place in the user's code with the greatest figure, if that is above 0.
    pub fn top_path(&self, figure: impl Fn(&Site, Class) -> f64) -> Option<u32> {
        let top = self.evidence.profile.top_paths(|path| figure(&path.own, path.class));
        top.first().copied()
    }

    /// " Most are MPI_Send in f (a.c:1)." for the `lead` "Most are", and nothing without a path.
    pub fn mention(&self, lead: &str, path: Option<u32>) -> String {
        path.map(|path| format!(" {lead} {}.", self.evidence.call(path))).unwrap_or_default()
    }
}

impl Evidence<'_> {
    pub fn call(&self, path: u32) -> String {
        wording::site(&self.profile.paths[path as usize].own)
    }
}

pub fn finding(kind: &str, ranks: &[&RankSummary], cost_s: f64) -> Finding {
    let ranks = ranges::fold(ranks.iter().map(|rank| rank.rank));
    Finding { kind: kind.to_owned(), ranks, cost_s, ..Finding::default() }
}

pub fn names(ranks: &[&RankSummary]) -> String {
    wording::ranks(ranks.iter().map(|rank| rank.rank))
}
