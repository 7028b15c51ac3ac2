//! Reduces what ranks do outside MPI: counters, the series, hot functions and lines, kinds of work, stacks,
//! threads and missed calls.
//!
//! Sums are integers and names are keyed by their hashes, so any order and split of the ranks gives the
//! same result. A rank costs a bounded amount of memory, whatever it ran.

mod callers;
mod counters;
mod coverage;
mod highlights;
mod hotspots;
mod kind_table;
mod kinds;
mod lines;
mod missed;
mod names;
mod python_loops;
mod rank_tree;
mod rows;
mod series;
mod stacks;
mod symptoms;
#[cfg(test)]
mod tests;
mod threads;
mod vectors;
mod work_table;

use mprof_store::profile::{Account, Activity, Rank, Totals};
use mprof_store::rank::RankFile;
use serde::{Deserialize, Serialize};

use crate::symbols::{Arithmetic, Symbols};
use crate::time_grid::TimeGrid;
use counters::Counters;
use coverage::Coverage;
use highlights::Highlights;
use hotspots::{ExtraTime, Hotspots};
use kinds::Kinds;
use lines::Lines;
use missed::{Missed, MissedCalls};
use names::Names;
use rank_tree::RankTree;
use series::Series;
use stacks::Stacks;
use symptoms::Symptoms;
use threads::Threads;
use vectors::Vectors;

pub use hotspots::HotCode;
pub use kind_table::Symptom;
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
    kinds: Kinds,
    vectors: Vectors,
    highlights: Highlights,
    symptoms: Symptoms,
}

pub struct ActivitySummary {
    pub activity: Activity,
    /// As far as it comes from samples.
    pub account: Account,
    /// The ranks whose threads have a problem, in order of rows.
    pub diagnoses: Vec<(u32, ThreadDiagnosis)>,
    pub missed: MissedCalls,
    pub warnings: Vec<String>,
    pub symptoms: Symptoms,
    hotspots: hotspots::Comparison,
}

impl ActivitySums {
    /// `row` is the rank's place in the profile's table of ranks.
    pub fn add(&mut self, file: &RankFile, row: u32, symbols: &Symbols, grid: &TimeGrid) {
        self.counters.add(&file.counters, row);
        self.series.add(&file.series);
        self.threads.add(file, row);
        let frames = self.names.of_frames(file, symbols);
        let tree = RankTree::new(file, &frames);
        if !file.process.is_unsampled {
            self.hotspots.add(&tree, row);
            self.lines.add(&tree, row);
            self.coverage.add(&tree);
            let kinds = kinds::of_frames(file, &frames);
            self.kinds.add(file, &kinds, row);
            let is_unoptimised = self.vectors.add(file, &tree, symbols);
            self.symptoms.add(file, &tree, &kinds, &is_unoptimised, row);
            self.highlights.add(file, &frames, grid);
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
        self.kinds.merge(other.kinds);
        self.vectors.merge(other.vectors);
        self.highlights.merge(other.highlights);
        self.symptoms.merge(other.symptoms);
    }

    pub fn finish(mut self, ranks: &[Rank]) -> ActivitySummary {
        let mut warnings = Vec::from_iter(self.missed.warning(&self.names, ranks));
        let (counters, rank_counters) = self.counters.finish(ranks);
        let (hotspots, comparison) = self.hotspots.finish(&self.names, &self.vectors, ranks);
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
        let [vector_share, scalar_share] =
            [Arithmetic::Vector, Arithmetic::Scalar].map(|kind| self.vectors.share_of_all(kind));
        let account = Account {
            totals: Totals { vector_share, scalar_share, ..Totals::default() },
            work_kinds: self.kinds.finish(ranks),
            hot_over_time: self.highlights.finish(&self.names),
            ..Account::default()
        };
        ActivitySummary {
            activity,
            account,
            diagnoses,
            missed,
            warnings,
            symptoms: self.symptoms,
            hotspots: comparison,
        }
    }
}

impl ActivitySummary {
    pub fn hottest(&self, symptom: Symptom) -> Option<HotCode<'_>> {
        self.hotspots.code(self.symptoms.hottest(symptom)?)
    }

    /// The few functions in which the ranks of these rows spend most time beyond what the others do.
    pub fn extra_time(&self, slow_rows: &[u32]) -> Vec<ExtraTime> {
        self.hotspots.extra_time(slow_rows)
    }
}
