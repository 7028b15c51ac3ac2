//! Time outside MPI by function, across ranks, and where slow ranks spend more of it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mprof_store::profile::{Hotspot, Location, Rank, SpreadSums};
use mprof_store::rank::{Activity, RankFile};
use mprof_store::units::seconds;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::names::{NamedFrame, Names};
use super::rows::rank_of;

/// Of each rank, only its hottest functions are kept apart, to explain an imbalance.
const HOTTEST_PER_RANK: usize = 12;
const MOST_EXTRAS: usize = 3;
/// A difference of fewer samples than five is noise.
const LEAST_EXTRA_S: f64 = 0.05;
/// Deeper than any stack that a keeper writes.
const MOST_DEPTH: usize = 256;

/// A function in which slow ranks spend more time than the others.
#[derive(Clone, Debug, PartialEq)]
pub struct ExtraTime {
    pub location: Location,
    /// On average, for one slow rank.
    pub extra_s: f64,
    /// The function's share of all that the slow ranks do outside MPI.
    pub share: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Function {
    own: SpreadSums,
    total: SpreadSums,
    /// The first row that has no samples in it, and so holds its minimum.
    first_absent: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct RankWork {
    total_ns: u64,
    hottest: Vec<(u64, u64)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hotspots {
    functions: FxHashMap<u64, Function>,
    /// By function and line: own time, and time with callees.
    lines: FxHashMap<(u64, u64), (u128, u128)>,
    ranks: BTreeMap<u32, RankWork>,
}

impl Hotspots {
    pub fn add(&mut self, file: &RankFile, names: &[Arc<NamedFrame>], row: u32) {
        #[derive(Default)]
        struct Times {
            own: u64,
            total: u64,
            last_sample: Option<usize>,
        }
        let mut times = FxHashMap::<u64, Times>::with_capacity_and_hasher(file.frames.len(), FxBuildHasher);
        let mut total_ns = 0_u64;
        for (number, samples) in
            file.samples.iter().enumerate().filter(|(_, row)| row.activity == Activity::Work)
        {
            total_ns = total_ns.saturating_add(samples.total_ns);
            let parent = |&frame: &u32| file.frames.get(frame as usize).map(|frame| frame.parent);
            let stack = std::iter::successors(Some(samples.frame), parent).take(MOST_DEPTH);
            let places = stack.filter_map(|frame| names.get(frame as usize)?.function_and_line);
            for (depth, place) in places.enumerate() {
                let function = times.entry(place.0).or_default();
                // Under recursion a function is on the stack many times, and counts once.
                if function.last_sample.replace(number) != Some(number) {
                    let own = if depth == 0 { samples.total_ns } else { 0 };
                    function.own = function.own.saturating_add(own);
                    function.total = function.total.saturating_add(samples.total_ns);
                    self.add_line(place, (own.into(), samples.total_ns.into()));
                }
            }
        }

        let first_row = self.first_row();
        for (key, function) in &mut self.functions {
            if function.first_absent.is_none_or(|absent| row < absent) && !times.contains_key(key) {
                function.first_absent = Some(row);
            }
        }
        for (&key, times) in &times {
            let new = || Function { first_absent: first_row, ..Function::default() };
            let function = self.functions.entry(key).or_insert_with(new);
            function.own.add(row, times.own);
            function.total.add(row, times.total);
        }
        let mut hottest: Vec<_> = times.iter().map(|(&key, times)| (key, times.own)).collect();
        hottest.sort_unstable_by_key(|&(key, own)| (Reverse(own), key));
        let hottest = hottest[..hottest.len().min(HOTTEST_PER_RANK)].to_vec();
        self.ranks.insert(row, RankWork { total_ns, hottest });
    }

    fn add_line(&mut self, place: (u64, u64), (own, total): (u128, u128)) {
        let line = self.lines.entry(place).or_default();
        *line = (line.0 + own, line.1 + total);
    }

    fn first_row(&self) -> Option<u32> {
        self.ranks.keys().next().copied()
    }

    pub fn merge(&mut self, other: Self) {
        let earlier = |a: Option<u32>, b: Option<u32>| a.into_iter().chain(b).min();
        let (our_first, their_first) = (self.first_row(), other.first_row());
        for (_, function) in self.functions.iter_mut().filter(|(key, _)| !other.functions.contains_key(key)) {
            function.first_absent = earlier(function.first_absent, their_first);
        }
        for (key, theirs) in other.functions {
            let new = || Function { first_absent: our_first, ..Function::default() };
            let ours = self.functions.entry(key).or_insert_with(new);
            ours.own.merge(&theirs.own);
            ours.total.merge(&theirs.total);
            ours.first_absent = earlier(ours.first_absent, theirs.first_absent);
        }
        other.lines.into_iter().for_each(|(place, times)| self.add_line(place, times));
        self.ranks.extend(other.ranks);
    }

    pub fn finish(self, names: &Names, ranks: &[Rank]) -> (Vec<Hotspot>, Comparison) {
        let mut hottest_lines = FxHashMap::default();
        for (&(function, line), &times) in &self.lines {
            let hottest = hottest_lines.entry(function).or_insert((times, line));
            *hottest = (times, line).max(*hottest);
        }
        let location = |key| names.location(hottest_lines.get(&key).map_or(key, |&(_, line)| line));
        let mut functions: Vec<_> =
            self.functions.iter().map(|(&key, times)| (key, location(key), times)).collect();
        let order = |times: &Function| Reverse((times.own.total(), times.total.total()));
        functions.sort_unstable_by(|a, b| (order(a.2), &a.1).cmp(&(order(b.2), &b.1)));

        let hotspot = |(_, location, function): &(u64, Location, &Function)| {
            let spread = |spread_sums: &SpreadSums| {
                let mut spread_sums = spread_sums.clone();
                function.first_absent.inspect(|&row| spread_sums.add(row, 0));
                spread_sums.spread(self.ranks.len() as u32, 1e9, rank_of(ranks))
            };
            Hotspot {
                location: location.clone(),
                self_s: spread(&function.own),
                total_s: spread(&function.total),
            }
        };
        let hotspots = functions.iter().map(hotspot).collect();
        let totals = functions.into_iter().map(|(key, location, times)| (key, (location, times.own.total())));
        (hotspots, Comparison { functions: totals.collect(), ranks: self.ranks })
    }
}

/// What remains for telling some ranks from the others.
pub struct Comparison {
    /// With its time over all ranks.
    functions: FxHashMap<u64, (Location, u128)>,
    ranks: BTreeMap<u32, RankWork>,
}

impl Comparison {
    pub fn extra_time(&self, slow_rows: &[u32]) -> Vec<ExtraTime> {
        let rows: BTreeSet<_> = slow_rows.iter().collect();
        let slow: Vec<&RankWork> = rows.into_iter().filter_map(|row| self.ranks.get(row)).collect();
        let others = self.ranks.len() - slow.len();
        let slow_ns: u128 = slow.iter().map(|rank| u128::from(rank.total_ns)).sum();
        let mut times = BTreeMap::<u64, u128>::new();
        for &(key, own) in slow.iter().flat_map(|rank| &rank.hottest) {
            *times.entry(key).or_default() += u128::from(own);
        }
        let extra = |(key, own): (u64, u128)| {
            let (location, everywhere) = self.functions.get(&key).filter(|_| others > 0)?;
            let extra_s =
                seconds(own) / slow.len() as f64 - seconds(everywhere.saturating_sub(own)) / others as f64;
            Some(ExtraTime { location: location.clone(), extra_s, share: own as f64 / slow_ns.max(1) as f64 })
        };
        let mut extras: Vec<ExtraTime> = times.into_iter().filter_map(extra).collect();
        extras.sort_by(|a, b| b.extra_s.total_cmp(&a.extra_s));
        let least = extras.first().map_or(0.0, |first| first.extra_s / 10.0).max(LEAST_EXTRA_S);
        extras.into_iter().take_while(|extra| extra.extra_s >= least).take(MOST_EXTRAS).collect()
    }
}
