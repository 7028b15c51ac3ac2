//! How long a small message takes between the job's nodes, as its own collectives show.
//!
//! A collective over all ranks takes some rank at least the link's latency for each round. It takes little more if
//! no rank has computed since its last call, because then none arrives late.

use mprof_store::rank::RankFile;
use mprof_store::terms::Class;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::keys::Keys;

/// Under 1 KiB, a message costs what an empty one does.
pub const SMALL_CLASS: u8 = 10;
/// No link within a cluster is slower, so such a time is a wait that has spread from elsewhere.
const MOST_LATENCY_NS: u64 = 20_000_000;

/// A single call may be slow for reasons of its own, such as a first connection.
const LEAST_CALLS: u64 = 5;

/// Holds only least and greatest values, so the order of ranks does not matter, nor does a repeated one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Link {
    /// The hashes of two of the hosts' names.
    hosts: Option<(u64, u64)>,
    /// By path: the greatest of the ranks' mean times for a round, and for the compute before the call; and its calls.
    probes: FxHashMap<u64, [u64; 3]>,
}

impl Link {
    pub fn add(&mut self, file: &RankFile, keys: &Keys) {
        let host = xxh3_64(file.process.host.as_bytes());
        self.note_hosts((host, host));
        let Some(rounds) =
            file.world_size.saturating_sub(1).checked_ilog2().map(|depth| u64::from(depth) + 1)
        else {
            return;
        };
        let mut own = FxHashMap::<u64, [u64; 3]>::default();
        for slot in file.slots.iter().filter(|slot| slot.size_class <= SMALL_CLASS && slot.volume.calls > 0) {
            let class = file.functions.get(slot.function as usize).map(|function| function.class);
            let is_of_all = || {
                file.resources
                    .get(slot.resource as usize)
                    .is_some_and(|resource| resource.size == file.world_size)
            };
            if matches!(class, Some(Class::Barrier | Class::AllToAll)) && is_of_all() {
                let [round_ns, _, calls] =
                    own.entry(keys.path(slot.path, slot.site, slot.function)).or_default();
                *round_ns = (slot.total_ns / slot.volume.calls / rounds).max(*round_ns);
                *calls = slot.volume.calls.max(*calls);
            }
        }
        for stretch in &file.stretches {
            if let Some([_, before_ns, _]) = keys.stretch(stretch).and_then(|(_, path)| own.get_mut(&path)) {
                *before_ns = (stretch.total_ns / stretch.count.max(1)).max(*before_ns);
            }
        }
        self.note_probes(own);
    }

    pub fn merge(&mut self, other: Self) {
        other.hosts.into_iter().for_each(|hosts| self.note_hosts(hosts));
        self.note_probes(other.probes);
    }

    fn note_hosts(&mut self, (least, greatest): (u64, u64)) {
        let known = self.hosts.get_or_insert((least, greatest));
        *known = (known.0.min(least), known.1.max(greatest));
    }

    fn note_probes(&mut self, probes: FxHashMap<u64, [u64; 3]>) {
        for (path, times) in probes {
            let known = self.probes.entry(path).or_default();
            *known = [0, 1, 2].map(|at| known[at].max(times[at]));
        }
    }

    /// Between once and twice the latency. `None` on one node, and where no collective shows it.
    pub fn latency_ns(&self) -> Option<u64> {
        self.hosts.filter(|(least, greatest)| least != greatest)?;
        let direct = self.probes.values().filter(|&&[round_ns, before_ns, _]| before_ns <= round_ns / 4);
        (direct.map(|&[.., calls]| calls).fold(0, u64::saturating_add) >= LEAST_CALLS).then_some(())?;
        self.probes
            .values()
            .map(|&[round_ns, ..]| round_ns)
            .min()
            .filter(|&least_ns| least_ns <= MOST_LATENCY_NS)
    }
}
