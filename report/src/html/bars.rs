//! The figures behind a page's stacked bars: of ranks, of nodes, and of runs.

use mprof_store::profile::Profile;
use serde::Serialize;

use crate::names;
use crate::style::Style;
use crate::time_split::{PIECES, Split, has_parts};

pub(super) const MOST_BARS: usize = 256;

#[derive(Serialize)]
pub(crate) struct Bars {
    /// Of the button that shows them.
    title: String,
    /// What a bar stands for.
    name: &'static str,
    pieces: [&'static str; PIECES],
    bars: Vec<Bar>,
}

#[derive(Serialize)]
pub(crate) struct Bar {
    label: String,
    /// `None` where nothing was recorded.
    times: Option<Split>,
    /// In a bar that is a mean, the member with most compute, which the mean would hide.
    busiest: Option<(String, f64)>,
}

impl Bars {
    /// Where there are too many members, a bar is the mean of several.
    pub fn new(name: &'static str, has_parts: bool, members: &[(String, Option<Split>)]) -> Self {
        let bar = |members: &[(String, Option<Split>)]| {
            let label = match members {
                [first, .., last] => format!("{} to {}", first.0, last.0),
                _ => members[0].0.clone(),
            };
            let known = || members.iter().filter_map(|(label, split)| Some((label, (*split)?)));
            let busiest =
                known().rev().max_by(|one, other| one.1.compute_s().total_cmp(&other.1.compute_s()));
            let busiest = busiest
                .filter(|_| members.len() > 1)
                .map(|(label, split)| (label.clone(), split.compute_s()));
            Bar { label, times: Split::mean(&Vec::from_iter(known().map(|member| member.1))), busiest }
        };
        let bars = members.chunks(members.len().div_ceil(MOST_BARS).max(1)).map(bar).collect();
        Self { title: format!("by {name}"), name, pieces: Split::names(has_parts), bars }
    }
}

pub(super) fn of_ranks_and_nodes(profile: &Profile) -> Vec<Bars> {
    let ranks =
        profile.ranks.iter().enumerate().map(|(row, rank)| (names::rank(rank), Split::of_rank(profile, row)));
    let ranks = Vec::from_iter(ranks);
    let mut charts = vec![Bars::new("rank", has_parts(profile), &ranks)];
    if profile.nodes.len() > 1 {
        let mut on_nodes = vec![Vec::new(); profile.nodes.len()];
        for (rank, split) in profile.ranks.iter().zip(&ranks).filter_map(|(rank, row)| Some((rank, row.1?))) {
            on_nodes[rank.node as usize].push(split);
        }
        let nodes = profile.nodes.iter().zip(on_nodes);
        let nodes = nodes.map(|(node, splits)| (Style::PAGE.fit(&node.host, 40), Split::mean(&splits)));
        charts.push(Bars::new("node", has_parts(profile), &Vec::from_iter(nodes)));
    }
    charts
}
