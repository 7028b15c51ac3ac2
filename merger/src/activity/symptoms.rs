//! How much of each rank's sampled work has a [`Symptom`], and in which function.

use std::collections::BTreeMap;

use mprof_store::rank::{Activity, RankFile};
use mprof_store::terms::Library;
use mprof_store::units::seconds;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::kind_table::{Symptom, WorkKind};
use super::rank_tree::{Node, RankTree};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Symptoms {
    /// By row: the time of all its threads.
    ranks: BTreeMap<u32, [u64; Symptom::COUNT]>,
    /// By symptom and function.
    functions: FxHashMap<(u8, u64), u128>,
}

impl Symptoms {
    /// `kinds` and `is_unoptimised` have an entry for each of the file's frames.
    pub fn add(
        &mut self,
        file: &RankFile,
        tree: &RankTree,
        kinds: &[&WorkKind],
        is_unoptimised: &[bool],
        row: u32,
    ) {
        let (is_serial, looping) = (serial_frames(file), looping_lines(file, tree, kinds));
        for samples in file.samples.iter().filter(|samples| samples.activity == Activity::Work) {
            let at = samples.frame as usize;
            let Some(kind) = kinds.get(at) else { continue };
            let Node { frame, line, .. } = tree.node_of(samples.frame);
            let is_reference = |symptom: &Symptom| *symptom == Symptom::ReferenceBlas;
            let of_kind = frame.work_kind.and_then(|own| own.symptom).filter(is_reference);
            let of_kind = of_kind.or(kind.symptom.filter(|symptom| !is_reference(symptom)));
            let unoptimised = is_unoptimised[at].then_some(Symptom::Unoptimised);
            let serial = (is_serial.get(at) == Some(&true)).then_some(Symptom::Serial);
            let mut add_time = |symptom: Symptom| {
                let time_ns = &mut self.ranks.entry(row).or_default()[symptom as usize];
                *time_ns = time_ns.saturating_add(samples.total_ns);
            };
            // It is part of the loop's time, but the function to name is the one that has the loop.
            if of_kind.or(unoptimised).is_none() && line.is_some_and(|line| looping.contains(&line)) {
                add_time(Symptom::Interpreter);
            }
            for symptom in of_kind.or(unoptimised).into_iter().chain(serial) {
                add_time(symptom);
                if let Some(level) = frame.innermost() {
                    *self.functions.entry((symptom as u8, level.function)).or_default() +=
                        u128::from(samples.total_ns);
                }
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.ranks.extend(other.ranks);
        other
            .functions
            .into_iter()
            .for_each(|(key, time_ns)| *self.functions.entry(key).or_default() += time_ns);
    }

    pub fn time_s(&self, row: u32, symptom: Symptom) -> f64 {
        self.ranks.get(&row).map_or(0.0, |times| seconds(times[symptom as usize]))
    }

    /// The key of the function with most of that time.
    pub fn hottest(&self, symptom: Symptom) -> Option<u64> {
        let functions = self.functions.iter().filter(|(key, _)| key.0 == symptom as u8);
        functions.max_by_key(|&(key, time_ns)| (time_ns, key.1)).map(|(key, _)| key.1)
    }
}

/// The lines of Python that spend a good part of their time in the interpreter. Their calls into libraries are
/// then too brief to do much arithmetic, so a cure of the loop ends those too.
fn looping_lines(file: &RankFile, tree: &RankTree, kinds: &[&WorkKind]) -> FxHashSet<u64> {
    const LEAST_SHARE: f64 = 0.2;
    /// Fewer samples than five are chance.
    const LEAST_S: f64 = 0.05;
    if file.script_lines.is_empty() {
        return FxHashSet::default();
    }
    let mut lines = FxHashMap::<u64, (f64, f64)>::default();
    for samples in file.samples.iter().filter(|samples| samples.activity == Activity::Work) {
        if let Some(kind) = kinds.get(samples.frame as usize)
            && let Some(line) = tree.node_of(samples.frame).line
        {
            let (interpreted_s, all_s) = lines.entry(line).or_default();
            *all_s += seconds(samples.total_ns);
            if kind.symptom == Some(Symptom::Interpreter) {
                *interpreted_s += seconds(samples.total_ns);
            }
        }
    }
    lines.retain(|_, &mut (interpreted_s, all_s)| interpreted_s >= (LEAST_SHARE * all_s).max(LEAST_S));
    lines.into_keys().collect()
}

/// For each frame, whether no OpenMP runtime is among its callers. Empty for a rank without a team.
fn serial_frames(file: &RankFile) -> Vec<bool> {
    let mut is_serial = Vec::new();
    if file.parallel_regions.iter().any(|region| region.threads > 1) {
        let libraries = Vec::from_iter(file.objects.iter().map(|object| Library::of(object.path.as_bytes())));
        for frame in &file.frames {
            let is_runtime = libraries.get(frame.object as usize) == Some(&Some(Library::OpenMp));
            is_serial.push(!is_runtime && is_serial.get(frame.parent as usize) != Some(&false));
        }
    }
    is_serial
}
