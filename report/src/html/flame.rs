//! The frames of a flame graph: of one run, or of the change between two.

use mprof_store::profile::Profile;
use serde::Serialize;

use super::function_tree::{FunctionTree, Row};
use crate::folded::{GPU_FRAME, IDLE_FRAME, MPI_FRAME};
use crate::names;

#[derive(Serialize)]
pub(crate) struct Flame {
    /// Where there are two. Each frame has a time for each.
    runs: Vec<String>,
    /// With the frames that were left out.
    totals: Vec<f64>,
    frames: Vec<Row>,
}

fn add<'a, const N: usize>(
    tree: &mut FunctionTree<'a, N>,
    run: usize,
    profile: &'a Profile,
    scale: f64,
) -> f64 {
    let (mut nodes, mut total_s) = (Vec::with_capacity(profile.activity.stacks.len()), 0.0);
    for stack in &profile.activity.stacks {
        let parent = stack.parent.and_then(|parent| nodes.get(parent as usize).copied());
        let node = tree.child(parent, names::without_parameters(&stack.function));
        let leaves = [
            (None, stack.self_s),
            (Some(MPI_FRAME), stack.mpi_s),
            (Some(IDLE_FRAME), stack.idle_s),
            (Some(GPU_FRAME), stack.gpu_s),
        ];
        for (leaf, time_s) in leaves.into_iter().filter(|&(_, time_s)| time_s > 0.0) {
            let leaf = leaf.map_or(node, |name| tree.child(Some(node), name));
            tree.add(leaf, run, time_s * scale);
            total_s += time_s * scale;
        }
        nodes.push(node);
    }
    total_s
}

/// Summed over ranks.
pub(super) fn of_run(profile: &Profile) -> Option<Flame> {
    let mut tree = FunctionTree::<1>::default();
    let total_s = add(&mut tree, 0, profile, 1.0);
    (total_s > 0.0).then(|| Flame { runs: Vec::new(), totals: vec![total_s], frames: tree.rows() })
}

/// Means per rank, since the runs may differ in size.
pub(crate) fn of_change(runs: [(&str, &Profile); 2]) -> Option<Flame> {
    let mut tree = FunctionTree::<2>::default();
    let totals = [0, 1].map(|run| {
        add(&mut tree, run, runs[run].1, f64::from(runs[run].1.job.ranks_recorded.max(1)).recip())
    });
    let names = runs.map(|(name, _)| name.to_owned()).into();
    (!totals.contains(&0.0)).then(|| Flame { runs: names, totals: totals.into(), frames: tree.rows() })
}
