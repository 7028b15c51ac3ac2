//! Memory and CPU use over time, across ranks.
//!
//! The step depends on the longest rank, which is known only at the end. So each rank goes into every
//! grid that it fits, with steps that double from one to the next. That costs twice the finest grid.

use std::collections::BTreeMap;

use mprof_store::units::seconds;
use mprof_store::{profile, rank};
use serde::{Deserialize, Serialize};

const MOST_POINTS: u64 = 128;
const FINEST_STEP_NS: u64 = 100_000_000;
/// The coarsest grid spans years.
const GRIDS: u8 = 24;
const CORE: u64 = 1_000_000;

/// One step of one grid. CPU use is in parts of [`CORE`].
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Step {
    ranks: u64,
    end_ns: u64,
    rss_sum: u128,
    rss_max: u64,
    cpu_sum: u128,
    cpu_max: u64,
}

impl Step {
    fn merge(&mut self, other: Self) {
        self.ranks += other.ranks;
        self.end_ns = self.end_ns.max(other.end_ns);
        self.rss_sum += other.rss_sum;
        self.rss_max = self.rss_max.max(other.rss_max);
        self.cpu_sum += other.cpu_sum;
        self.cpu_max = self.cpu_max.max(other.cpu_max);
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Series {
    grids: BTreeMap<u8, Vec<Step>>,
    /// The finest grid that every rank fits.
    finest: u8,
}

impl Series {
    pub fn add(&mut self, points: &[rank::Usage]) {
        let [first, .., last] = points else { return };
        if !points.is_sorted_by_key(|point| point.at_ns) || first.at_ns == last.at_ns {
            return;
        }
        let fits = |grid: &u8| last.at_ns <= (FINEST_STEP_NS << grid) * MOST_POINTS;
        let Some(finest) = (0..GRIDS).find(fits) else { return };
        self.finest = self.finest.max(finest);
        let mut spans = resample(points, FINEST_STEP_NS << self.finest);
        for grid in self.finest..GRIDS {
            let is_alone = spans.len() == 1;
            self.merge_grid(grid, spans.iter().map(|span| span.step(is_alone)));
            for at in 0..spans.len().div_ceil(2) {
                spans[at] = spans[2 * at].joined(spans.get(2 * at + 1).copied().unwrap_or_default());
            }
            spans.truncate(spans.len().div_ceil(2));
        }
    }

    fn merge_grid(&mut self, grid: u8, steps: impl ExactSizeIterator<Item = Step>) {
        let sums = self.grids.entry(grid).or_default();
        sums.resize(sums.len().max(steps.len()), Step::default());
        sums.iter_mut().zip(steps).for_each(|(sum, step)| sum.merge(step));
    }

    pub fn merge(&mut self, other: Self) {
        self.finest = self.finest.max(other.finest);
        other.grids.into_iter().for_each(|(grid, steps)| self.merge_grid(grid, steps.into_iter()));
    }

    pub fn finish(&self) -> Vec<profile::Usage> {
        let usage = |step: &Step| profile::Usage {
            at_s: seconds(step.end_ns),
            mean_rss_bytes: step.rss_sum as f64 / step.ranks as f64,
            max_rss_bytes: step.rss_max as f64,
            mean_cpus: step.cpu_sum as f64 / (step.ranks * CORE) as f64,
            max_cpus: step.cpu_max as f64 / CORE as f64,
        };
        self.grids.get(&self.finest).into_iter().flatten().filter(|step| step.ranks > 0).map(usage).collect()
    }
}

/// One rank's part of a step.
#[derive(Clone, Copy, Default)]
struct Span {
    length_ns: u64,
    end_ns: u64,
    cpu_ns: f64,
    rss_max: u64,
}

impl Span {
    fn joined(self, other: Self) -> Self {
        Self {
            length_ns: self.length_ns + other.length_ns,
            end_ns: self.end_ns.max(other.end_ns),
            cpu_ns: self.cpu_ns + other.cpu_ns,
            rss_max: self.rss_max.max(other.rss_max),
        }
    }

    fn step(self, is_alone: bool) -> Step {
        let Self { length_ns, end_ns, cpu_ns, rss_max } = self;
        // The kernel's CPU clock moves in ticks, so a sliver at the end of the run would show noise.
        if length_ns == 0 || (!is_alone && length_ns < FINEST_STEP_NS / 2) {
            return Step::default();
        }
        let cpu = (cpu_ns / length_ns as f64 * CORE as f64 + 0.5) as u64;
        Step { ranks: 1, end_ns, rss_sum: rss_max.into(), rss_max, cpu_sum: cpu.into(), cpu_max: cpu }
    }
}

/// CPU use is taken as even between two points.
fn resample(points: &[rank::Usage], step_ns: u64) -> Vec<Span> {
    let count = points.last().map_or(0, |last| last.at_ns.div_ceil(step_ns)) as usize;
    let mut spans = vec![Span::default(); count];
    for (from, to) in points.iter().zip(&points[1..]).filter(|(from, to)| from.at_ns < to.at_ns) {
        let cores = to.cpu_ns.saturating_sub(from.cpu_ns) as f64 / (to.at_ns - from.at_ns) as f64;
        for number in from.at_ns / step_ns..to.at_ns.div_ceil(step_ns) {
            let end_ns = to.at_ns.min((number + 1) * step_ns);
            let length_ns = end_ns - from.at_ns.max(number * step_ns);
            let span = &mut spans[number as usize];
            *span = span.joined(Span {
                length_ns,
                end_ns,
                cpu_ns: cores * length_ns as f64,
                rss_max: to.rss_bytes,
            });
        }
    }
    spans
}
