//! The addresses that a merge has named, gathered from all who took part, for the profile to keep.

use std::collections::{BTreeMap, BTreeSet};

use mprof_store::profile::Symbol;
use serde::{Deserialize, Serialize};

use crate::symbols::Symbols;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct NamedAddresses {
    /// By build and address.
    pub symbols: BTreeMap<(String, u64), Vec<Symbol>>,
    pub warnings: BTreeSet<String>,
}

impl NamedAddresses {
    pub fn of(symbols: &Symbols) -> Self {
        let table = symbols.table();
        let addresses =
            table.chunk_by(|one, other| (&one.build, one.address) == (&other.build, other.address));
        let keyed = addresses.map(|frames| ((frames[0].build.clone(), frames[0].address), frames.to_vec()));
        Self { symbols: keyed.collect(), warnings: symbols.warnings() }
    }

    pub fn merge(&mut self, other: Self) {
        self.symbols.extend(other.symbols);
        self.warnings.extend(other.warnings);
    }
}
