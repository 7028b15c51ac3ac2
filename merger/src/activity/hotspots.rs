//! Time outside MPI by function, across ranks, and where slow ranks spend more of it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use mprof_store::profile::{Hotspot, Location, Rank};
use mprof_store::units::seconds;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::callers::{Callers, MainCaller};
use super::names::Names;
use super::rank_tree::{Node, RankTree};
use super::vectors::Vectors;
use super::work_table::WorkTable;

/// Of each rank, only its hottest functions are kept apart, to explain an imbalance.
const HOTTEST_PER_RANK: usize = 12;
const MOST_EXTRAS: usize = 3;
/// A difference of fewer samples than five is noise.
const LEAST_EXTRA_S: f64 = 0.05;

/// A function in which slow ranks spend more time than the others.
#[derive(Clone, Debug, PartialEq)]
pub struct ExtraTime {
    pub location: Location,
    /// For a function that is not the user's own: the code that most of the extra time is spent for.
    pub caller: Option<Location>,
    /// On average, for one slow rank.
    pub extra_s: f64,
    /// The function's share of all that the slow ranks do outside MPI.
    pub share: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct RankWork {
    total_ns: u64,
    hottest: Vec<(u64, u64)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hotspots {
    functions: WorkTable,
    /// By function and place: own time, and time with callees.
    places: FxHashMap<(u64, u64), (u128, u128)>,
    callers: Callers,
    ranks: BTreeMap<u32, RankWork>,
}

impl Hotspots {
    pub fn add<'a>(&mut self, tree: &RankTree<'a>, row: u32) {
        let levels = |node: &Node<'a>| {
            let frame = node.frame;
            frame.shown_levels().filter(move |_| frame.innermost().is_some())
        };
        let work = tree.work_by(
            |node| Some(node.frame.innermost()?.function),
            |node| levels(node).map(|level| level.function),
        );
        self.functions.add(row, &work);
        self.callers.add(tree);
        for node in tree.nodes.iter().filter(|node| node.work().total > 0) {
            let innermost = node.frame.innermost().map(|level| level.place);
            for level in levels(node) {
                let own = if innermost == Some(level.place) { node.work().own } else { 0 };
                self.add_place((level.function, level.place), (own.into(), node.work().total.into()));
            }
        }
        let mut hottest: Vec<_> = work.iter().map(|(&key, work)| (key, work.own)).collect();
        hottest.sort_unstable_by_key(|&(key, own)| (Reverse(own), key));
        let hottest = hottest[..hottest.len().min(HOTTEST_PER_RANK)].to_vec();
        self.ranks.insert(row, RankWork { total_ns: tree.work_under(|_| true), hottest });
    }

    fn add_place(&mut self, place: (u64, u64), (own, total): (u128, u128)) {
        let sum = self.places.entry(place).or_default();
        *sum = (sum.0 + own, sum.1 + total);
    }

    pub fn merge(&mut self, other: Self) {
        self.functions.merge(other.functions);
        other.places.into_iter().for_each(|(place, times)| self.add_place(place, times));
        self.callers.merge(other.callers);
        self.ranks.extend(other.ranks);
    }

    pub fn finish(self, names: &Names, vectors: &Vectors, ranks: &[Rank]) -> (Vec<Hotspot>, Comparison) {
        let mut hottest_places = FxHashMap::default();
        for (&(function, place), &times) in &self.places {
            let hottest = hottest_places.entry(function).or_insert((times, place));
            *hottest = (times, place).max(*hottest);
        }
        let location = |key| names.location(hottest_places.get(&key).map_or(key, |&(_, place)| place));
        let mut functions: Vec<_> =
            self.functions.sums.iter().map(|(&key, sums)| (key, location(key), sums)).collect();
        functions.sort_unstable_by(|a, b| (a.2.most_first(), &a.1).cmp(&(b.2.most_first(), &b.1)));

        let mut own_by_name = FxHashMap::<&str, u128>::default();
        for (_, location, sums) in &functions {
            *own_by_name.entry(&location.function).or_default() += sums.own_ns();
        }
        let own_s =
            |frame: &Location| seconds(own_by_name.get(frame.function.as_str()).copied().unwrap_or(0));
        let mut callers = self.callers.finish(names, seconds(own_by_name.values().sum::<u128>()), own_s);

        let (mut hotspots, mut compared) = (Vec::new(), FxHashMap::default());
        for (key, location, sums) in functions {
            let [self_s, total_s] = self.functions.spreads(sums, ranks);
            let caller = callers.remove(&key);
            let caller_share = caller.as_ref().map(|caller| caller.work_ns as f64 / sums.own_ns() as f64);
            let MainCaller { location: from, via, .. } = caller.clone().unwrap_or_default();
            hotspots.push(Hotspot {
                location: location.clone(),
                self_s,
                total_s,
                caller: from,
                via,
                caller_share,
                vector_share: vectors.share_in(key),
            });
            compared.insert(key, (location, sums.own_ns(), caller));
        }
        (hotspots, Comparison { functions: compared, ranks: self.ranks })
    }
}

/// What remains for telling some ranks from the others.
pub struct Comparison {
    /// With its time over all ranks.
    functions: FxHashMap<u64, (Location, u128, Option<MainCaller>)>,
    ranks: BTreeMap<u32, RankWork>,
}

pub struct HotCode<'a> {
    pub location: &'a Location,
    /// For a function that is not the user's own: the code that it mostly works for.
    pub caller: Option<&'a Location>,
    /// The way down from there.
    pub via: &'a str,
}

impl Comparison {
    pub fn code(&self, function: u64) -> Option<HotCode<'_>> {
        let (location, _, caller) = self.functions.get(&function)?;
        let via = caller.as_ref().map_or("", |caller| &caller.via);
        Some(HotCode { location, caller: caller.as_ref().map(|caller| &caller.location), via })
    }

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
            let (location, everywhere, caller) = self.functions.get(&key).filter(|_| others > 0)?;
            let extra_s =
                seconds(own) / slow.len() as f64 - seconds(everywhere.saturating_sub(own)) / others as f64;
            // The main caller is the whole job's. It is the slow ranks' too if all other callers have little.
            let explains = |caller: &&MainCaller| {
                seconds(everywhere.saturating_sub(caller.work_ns)) < extra_s * slow.len() as f64 / 2.0
            };
            let caller = caller.as_ref().filter(explains).map(|caller| caller.location.clone());
            let share = own as f64 / slow_ns.max(1) as f64;
            Some(ExtraTime { location: location.clone(), caller, extra_s, share })
        };
        let mut extras: Vec<ExtraTime> = times.into_iter().filter_map(extra).collect();
        extras.sort_by(|a, b| b.extra_s.total_cmp(&a.extra_s));
        let least = extras.first().map_or(0.0, |first| first.extra_s / 10.0).max(LEAST_EXTRA_S);
        extras.into_iter().take_while(|extra| extra.extra_s >= least).take(MOST_EXTRAS).collect()
    }
}
