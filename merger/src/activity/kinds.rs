//! Sampled work by its kind, across ranks.

use std::collections::BTreeMap;
use std::sync::Arc;

use mprof_store::profile::{self, Rank};
use mprof_store::rank::RankFile;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::kind_table::{INTERPRETER, OWN, Symptom, WorkKind};
use super::names::{Kind, NamedFrame, hash};
use super::rank_tree::Work;
use super::work_table::WorkTable;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kinds {
    table: WorkTable,
    names: BTreeMap<u64, String>,
}

impl Kinds {
    /// `kinds` is [`of_frames`].
    pub fn add(&mut self, file: &RankFile, kinds: &[&WorkKind], row: u32) {
        let mut work = FxHashMap::<u64, Work>::default();
        for samples in file.work_samples() {
            let Some(kind) = kinds.get(samples.frame as usize) else { continue };
            let key = hash(kind.name, 0);
            let sum = work.entry(key).or_insert_with(|| {
                self.names.entry(key).or_insert_with(|| kind.name.to_owned());
                Work::default()
            });
            sum.own = sum.own.saturating_add(samples.total_ns);
        }
        self.table.add(row, &work);
    }

    pub fn merge(&mut self, other: Self) {
        self.table.merge(other.table);
        self.names.extend(other.names);
    }

    pub fn finish(self, ranks: &[Rank]) -> Vec<profile::WorkKind> {
        let mut kinds = Vec::from_iter(self.table.sums.iter().map(|(key, sums)| (&self.names[key], sums)));
        kinds.sort_unstable_by_key(|&(name, sums)| (sums.most_first(), name));
        let all_ns = kinds.iter().map(|(_, sums)| sums.own_ns()).sum::<u128>().max(1);
        let rows = kinds.into_iter().map(|(name, sums)| profile::WorkKind {
            kind: name.clone(),
            time_s: self.table.spreads(sums, ranks)[0],
            share: sums.own_ns() as f64 / all_ns as f64,
        });
        rows.collect()
    }
}

/// `names` has one for each of the file's frames.
pub fn of_frames(file: &RankFile, names: &[Arc<NamedFrame>]) -> Vec<&'static WorkKind> {
    let mut kinds = Vec::with_capacity(names.len());
    for (frame, named) in file.frames.iter().zip(names) {
        kinds.push(kind_of(named, kinds.get(frame.parent as usize).copied().unwrap_or(&OWN)));
    }
    kinds
}

fn kind_of(frame: &NamedFrame, of_caller: &'static WorkKind) -> &'static WorkKind {
    match (frame.kind, frame.work_kind) {
        // A stream may compress what is printed to it.
        (_, Some(named)) if named.symptom == Some(Symptom::Compression) => named,
        _ if of_caller.covers_callees => of_caller,
        (_, Some(named)) => named,
        (Kind::Python | Kind::Interpreter, None) => &INTERPRETER,
        (Kind::Runtime, None) => of_caller,
        (Kind::CutOff | Kind::Library(_) | Kind::Program, None) => &OWN,
    }
}
