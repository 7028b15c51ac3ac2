//! Reduces what ranks do outside MPI: counters, the series, hot functions, stacks, threads and missed calls.
//!
//! Sums are integers and names are keyed by their hashes, so any order and split of the ranks gives the
//! same result. A rank costs a bounded amount of memory, whatever it ran.

mod counters;
mod hotspots;
mod missed;
mod names;
mod rows;
mod series;
mod stacks;
#[cfg(test)]
mod tests;
mod threads;

use mprof_store::profile::{Activity, Rank};
use mprof_store::rank::RankFile;
use serde::{Deserialize, Serialize};

use crate::symbols::Symbols;
use counters::Counters;
use hotspots::{ExtraTime, Hotspots};
use missed::{Missed, MissedCalls};
use names::Names;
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
        if !file.process.is_unsampled {
            self.hotspots.add(file, &frames, row);
        }
        self.stacks.add(file, &frames);
        self.missed.add(file, &frames, row);
    }

    pub fn merge(&mut self, other: Self) {
        self.counters.merge(other.counters);
        self.series.merge(other.series);
        self.names.merge(other.names);
        self.hotspots.merge(other.hotspots);
        self.stacks.merge(other.stacks);
        self.threads.merge(other.threads);
        self.missed.merge(other.missed);
    }

    pub fn finish(mut self, ranks: &[Rank]) -> ActivitySummary {
        let mut warnings = Vec::from_iter(self.missed.warning(&self.names, ranks));
        let (counters, rank_counters) = self.counters.finish(ranks);
        let (hotspots, comparison) = self.hotspots.finish(&self.names, ranks);
        let stacks = self.stacks.finish(&self.names);
        let missed = self.missed.finish(&self.names, ranks);
        let diagnoses = self.threads.take_diagnoses(ranks);
        let threads = self.threads.finish(&mut warnings);
        let series = self.series.finish();
        let activity = Activity { counters, rank_counters, series, hotspots, stacks, threads };
        ActivitySummary { activity, diagnoses, missed, warnings, hotspots: comparison }
    }
}

impl ActivitySummary {
    /// The few functions in which the ranks of these rows spend most time beyond what the others do.
    pub fn extra_time(&self, slow_rows: &[u32]) -> Vec<ExtraTime> {
        self.hotspots.extra_time(slow_rows)
    }
}
