//! The MPI calls that samples met but the shim did not count, and who made them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mprof_store::profile::Rank;
use mprof_store::rank::RankFile;
use mprof_store::units::{counted, duration, seconds};
use serde::{Deserialize, Serialize};

use super::names::{NamedFrame, Names};
use super::rows::rank_of;
use crate::wording;

const MOST_NAMED_CALLERS: usize = 3;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Missed {
    /// By the key of the calling function: its time over all ranks, and the MPI functions that it called.
    callers: BTreeMap<u64, (u128, BTreeSet<String>)>,
    /// By row: the missed time and the wall time.
    ranks: BTreeMap<u32, (u64, u64)>,
}

pub struct MissedCalls {
    /// Those that have any, in order of rows.
    pub ranks: Vec<MissedTime>,
    /// Who called what, as a clause.
    pub culprits: String,
}

pub struct MissedTime {
    pub rank: u32,
    pub missed_ns: u64,
    pub wall_ns: u64,
}

impl Missed {
    pub fn add(&mut self, file: &RankFile, names: &[Arc<NamedFrame>], row: u32) {
        for missed in &file.missed {
            let caller = names.get(missed.frame as usize).and_then(|named| named.compiled());
            let key = caller.map_or(0, |level| level.function);
            self.add_caller(key, missed.total_ns.into(), [missed.function.clone()]);
            let (missed_ns, _) = self.ranks.entry(row).or_insert((0, file.process.wall_ns));
            *missed_ns = missed_ns.saturating_add(missed.total_ns);
        }
    }

    fn add_caller(&mut self, key: u64, total_ns: u128, functions: impl IntoIterator<Item = String>) {
        let caller = self.callers.entry(key).or_default();
        caller.0 += total_ns;
        caller.1.extend(functions);
    }

    pub fn merge(&mut self, other: Self) {
        for (key, (total_ns, functions)) in other.callers {
            self.add_caller(key, total_ns, functions);
        }
        self.ranks.extend(other.ranks);
    }

    pub fn warning(&self, names: &Names, ranks: &[Rank]) -> Option<String> {
        let most_ns = self.ranks.values().map(|&(missed_ns, _)| missed_ns).max()?;
        Some(format!(
            "MPI calls were missed on {}, so their counts and at least {} of their time are lacking: {}",
            wording::ranks(self.ranks.keys().copied().map(rank_of(ranks))),
            duration(seconds(most_ns)),
            self.culprits(names)
        ))
    }

    pub fn finish(self, names: &Names, ranks: &[Rank]) -> MissedCalls {
        let of_rank =
            |(&row, &(missed_ns, wall_ns))| MissedTime { rank: rank_of(ranks)(row), missed_ns, wall_ns };
        MissedCalls { ranks: self.ranks.iter().map(of_rank).collect(), culprits: self.culprits(names) }
    }

    /// "solve in libplugin.so called MPI_Allreduce; ...", the costliest first.
    fn culprits(&self, names: &Names) -> String {
        let mut callers: Vec<_> = self.callers.iter().collect();
        callers.sort_by_key(|(_, (total_ns, _))| Reverse(*total_ns));
        let clause = |&(&key, (_, functions)): &(&u64, &(u128, BTreeSet<String>))| {
            let (place, functions) = (names.location(key), wording::list(functions.iter().cloned()));
            let object = place.object.rsplit('/').next().unwrap_or_default();
            match place.function.as_str() {
                "" => format!("unknown code called {functions}"),
                name if name.starts_with('[') => format!("{} called {functions}", wording::code(&place)),
                name => format!("{name} in {object} called {functions}"),
            }
        };
        let mut clauses: Vec<String> = callers.iter().take(MOST_NAMED_CALLERS).map(clause).collect();
        if let Some(more @ 1..) = callers.len().checked_sub(MOST_NAMED_CALLERS) {
            clauses.push(format!("so did {}", counted(more as u64, "more function")));
        }
        clauses.join("; ")
    }
}
