//! Sums the calls of all layers by path and by resource, and those of MPI time by function, site and size too.

use std::cmp::Reverse;

use mprof_store::profile::SpreadSums;
use mprof_store::rank::{Function, Slot};
use mprof_store::terms::Volume;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::keyed_file::KeyedFile;
use super::plan::Plan;
use crate::waits::Wait;

/// The rows of a batch, ascending, and the place among them of the rank being added.
pub(super) type Turn<'a> = (&'a [u32], usize);

/// A [`mprof_store::profile::RankSite`] with its time and waiting in nanoseconds, which pack smaller.
pub(super) type PackedRow = (u32, Volume, u64, u64);

/// Each as the plan numbers its rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CallTables {
    pub functions: CallTable,
    pub sites: CallTable,
    pub paths: CallTable,
    pub resources: CallTable,
    /// By site and size class.
    pub sizes: FxHashMap<(u32, u8), Calls>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CallTable {
    pub rows: Vec<CallSums>,
    /// The rank being added: its calls in each row that it has, and for each row, its place among those.
    #[serde(skip)]
    pending: Vec<(u32, Calls)>,
    #[serde(skip)]
    places: Vec<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CallSums {
    pub all: Calls,
    pub time: SpreadSums,
    pub wait: SpreadSums,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Calls {
    pub volume: Volume,
    pub time_ns: u64,
    pub wait_ns: u64,
    /// 0 before the first call.
    pub least_ns: u64,
    pub greatest_ns: u64,
}

impl Calls {
    fn of(slot: &Slot, wait_ns: u64) -> Self {
        let &Slot { volume, total_ns, least_ns, greatest_ns, .. } = slot;
        Self {
            volume,
            time_ns: total_ns,
            wait_ns,
            least_ns: if volume.calls == 0 { 0 } else { least_ns },
            greatest_ns,
        }
    }

    fn add(&mut self, other: &Self) {
        if self.volume.calls == 0 || other.volume.calls > 0 && other.least_ns < self.least_ns {
            self.least_ns = other.least_ns;
        }
        self.volume += other.volume;
        self.time_ns = self.time_ns.saturating_add(other.time_ns);
        self.wait_ns = self.wait_ns.saturating_add(other.wait_ns);
        self.greatest_ns = self.greatest_ns.max(other.greatest_ns);
    }
}

impl CallTables {
    pub(super) fn new(plan: &Plan) -> Self {
        Self {
            functions: CallTable::new(plan.functions.rows.len()),
            sites: CallTable::new(plan.sites.rows.len()),
            paths: CallTable::new(plan.tree.paths.len()),
            resources: CallTable::new(plan.resources.rows.len()),
            sizes: FxHashMap::default(),
        }
    }

    /// Adds the next rank of a batch, and returns its calls by site, costliest first.
    pub(super) fn add(
        &mut self,
        plan: &Plan,
        keyed: &KeyedFile,
        waits: &[Wait],
        turn: Turn,
    ) -> Vec<PackedRow> {
        let KeyedFile { file, compute_slots, keys } = keyed;
        let unknown = Function::default();
        let mut add_in_any_layer = |slot: &Slot, calls: &Calls| {
            self.paths.add(plan.tree.number(keys.path(slot.path, slot.site, slot.function)), calls);
            let function = file.functions.get(slot.function as usize).unwrap_or(&unknown);
            let resource = keys.resource_in_layer(slot.resource, function);
            self.resources.add(resource.and_then(|key| plan.resources.number(key)), calls);
        };
        compute_slots.iter().for_each(|slot| add_in_any_layer(slot, &Calls::of(slot, 0)));
        for (slot, wait) in file.slots.iter().zip(waits) {
            let calls = Calls::of(slot, wait.low_ns);
            let Some(site) = plan.sites.number(keys.site(slot.site, slot.function)) else { continue };
            add_in_any_layer(slot, &calls);
            self.functions.add(plan.functions.number(keys.function(slot.function)), &calls);
            self.sites.add(Some(site), &calls);
            self.sizes.entry((site, slot.size_class)).or_default().add(&calls);
        }
        let sites = &self.sites.pending;
        let mut order: Vec<_> =
            (0u32..).zip(sites).map(|(at, (site, calls))| (Reverse(calls.time_ns), *site, at)).collect();
        order.sort_unstable();
        let pack = |(_, site, at): (_, u32, u32)| {
            let (_, calls) = &sites[at as usize];
            (site, calls.volume, calls.time_ns, calls.wait_ns)
        };
        let packed = order.into_iter().map(pack).collect();
        self.tables().into_iter().for_each(|table| table.end_rank(turn));
        packed
    }

    /// Ends a batch.
    pub(super) fn close(&mut self, rows: &[u32]) {
        for sums in self.tables().into_iter().flat_map(|table| &mut table.rows) {
            sums.time.close(rows);
            sums.wait.close(rows);
        }
    }

    pub(super) fn merge(&mut self, mut other: Self) {
        for (table, other) in self.tables().into_iter().zip(other.tables()) {
            merge_rows(&mut table.rows, std::mem::take(&mut other.rows), |sums, other| {
                sums.all.add(&other.all);
                sums.time.merge(&other.time);
                sums.wait.merge(&other.wait);
            });
        }
        other.sizes.into_iter().for_each(|(key, calls)| self.sizes.entry(key).or_default().add(&calls));
    }

    fn tables(&mut self) -> [&mut CallTable; 4] {
        [&mut self.functions, &mut self.sites, &mut self.paths, &mut self.resources]
    }
}

impl CallTable {
    fn new(rows: usize) -> Self {
        Self { rows: vec![CallSums::default(); rows], pending: Vec::new(), places: vec![u32::MAX; rows] }
    }

    #[inline]
    fn add(&mut self, row: Option<u32>, calls: &Calls) {
        let Some(row) = row else { return };
        let place = &mut self.places[row as usize];
        match self.pending.get_mut(*place as usize) {
            Some((_, sum)) => sum.add(calls),
            None => {
                *place = self.pending.len() as u32;
                self.pending.push((row, *calls));
            }
        }
    }

    /// A spread takes one value from each rank.
    fn end_rank(&mut self, (rows, at): Turn) {
        for (row, calls) in self.pending.drain(..) {
            self.places[row as usize] = u32::MAX;
            let sums = &mut self.rows[row as usize];
            sums.all.add(&calls);
            sums.time.add_in_turn(rows, at, calls.time_ns);
            sums.wait.add_in_turn(rows, at, calls.wait_ns);
        }
    }
}

/// Default sums have no rows yet.
pub(super) fn merge_rows<T>(rows: &mut Vec<T>, others: Vec<T>, merge: fn(&mut T, &T)) {
    if rows.is_empty() {
        *rows = others;
    } else {
        rows.iter_mut().zip(&others).for_each(|(row, other)| merge(row, other));
    }
}
