//! For hot functions that are not the user's own, such as `memcpy`: the user's code that they work for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mprof_store::profile::Location;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::names::{Kind, Level, Names};
use super::rank_tree::{Node, RankTree};
use crate::keys::pair;
use crate::own_frame::{Origin, Wrappers};

/// Only the heaviest chains are kept of a rank, and looked into at the end.
const MOST_CHAINS_PER_RANK: usize = 256;
const MOST_CHAINS: usize = 4096;
/// The user's own frames that a chain keeps, so that wrappers among them can be passed.
const OWN_FRAMES: usize = 4;
const MOST_CHAIN_FRAMES: usize = 128;

/// The code that most of a function's own work is done for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MainCaller {
    pub location: Location,
    pub via: String,
    /// Over all ranks.
    pub work_ns: u128,
}

/// The inner end of some stacks.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Chain {
    function: u64,
    /// Of its callers, innermost first.
    places: Vec<u64>,
    /// So many of them lie in the function's own library, and are passed over.
    passed: usize,
    work_ns: u128,
}

/// Chains by their hashes. Which of their frames are wrappers is known only when all ranks are in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Callers(FxHashMap<u64, Chain>);

impl Callers {
    pub fn add(&mut self, tree: &RankTree) {
        let mut nearest: Vec<Origin> = Vec::with_capacity(tree.nodes.len());
        let mut chains = FxHashMap::<u64, (u64, &Node, Origin)>::default();
        for node in &tree.nodes {
            let above = node.parent.map_or(Origin::System, |parent| nearest[parent]);
            nearest.push(node.frame.levels.iter().map(|level| level.origin).fold(above, Origin::max));
            let has_caller = |level: &Level| level.origin < above || is_in_installed_library(node, above);
            if let Some(level) = node.frame.innermost().filter(has_caller).filter(|_| node.work().own > 0) {
                let key = places(tree, node, above).fold(level.function, |key, (place, _)| pair(key, place));
                let (work_ns, ..) = chains.entry(key).or_insert((0, node, above));
                *work_ns = work_ns.saturating_add(node.work().own);
            }
        }
        let mut chains: Vec<_> = chains.into_iter().collect();
        chains.sort_unstable_by_key(|&(key, (work_ns, ..))| (Reverse(work_ns), key));
        for (key, (work_ns, node, above)) in chains.into_iter().take(MOST_CHAINS_PER_RANK) {
            let new = || Chain {
                function: node.frame.levels[0].function,
                places: places(tree, node, above).map(|(place, _)| place).collect(),
                passed: places(tree, node, above).filter(|&(_, is_passed)| is_passed).count(),
                work_ns: 0,
            };
            self.0.entry(key).or_insert_with(new).work_ns += u128::from(work_ns);
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (key, theirs) in other.0 {
            let work_ns = theirs.work_ns;
            self.0.entry(key).and_modify(|ours| ours.work_ns += work_ns).or_insert(theirs);
        }
    }

    /// By the key of the function. `own_s` gives a function's own part of the job's work, `all_s`.
    pub fn finish(
        self,
        names: &Names,
        all_s: f64,
        own_s: impl Fn(&Location) -> f64,
    ) -> FxHashMap<u64, MainCaller> {
        let mut chains: Vec<_> = self.0.into_iter().collect();
        chains.sort_unstable_by_key(|(key, chain)| (Reverse(chain.work_ns), *key));
        let frames = |chain: &Chain| chain.places.iter().map(|&place| names.location(place)).collect();
        let chains: Vec<(&Chain, Vec<Location>)> =
            chains.iter().take(MOST_CHAINS).map(|(_, chain)| (chain, frames(chain))).collect();
        let wrappers = Wrappers::find(chains.iter().map(|(_, frames)| frames.as_slice()), all_s, own_s);

        // By function, calling function and the way between them: the work at each line of the caller.
        let mut candidates = BTreeMap::<_, BTreeMap<&Location, u128>>::new();
        for (chain, frames) in &chains {
            let (_, outer) = frames.split_at(chain.passed.min(frames.len()));
            if let Some(index) = wrappers.telling_index(outer).map(|index| chain.passed + index) {
                let caller = &frames[index];
                let mut via = wrappers.way_down(&frames[..index]);
                // Headers have functions of the library's own names, to check their arguments.
                if via == names.location(chain.function).function {
                    via.clear();
                }
                let lines = candidates.entry((chain.function, &caller.function, via)).or_default();
                *lines.entry(caller).or_default() += chain.work_ns;
            }
        }
        let mut main = FxHashMap::<u64, MainCaller>::default();
        for ((function, _, via), lines) in candidates {
            let (best, work_ns) = (main.entry(function).or_default(), lines.values().sum());
            let hottest = lines.into_iter().max_by_key(|&(_, work_ns)| work_ns);
            if let Some((location, _)) = hottest.filter(|_| work_ns > best.work_ns) {
                *best = MainCaller { location: location.clone(), via, work_ns };
            }
        }
        main
    }
}

/// Where the whole program came as a package, a library's function still works for code outside that library.
fn is_in_installed_library(node: &Node, above: Origin) -> bool {
    let is_installed = node.frame.levels[0].origin == Origin::Installed;
    is_installed && above == Origin::Installed && matches!(node.frame.kind, Kind::Library(_))
}

/// The places of a node's callers, up to the last of the first few whose origin is `nearest`. With each,
/// whether it is passed over.
fn places(tree: &RankTree, node: &Node, nearest: Origin) -> impl Iterator<Item = (u64, bool)> {
    let (mut is_passed, mut own_frames) = (is_in_installed_library(node, nearest), 0);
    let library = node.frame.kind;
    let levels =
        tree.callers(node).flat_map(|node| node.frame.levels.iter().rev().map(|at| (node.frame.kind, at)));
    levels.take(MOST_CHAIN_FRAMES).map_while(move |(kind, level)| {
        is_passed &= kind == library;
        let is_wanted = own_frames < OWN_FRAMES;
        own_frames += usize::from(!is_passed && level.origin == nearest);
        is_wanted.then_some((level.place, is_passed))
    })
}
