//! One rank's sampled stacks, as users know their code.
//!
//! What a language's library does inside is charged to the function that was called, such as `malloc`, and
//! what CPython does to the line of Python that it runs.

use std::hash::Hash;
use std::sync::Arc;

use mprof_store::rank::{Activity, RankFile};
use rustc_hash::FxHashMap;

use super::names::{Kind, NamedFrame};

/// Nanoseconds, by the number of the activity.
pub type Times = [u64; Activity::COUNT];

pub fn add_times(sum: &mut Times, times: Times) {
    sum.iter_mut().zip(times).for_each(|(sum, time)| *sum = sum.saturating_add(time));
}

/// Nanoseconds of work, without and with callees.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub own: u64,
    pub total: u64,
}

pub struct Node<'a> {
    pub parent: Option<usize>,
    pub frame: &'a NamedFrame,
    pub own: Times,
    /// With all below it.
    pub total: Times,
    /// The innermost source line of the stack that ends here.
    pub line: Option<u64>,
    is_within_python: bool,
    /// It and all below it.
    size: usize,
}

impl Node<'_> {
    pub fn work(&self) -> Work {
        Work { own: self.own[Activity::Work as usize], total: self.total[Activity::Work as usize] }
    }
}

pub struct RankTree<'a> {
    /// A parent comes before its children.
    pub nodes: Vec<Node<'a>>,
    /// Each node is followed by all that lie below it.
    depth_first: Vec<usize>,
    node_of_frame: Vec<usize>,
}

impl<'a> RankTree<'a> {
    /// `names` has one for each of the file's frames.
    pub fn new(file: &RankFile, names: &'a [Arc<NamedFrame>]) -> Self {
        let mut nodes: Vec<Node> = Vec::with_capacity(names.len());
        let mut node_of_frame: Vec<usize> = Vec::with_capacity(names.len());
        for (row, frame) in file.frames.iter().zip(names) {
            let parent = node_of_frame.get(row.parent as usize).copied();
            let caller = parent.map(|parent| &nodes[parent]);
            let is_within_python = caller.is_some_and(|caller| caller.is_within_python);
            let is_inner_detail = match frame.kind {
                Kind::Interpreter => is_within_python,
                Kind::Runtime => caller.is_some_and(|caller| caller.frame.kind == Kind::Runtime),
                _ => false,
            };
            if let Some(parent) = parent.filter(|_| is_inner_detail) {
                node_of_frame.push(parent);
                continue;
            }
            let line = frame.levels.iter().rev().find_map(|level| level.line).or(caller.and_then(|c| c.line));
            let is_within_python = is_within_python || frame.kind == Kind::Python;
            let (own, total) = Default::default();
            node_of_frame.push(nodes.len());
            nodes.push(Node { parent, frame, own, total, line, is_within_python, size: 1 });
        }
        for samples in &file.samples {
            if let Some(&node) = node_of_frame.get(samples.frame as usize) {
                let own = &mut nodes[node].own[samples.activity as usize];
                *own = own.saturating_add(samples.total_ns);
            }
        }
        for at in (0..nodes.len()).rev() {
            let node = &mut nodes[at];
            add_times(&mut node.total, node.own);
            if let Node { parent: Some(parent), total, size, .. } = *node {
                add_times(&mut nodes[parent].total, total);
                nodes[parent].size += size;
            }
        }
        Self { depth_first: depth_first(&nodes), nodes, node_of_frame }
    }

    /// The one that a frame of the file is charged to.
    pub fn node_of(&self, frame: u32) -> &Node<'a> {
        &self.nodes[self.node_of_frame[frame as usize]]
    }

    /// The work of the stacks whose outermost frame passes a test.
    pub fn work_under(&self, is_wanted: impl Fn(Kind) -> bool) -> u64 {
        let roots = self.nodes.iter().filter(|node| node.parent.is_none() && is_wanted(node.frame.kind));
        roots.map(|root| root.work().total).fold(0, u64::saturating_add)
    }

    /// A node's own work goes to `own_key`, and its work with callees to each of `keys`. Under recursion a key
    /// is on a stack many times, and counts once.
    pub fn work_by<K: Eq + Hash, Keys: IntoIterator<Item = K>>(
        &self,
        own_key: impl Fn(&Node<'a>) -> Option<K>,
        keys: impl Fn(&Node<'a>) -> Keys,
    ) -> FxHashMap<K, Work> {
        // With the end of the last subtree that was counted.
        let mut sums = FxHashMap::<K, (Work, usize)>::default();
        let nodes = self.depth_first.iter().map(|&node| &self.nodes[node]);
        for (position, node) in nodes.enumerate().filter(|(_, node)| node.work().total > 0) {
            let work = node.work();
            for key in keys(node) {
                let (sum, counted_until) = sums.entry(key).or_default();
                if position >= *counted_until {
                    sum.total = sum.total.saturating_add(work.total);
                    *counted_until = position + node.size;
                }
            }
            if let Some(key) = own_key(node).filter(|_| work.own > 0) {
                let (sum, _) = sums.entry(key).or_default();
                sum.own = sum.own.saturating_add(work.own);
            }
        }
        sums.into_iter().map(|(key, (work, _))| (key, work)).collect()
    }

    /// Innermost first.
    pub fn callers(&self, node: &Node) -> impl Iterator<Item = &Node<'a>> {
        std::iter::successors(node.parent, |&node| self.nodes[node].parent).map(|node| &self.nodes[node])
    }
}

fn depth_first(nodes: &[Node]) -> Vec<usize> {
    let mut order = vec![0; nodes.len()];
    let (mut next_root, mut next_child) = (0, vec![0; nodes.len()]);
    for (at, node) in nodes.iter().enumerate() {
        let next = node.parent.map_or(&mut next_root, |parent| &mut next_child[parent]);
        let position = *next;
        *next += node.size;
        (order[position], next_child[at]) = (at, position + 1);
    }
    order
}
