//! Corrects the nodes' clocks until no effect precedes its cause.
//!
//! Each message between two nodes bounds the difference of their clocks. An offset and a drift are fitted
//! between those bounds, along the most tightly bound pairs. What still disagrees is bent into place.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::FxHashMap;

use crate::clock::{Clock, Correction, Moment};

/// Ten times the tolerance of an ordinary crystal.
const MOST_DRIFT: f64 = 1e-3;
/// Bounds closer than this are a round trip apart, and their middle is a better guess than a wall clock.
const TIGHT_NS: f64 = 100_000.0;
/// A drift must widen the bounds by this share of how far it moves the run's end.
const DRIFT_PENALTY: f64 = 0.01;
const SHORTEST_PIECE_NS: f64 = 5e6;
const PIECES_IN_ALL: usize = 1 << 16;
const MOST_SWEEPS: usize = 500;

/// Something at a local time on one clock caused something on another.
#[derive(Clone, Copy, Debug)]
pub struct ClockBound {
    from: usize,
    to: usize,
    cause: i64,
    effect: i64,
}

impl ClockBound {
    fn slack(&self, clocks: &[Clock]) -> i64 {
        clocks[self.to].time(self.effect) - clocks[self.from].time(self.cause)
    }
}

/// The tightest bound between each two clocks in each piece of the run.
#[derive(Debug, Default)]
pub struct ClockBounds {
    tightest: FxHashMap<(usize, usize, usize), (i64, ClockBound)>,
    pub are_broken: bool,
}

impl ClockBounds {
    pub fn add(&mut self, clocks: &[Clock], (from, cause): (usize, Moment), (to, effect): (usize, Moment)) {
        if from == to {
            return;
        }
        let slack = effect.time - cause.time;
        self.are_broken |= slack < 0;
        let (piece, _) = clocks[to].locate(effect.local, 2 * pieces(clocks, to));
        let found = (slack, ClockBound { from, to, cause: cause.local, effect: effect.local });
        let tightest = self.tightest.entry((from, to, piece)).or_insert(found);
        if slack < tightest.0 {
            *tightest = found;
        }
    }

    pub fn into_bounds(self) -> impl Iterator<Item = ClockBound> {
        self.tightest.into_values().map(|(_, bound)| bound)
    }
}

fn pieces(clocks: &[Clock], clock: usize) -> usize {
    let most = (PIECES_IN_ALL / clocks.len()).clamp(16, 1024);
    ((clocks[clock].span() / SHORTEST_PIECE_NS) as usize).clamp(1, most)
}

pub fn align(clocks: &mut [Clock], bounds: &[ClockBound]) {
    straighten(clocks, bounds);
    bend(clocks, bounds);
}

/// What to add to one clock's local time to get another's.
#[derive(Clone, Copy)]
struct Line {
    offset: f64,
    drift: f64,
    /// The distance between the bounds.
    freedom: f64,
}

fn straighten(clocks: &mut [Clock], bounds: &[ClockBound]) {
    let mut neighbours = vec![BTreeMap::<usize, Vec<ClockBound>>::new(); clocks.len()];
    for bound in bounds {
        neighbours[bound.from].entry(bound.to).or_default().push(*bound);
        neighbours[bound.to].entry(bound.from).or_default().push(*bound);
    }
    let mut is_placed = vec![false; clocks.len()];
    for root in 0..clocks.len() {
        let mut corrections = vec![Correction::default()];
        let mut candidates = BinaryHeap::from([Reverse((0, root, 0))]);
        while let Some(Reverse((_, placed, correction))) = candidates.pop() {
            if std::mem::replace(&mut is_placed[placed], true) {
                continue;
            }
            let Correction { offset, drift, .. } = corrections[correction];
            clocks[placed].correction = Correction { offset, drift, bends: Vec::new() };
            for (&other, between) in neighbours[placed].iter().filter(|(other, _)| !is_placed[**other]) {
                let line = fit(other, &clocks[other], between);
                let distance = (clocks[other].start - clocks[placed].start) as f64 + line.offset;
                candidates.push(Reverse((line.freedom as i64, other, corrections.len())));
                corrections.push(Correction {
                    offset: line.offset + offset + drift * distance,
                    drift: line.drift + drift * (1.0 + line.drift),
                    bends: Vec::new(),
                });
            }
        }
    }
}

/// The least correction that puts a clock well within the bounds that one other clock sets.
fn fit(number: usize, clock: &Clock, between: &[ClockBound]) -> Line {
    let offset_range = |drift: f64| {
        let (mut lower, mut upper) = (f64::NEG_INFINITY, f64::INFINITY);
        for &ClockBound { to, cause, effect, .. } in between {
            if to == number {
                lower = lower.max((cause - effect) as f64 - drift * (effect - clock.start) as f64);
            } else {
                upper = upper.min((effect - cause) as f64 - drift * (cause - clock.start) as f64);
            }
        }
        (lower, upper)
    };
    let merit = |drift: f64| {
        let (lower, upper) = offset_range(drift);
        (upper - lower).min(TIGHT_NS) - DRIFT_PENALTY * drift.abs() * clock.span()
    };
    // The merit is concave, so a ternary search finds its peak.
    let (mut low, mut high) = (-MOST_DRIFT, MOST_DRIFT);
    for _ in 0..60 {
        let third = (high - low) / 3.0;
        if merit(low + third) < merit(high - third) { low += third } else { high -= third }
    }
    let (lower, upper) = offset_range(low);
    let margin = (upper - lower).min(TIGHT_NS) / 2.0;
    Line { offset: 0f64.max(lower + margin).min(upper - margin), drift: low, freedom: upper - lower }
}

/// Moves both ends of each broken order apart, over and over. Bends that do not help are undone.
fn bend(clocks: &mut [Clock], bounds: &[ClockBound]) {
    let worst = |clocks: &[Clock]| bounds.iter().map(|bound| bound.slack(clocks)).min().unwrap_or(0);
    let worst_before = worst(clocks);
    if worst_before >= 0 {
        return;
    }
    for clock in 0..clocks.len() {
        clocks[clock].correction.bends = vec![0.0; pieces(clocks, clock) + 1];
    }
    for _ in 0..MOST_SWEEPS {
        let mut is_settled = true;
        for bound in bounds {
            let slack = bound.slack(clocks);
            if slack < 0 {
                // Overshooting a little makes this end, instead of creeping up to the bound.
                let each = -0.75 * slack as f64 + 50.0;
                push(&mut clocks[bound.to], bound.effect, each);
                push(&mut clocks[bound.from], bound.cause, -each);
                is_settled = false;
            }
        }
        if is_settled {
            break;
        }
    }
    if worst(clocks) <= worst_before || !clocks.iter().all(runs_forward) {
        clocks.iter_mut().for_each(|clock| clock.correction.bends.clear());
    }
}

fn push(clock: &mut Clock, local: i64, nanoseconds: f64) {
    let (piece, share) = clock.locate(local, clock.correction.bends.len() - 1);
    let scale = nanoseconds / (share.powi(2) + (1.0 - share).powi(2));
    clock.correction.bends[piece] += scale * (1.0 - share);
    clock.correction.bends[piece + 1] += scale * share;
}

fn runs_forward(clock: &Clock) -> bool {
    let bends = &clock.correction.bends;
    let piece = clock.span() / (bends.len() - 1) as f64;
    bends.windows(2).all(|pair| (pair[1] - pair[0]).abs() < piece / 10.0)
}
