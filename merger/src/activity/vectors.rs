//! How much of the sampled work is arithmetic on several numbers at once.

use mprof_store::rank::RankFile;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::names::object_key;
use super::rank_tree::RankTree;
use crate::symbols::{Arithmetic, Code, Symbols};

/// By the number of the [`Arithmetic`].
type Times = [u128; 3];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Vectors {
    /// By function: the work whose code could be read.
    functions: FxHashMap<u64, Times>,
    /// Spares most ranks the lock around the symbols.
    #[serde(skip)]
    cache: FxHashMap<(u64, u64), Option<Code>>,
}

impl Vectors {
    /// Tells for each of the file's frames whether its samples lie in unoptimised code.
    pub fn add(&mut self, file: &RankFile, tree: &RankTree, symbols: &Symbols) -> Vec<bool> {
        let mut is_unoptimised = vec![false; file.frames.len()];
        let mut objects = vec![None; file.objects.len()];
        for samples in file.work_samples() {
            let Some(frame) = file.frames.get(samples.frame as usize) else { continue };
            let Some(object) = file.objects.get(frame.object as usize) else { continue };
            let address =
                (*objects[frame.object as usize].get_or_insert_with(|| object_key(object)), frame.offset);
            let code = *self.cache.entry(address).or_insert_with(|| symbols.arithmetic(object, frame.offset));
            if let Some((code, level)) = code.zip(tree.node_of(samples.frame).frame.innermost()) {
                is_unoptimised[samples.frame as usize] = code.is_unoptimised;
                self.functions.entry(level.function).or_default()[code.arithmetic as usize] +=
                    u128::from(samples.total_ns);
            }
        }
        is_unoptimised
    }

    pub fn merge(&mut self, other: Self) {
        other
            .functions
            .iter()
            .for_each(|(&key, times)| add_times(self.functions.entry(key).or_default(), times));
    }

    pub fn share_in(&self, function: u64) -> Option<f64> {
        share(self.functions.get(&function)?, Arithmetic::Vector)
    }

    pub fn share_of_all(&self, arithmetic: Arithmetic) -> Option<f64> {
        let mut all = Times::default();
        self.functions.values().for_each(|times| add_times(&mut all, times));
        share(&all, arithmetic)
    }
}

fn add_times(sums: &mut Times, more: &Times) {
    sums.iter_mut().zip(more).for_each(|(sum, time_ns)| *sum += time_ns);
}

fn share(times: &Times, arithmetic: Arithmetic) -> Option<f64> {
    let all_ns: u128 = times.iter().sum();
    (all_ns > 0).then(|| times[arithmetic as usize] as f64 / all_ns as f64)
}
