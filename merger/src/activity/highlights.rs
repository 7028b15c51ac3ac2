//! The hot functions of each interval of the run.

use std::sync::Arc;

use mprof_store::profile::Highlight;
use mprof_store::rank::RankFile;
use mprof_store::units::seconds;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::names::{NamedFrame, Names};
use crate::time_grid::{TimeGrid, part_of};

/// The time by interval and function.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Highlights(FxHashMap<(u32, u64), u128>);

impl Highlights {
    /// `names` has one for each of the file's frames.
    pub fn add(&mut self, file: &RankFile, names: &[Arc<NamedFrame>], grid: &TimeGrid) {
        let inlined = sole_inlined(file, names);
        for hot in &file.hot_over_time {
            let Some(level) = hot.frame.and_then(|frame| names.get(frame as usize)?.compiled()) else {
                continue;
            };
            for (interval, share) in grid.shares(file, hot.interval as usize) {
                *self
                    .0
                    .entry((interval as u32, inlined.get(&level.function).copied().unwrap_or(level.function)))
                    .or_default() += u128::from(part_of(hot.total_ns, share));
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(key, time_ns)| *self.0.entry(key).or_default() += time_ns);
    }

    /// In any order. They name no line, since a function's hottest may change over time.
    pub fn finish(self, names: &Names) -> Vec<Highlight> {
        let row = |((interval, function), time_ns): ((u32, u64), u128)| {
            let mut location = names.location(function);
            (location.line, location.offset) = (0, 0);
            Highlight { interval, location, path: None, time_s: seconds(time_ns) }
        };
        self.0.into_iter().map(row).collect()
    }
}

/// A rank file knows its intervals only by compiled functions. These are the ones whose own work is nearly all that
/// of one inlined function, as `main`'s often is, each with that function.
fn sole_inlined(file: &RankFile, names: &[Arc<NamedFrame>]) -> FxHashMap<u64, u64> {
    const NEARLY_ALL: f64 = 0.97;
    let (mut wholes, mut parts) = (FxHashMap::<u64, f64>::default(), FxHashMap::<(u64, u64), f64>::default());
    for samples in file.work_samples() {
        let levels =
            names.get(samples.frame as usize).and_then(|frame| frame.compiled().zip(frame.innermost()));
        if let Some((compiled, innermost)) = levels {
            *wholes.entry(compiled.function).or_default() += samples.total_ns as f64;
            *parts.entry((compiled.function, innermost.function)).or_default() += samples.total_ns as f64;
        }
    }
    parts
        .into_iter()
        .filter(|&((compiled, _), part)| part > NEARLY_ALL * wholes[&compiled])
        .map(|(pair, _)| pair)
        .collect()
}
