//! How much of each rank's sampled work has a [`Symptom`], and in which function.

use std::collections::BTreeMap;

use mprof_store::rank::RankFile;
use mprof_store::terms::Library;
use mprof_store::units::seconds;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::kind_table::{Symptom, WorkKind};
use super::python_loops::PythonLoops;
use super::rank_tree::RankTree;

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
        let (is_serial, loops) = (serial_frames(file), PythonLoops::find(file, tree, kinds));
        for samples in file.work_samples() {
            let at = samples.frame as usize;
            let Some(kind) = kinds.get(at) else { continue };
            let frame = tree.node_of(samples.frame).frame;
            let is_reference = |symptom: &Symptom| *symptom == Symptom::ReferenceBlas;
            let of_kind = frame.work_kind.and_then(|own| own.symptom).filter(is_reference);
            let of_kind = of_kind.or(kind.symptom.filter(|symptom| !is_reference(symptom)));
            let unoptimised = is_unoptimised[at].then_some(Symptom::Unoptimised);
            let serial = (is_serial.get(at) == Some(&true)).then_some(Symptom::Serial);
            let in_loop = (!kind.is_bulk && loops.has(at)).then_some(Symptom::Interpreter);
            for symptom in of_kind.or(unoptimised).or(in_loop).into_iter().chain(serial) {
                let time_ns = &mut self.ranks.entry(row).or_default()[symptom as usize];
                *time_ns = time_ns.saturating_add(samples.total_ns);
                // The function to name is the one that has the loop.
                let looping = loops.function_of(at).filter(|_| symptom == Symptom::Interpreter);
                if let Some(function) = looping.or(frame.innermost().map(|level| level.function)) {
                    *self.functions.entry((symptom as u8, function)).or_default() +=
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
