//! Reduces what ranks do outside MPI: counters, the series, hot functions and lines, stacks, threads and missed calls.
//!
//! Sums are integers and names are keyed by their hashes, so any order and split of the ranks gives the
//! same result. A rank costs a bounded amount of memory, whatever it ran.

mod callers;
mod counters;
mod coverage;
mod hotspots;
mod lines;
mod missed;
mod names;
mod rank_tree;
mod rows;
mod series;
mod stacks;
#[cfg(test)]
mod tests;
mod threads;
mod work_table;

use mprof_store::profile::{Activity, Rank};
use mprof_store::rank::RankFile;
use serde::{Deserialize, Serialize};

use crate::symbols::Symbols;
use counters::Counters;
use coverage::Coverage;
use hotspots::{ExtraTime, Hotspots};
use lines::Lines;
use missed::{Missed, MissedCalls};
use names::Names;
use rank_tree::RankTree;
use series::Series;
use stacks::Stacks;
use threads::Threads;

pub use missed::MissedTime;
pub use threads::{LEAST_COST_NS, ThreadDiagnosis, ThreadProblem};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ActivitySums {
    counters: Counters,
    series: Series,
    names: Names,
    hotspots: Hotspots,
    lines: Lines,
    coverage: Coverage,
    stacks: Stacks,
    threads: Threads,
    missed: Missed,
}

pub struct ActivitySummary {
    pub activity: Activity,
    /// The ranks whose threads have a problem, in order of rows.
    pub diagnoses: Vec<(u32, ThreadDiagnosis)>,
    pub missed: MissedCalls,
    pub warnings: Vec<String>,
    hotspots: hotspots::Comparison,
}

impl ActivitySums {
    /// `row` is the rank's place in the profile's table of ranks.
    pub fn add(&mut self, file: &RankFile, row: u32, symbols: &Symbols) {
        self.counters.add(&file.counters, row);
        self.series.add(&file.series);
        self.threads.add(file, row);
        let frames = self.names.of_frames(file, symbols);
        let tree = RankTree::new(file, &frames);
        if !file.process.is_unsampled {
            self.hotspots.add(&tree, row);
            self.lines.add(&tree, row);
            self.coverage.add(&tree);
        }
        self.stacks.add(&tree);
        self.missed.add(file, &frames, row);
    }

    pub fn merge(&mut self, other: Self) {
        self.counters.merge(other.counters);
        self.series.merge(other.series);
        self.names.merge(other.names);
        self.hotspots.merge(other.hotspots);
        self.lines.merge(other.lines);
        self.coverage.merge(other.coverage);
        self.stacks.merge(other.stacks);
        self.threads.merge(other.threads);
        self.missed.merge(other.missed);
    }

    pub fn finish(mut self, ranks: &[Rank]) -> ActivitySummary {
        let mut warnings = Vec::from_iter(self.missed.warning(&self.names, ranks));
        let (counters, rank_counters) = self.counters.finish(ranks);
        let (hotspots, comparison) = self.hotspots.finish(&self.names, ranks);
        let lines = self.lines.finish(&self.names, ranks);
        let sampling = self.coverage.sampling(&mut warnings);
        let missing_symbols = self.coverage.missing_symbols(&hotspots, &mut warnings);
        let stacks = self.stacks.finish(&self.names);
        let missed = self.missed.finish(&self.names, ranks);
        let diagnoses = self.threads.take_diagnoses(ranks);
        let threads = self.threads.finish(&mut warnings);
        let series = self.series.finish();
        let activity = Activity {
            counters,
            rank_counters,
            series,
            hotspots,
            lines,
            missing_symbols,
            sampling,
            stacks,
            threads,
        };
        ActivitySummary { activity, diagnoses, missed, warnings, hotspots: comparison }
    }
}

impl ActivitySummary {
    /// The few functions in which the ranks of these rows spend most time beyond what the others do.
    pub fn extra_time(&self, slow_rows: &[u32]) -> Vec<ExtraTime> {
        self.hotspots.extra_time(slow_rows)
    }
}
