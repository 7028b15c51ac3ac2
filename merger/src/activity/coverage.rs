//! What the samples could not tell: whose stacks were cut off, and which code has no names or lines.

use std::collections::BTreeMap;

use mprof_store::profile::{Hotspot, MissingSymbols, Sampling};
use mprof_store::units::{percent, seconds};
use serde::{Deserialize, Serialize};

use super::names::Kind;
use super::rank_tree::RankTree;
use crate::own_frame::{file_name, is_named, is_runtime};
use crate::symbols::how_to_name;

const MOST_CUT_OFF_SHARE: f64 = 0.1;
/// Of the job's work. From the first on an object is listed, and from the second its unnamed code is warned of.
const LISTED_SHARE: f64 = 0.05;
const MOST_UNNAMED_SHARE: f64 = 0.25;
const MOST_OBJECTS: usize = 5;
/// Fewer samples than ten are chance.
const LEAST_S: f64 = 0.1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    work_ns: u128,
    cut_off_ns: u128,
}

impl Coverage {
    pub fn add(&mut self, tree: &RankTree) {
        self.work_ns += u128::from(tree.work_under(|_| true));
        self.cut_off_ns += u128::from(tree.work_under(|kind| kind == Kind::CutOff));
    }

    pub fn merge(&mut self, other: Self) {
        self.work_ns += other.work_ns;
        self.cut_off_ns += other.cut_off_ns;
    }

    pub fn sampling(&self, warnings: &mut Vec<String>) -> Sampling {
        let cut_off_share = (self.work_ns > 0).then(|| self.cut_off_ns as f64 / self.work_ns as f64);
        let matters = |&share: &f64| share > MOST_CUT_OFF_SHARE && seconds(self.cut_off_ns) >= LEAST_S;
        warnings.extend(cut_off_share.filter(matters).map(|share| {
            format!(
                "{} of the sampled stacks are cut off, so times with callees are too low for the outer functions",
                percent(share)
            )
        }));
        Sampling { cut_off_share }
    }

    pub fn missing_symbols(&self, hotspots: &[Hotspot], warnings: &mut Vec<String>) -> Vec<MissingSymbols> {
        let share = |time_s: f64| if time_s < LEAST_S { 0.0 } else { time_s / seconds(self.work_ns) };
        let mut objects = BTreeMap::<&str, (f64, f64)>::new();
        for Hotspot { location, self_s, .. } in hotspots {
            // An object that could not be read at all has one row, and a warning of its own.
            let is_unread = location.function.trim_matches(['[', ']']) == file_name(&location.object)
                && !is_named(location);
            if location.line == 0 && !is_unread && !location.object.is_empty() && !is_runtime(location) {
                let (lineless_s, unnamed_s) = objects.entry(&location.object).or_default();
                *lineless_s += self_s.total;
                *unnamed_s += if is_named(location) { 0.0 } else { self_s.total };
            }
        }
        let mut objects: Vec<_> =
            objects.into_iter().filter(|(_, times)| share(times.0) >= LISTED_SHARE).collect();
        objects.sort_by(|one, other| other.1.0.total_cmp(&one.1.0));
        let row = |(object, (lineless_s, unnamed_s)): (&str, (f64, f64))| MissingSymbols {
            object: object.to_owned(),
            share_without_lines: lineless_s / seconds(self.work_ns),
            share_without_names: unnamed_s / seconds(self.work_ns),
            advice: how_to_name(object),
        };
        let rows: Vec<_> = objects.into_iter().take(MOST_OBJECTS).map(row).collect();
        let hides_much = |row: &&MissingSymbols| {
            share(row.share_without_names * seconds(self.work_ns)) >= MOST_UNNAMED_SHARE
        };
        warnings.extend(rows.iter().filter(hides_much).map(|row| {
            let (share, object) = (percent(row.share_without_names), file_name(&row.object));
            format!(
                "{share} of the sampled work is in functions of {object} that have no names: {}",
                row.advice
            )
        }));
        rows
    }
}
