//! A stretch of time as bars show it: the parts of compute, then transfer and waiting.

use mprof_store::profile::{Interval, Profile, Rank, RankInterval, RankParts};
use mprof_store::terms::{Part, Parts, State};
use serde::Serialize;

pub(crate) const PIECES: usize = Part::COUNT + 2;

/// Seconds. Where the parts were not measured, all of compute is in the first.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Split(pub [f64; PIECES]);

pub(crate) fn part_name(part: Part) -> &'static str {
    match part {
        Part::Work => "work",
        Part::Kernel => "kernel",
        Part::Io => "files",
        Part::Threads => "threads",
        Part::Gpu => "GPU",
        Part::Blocked => "blocked",
        Part::NoCpu => "no CPU",
    }
}

pub(crate) fn has_parts(profile: &Profile) -> bool {
    profile.account.totals.ranks_with_parts > 0
}

pub(crate) fn rank_parts(profile: &Profile, row: usize) -> Option<&RankParts> {
    profile.account.rank_parts.get(row)
}

impl Split {
    pub fn names(has_parts: bool) -> [&'static str; PIECES] {
        std::array::from_fn(|piece| match Part::ALL.get(piece) {
            Some(Part::Work) if !has_parts => "compute",
            Some(&part) => part_name(part),
            None if piece == Part::COUNT => "transfer",
            None => "waiting",
        })
    }

    /// Work is what the other parts leave of compute.
    fn new(compute_s: f64, part_s: impl Fn(Part) -> f64, mpi_s: f64, wait_s: f64) -> Self {
        let mut pieces = [0.0; PIECES];
        Part::ALL[1..].iter().for_each(|&part| pieces[part as usize] = part_s(part));
        pieces[0] = (compute_s - pieces.iter().sum::<f64>()).max(0.0);
        pieces[Part::COUNT..].copy_from_slice(&[(mpi_s - wait_s).max(0.0), wait_s]);
        Self(pieces)
    }

    pub fn of_rank(profile: &Profile, row: usize) -> Option<Self> {
        let &Rank { compute_s, mpi_s, wait_s, state, .. } = profile.ranks.get(row)?;
        let parts = rank_parts(profile, row).map(|parts| parts.compute).unwrap_or_default();
        (state != State::Missing).then(|| Self::new(compute_s, |part| *parts.get(part), mpi_s, wait_s))
    }

    /// The mean rank's.
    pub fn of_job(profile: &Profile) -> Self {
        let (job, parts) = (&profile.job, &profile.account.totals.compute);
        let part_s = |part| parts.get(part).total / f64::from(job.ranks_recorded.max(1));
        Self::new(job.compute_s.mean, part_s, job.mpi_s.mean, job.wait_s.mean)
    }

    pub fn of_interval(interval: &Interval, wait_s: f64) -> Self {
        Self::new(
            interval.compute_s.mean,
            |part| interval.compute.get(part).mean,
            interval.mpi_s.mean,
            wait_s,
        )
    }

    /// For one rank over time, waiting is not told from transfer.
    pub fn of_rank_interval(interval: &RankInterval) -> Self {
        Self::new(sum(&interval.compute), |part| *interval.compute.get(part), interval.mpi_s, 0.0)
    }

    pub fn mean(all: &[Self]) -> Option<Self> {
        let mean = |piece| all.iter().map(|split| split.0[piece]).sum::<f64>() / all.len() as f64;
        (!all.is_empty()).then(|| Self(std::array::from_fn(mean)))
    }

    pub fn without_parts(self) -> Self {
        Self::new(self.compute_s(), |_| 0.0, self.mpi_s(), self.wait_s())
    }

    pub fn compute_s(&self) -> f64 {
        self.0[..Part::COUNT].iter().sum()
    }

    pub fn mpi_s(&self) -> f64 {
        self.0[Part::COUNT..].iter().sum()
    }

    pub fn wait_s(&self) -> f64 {
        self.0[PIECES - 1]
    }
}

pub(crate) fn sum(parts: &Parts<f64>) -> f64 {
    Part::ALL.iter().map(|&part| parts.get(part)).sum()
}
