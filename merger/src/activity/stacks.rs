//! The tree of call stacks by function, summed over ranks.

use std::cmp::Reverse;

use mprof_store::profile::Stack;
use mprof_store::rank::Activity;
use mprof_store::units::seconds;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::names::Names;
use super::rank_tree::{RankTree, Times, add_times};

/// While ranks are added, weights are unknown, so past this many nodes the deepest go. That leaves the
/// same nodes in any order. The profile then keeps the heaviest.
const MOST_NODES: usize = 100_000;
const MOST_ROWS: usize = 10_000;
const ROOT: u64 = 0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Node {
    parent: u64,
    function: u64,
    depth: u32,
    own: Times,
    /// With all below it, so that a node may go without its time going with it.
    total: Times,
}

/// Nodes by the hash of their whole path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stacks(FxHashMap<u64, Node>);

impl Stacks {
    pub fn add(&mut self, tree: &RankTree) {
        let mut innermost: Vec<(u64, u32)> = Vec::with_capacity(tree.nodes.len());
        for node in &tree.nodes {
            let (mut parent, mut depth) = node.parent.map_or((ROOT, 0), |parent| innermost[parent]);
            let mut functions = node.frame.shown_functions().peekable();
            while let Some(function) = functions.next().filter(|_| node.total != Times::default()) {
                let own = if functions.peek().is_none() { node.own } else { Times::default() };
                let key = xxh3_64_with_seed(&function.to_le_bytes(), parent);
                self.add_node(key, Node { parent, function, depth, own, total: node.total });
                (parent, depth) = (key, depth + 1);
            }
            innermost.push((parent, depth));
        }
        self.trim(2 * MOST_NODES);
    }

    fn add_node(&mut self, key: u64, node: Node) {
        let sum =
            self.0.entry(key).or_insert(Node { own: Times::default(), total: Times::default(), ..node });
        add_times(&mut sum.own, node.own);
        add_times(&mut sum.total, node.total);
    }

    fn trim(&mut self, above: usize) {
        if self.0.len() > above {
            let mut order: Vec<_> = self.0.iter().map(|(&key, node)| (node.depth, key)).collect();
            let first_to_go = *order.select_nth_unstable(MOST_NODES).1;
            self.0.retain(|&key, node| (node.depth, key) < first_to_go);
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(key, node)| self.add_node(key, node));
        self.trim(2 * MOST_NODES);
    }

    /// The time of nodes that were left out goes to a child named `[other]`.
    pub fn finish(mut self, names: &Names) -> Vec<Stack> {
        self.trim(MOST_NODES);
        let mut nodes: Vec<(u64, Node)> = self.0.into_iter().collect();
        // A parent weighs at least as much as its child, so it comes first.
        let weight = |node: &Node| node.total.iter().map(|&time| u128::from(time)).sum::<u128>();
        nodes.sort_unstable_by_key(|(key, node)| (Reverse(weight(node)), node.depth, *key));

        let mut rows = FxHashMap::default();
        let mut stacks = Vec::new();
        let mut explained: Vec<Times> = Vec::new();
        let mut other_roots = Times::default();
        for (key, node) in &nodes {
            if stacks.len() == MOST_ROWS {
                add_times(&mut other_roots, if node.parent == ROOT { node.total } else { Times::default() });
                continue;
            }
            let parent = rows.get(&node.parent).copied();
            parent.inspect(|&parent| add_times(&mut explained[parent as usize], node.total));
            rows.insert(*key, stacks.len() as u32);
            explained.push(node.own);
            stacks.push(stack(parent, names.location(node.function).function, node.own));
        }
        let rest = |((row, (_, node)), explained): ((u32, &(u64, Node)), Times)| {
            (Some(row), std::array::from_fn(|kind| node.total[kind].saturating_sub(explained[kind])))
        };
        let rests = (0..).zip(&nodes).zip(explained).map(rest).chain([(None, other_roots)]);
        let rests = rests.filter(|(_, rest)| *rest != Times::default());
        stacks.extend(rests.map(|(parent, rest)| stack(parent, "[other]".into(), rest)));
        stacks
    }
}

fn stack(parent: Option<u32>, function: String, times: Times) -> Stack {
    let [self_s, mpi_s, idle_s, gpu_s] = [Activity::Work, Activity::Mpi, Activity::Idle, Activity::Device]
        .map(|activity| seconds(times[activity as usize]));
    Stack { parent, function, self_s, mpi_s, idle_s, gpu_s }
}
