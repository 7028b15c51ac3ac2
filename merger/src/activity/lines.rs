//! Sampled work by source line, across ranks.

use mprof_store::profile::{HotLine, Rank};
use serde::{Deserialize, Serialize};

use super::names::Names;
use super::rank_tree::RankTree;
use super::work_table::WorkTable;
use crate::symbols::Sources;

/// Only the hottest lines get their text, since each may mean reading another file.
const LINES_WITH_TEXT: usize = 200;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lines(WorkTable);

impl Lines {
    pub fn add(&mut self, tree: &RankTree, row: u32) {
        let work = tree.work_by(|node| node.line, |node| node.frame.levels.iter().filter_map(|at| at.line));
        self.0.add(row, &work);
    }

    pub fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }

    pub fn finish(self, names: &Names, ranks: &[Rank]) -> Vec<HotLine> {
        let mut lines: Vec<_> =
            self.0.sums.iter().filter_map(|(&key, sums)| Some((names.line(key)?, sums))).collect();
        lines.sort_unstable_by_key(|(line, sums)| (sums.most_first(), &line.location));
        let mut rows: Vec<HotLine> = (lines.iter())
            .map(|(line, sums)| {
                let [self_s, total_s] = self.0.spreads(sums, ranks);
                HotLine { location: line.location.clone(), source: String::new(), self_s, total_s }
            })
            .collect();

        let mut by_file: Vec<_> = lines.iter().zip(&mut rows).take(LINES_WITH_TEXT).collect();
        by_file.sort_unstable_by_key(|((line, _), _)| &line.location.file);
        let mut sources = Sources::default();
        for ((line, _), row) in by_file {
            row.source = sources.line(&line.location, names.read_unix_ns(line));
        }
        rows
    }
}
