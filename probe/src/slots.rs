//! One thread's slots of one layer. A full table gives up detail step by step, and never a call.

use mprof_record::layers::Layer;
use mprof_record::{Counter, Loss, NONE, OTHER, Record, Slot, SlotKey};

use crate::gate::Uninterrupted;
use crate::hint::unlikely;
use crate::table::Table;
use crate::{overhead, paths, runtime};

/// For paths that have callers. They come on top of the other two, which hold for sites alone.
const MOST_WITH_CALLERS: usize = 32_768;
/// Past this, new slots give up their resource, so that a churn of those leaves room for sites.
const MOST_WITH_RESOURCE: usize = 32_768;
const MOST_SLOTS: usize = 65_536;

pub struct Slots {
    table: Table<Slot>,
    layer: Layer,
    with_callers: usize,
}

fn empty(key: SlotKey) -> Slot {
    Slot { key, least_ticks: Counter::new(u64::MAX), ..Slot::default() }
}

impl Slots {
    pub(crate) fn new(record: Record, thread: u32, layer: Layer) -> Self {
        Self { table: Table::new(record, thread, layer), layer, with_callers: 0 }
    }

    pub(crate) fn sink(&self) -> &'static Slot {
        self.table.sink
    }

    #[inline(never)]
    pub fn get(&mut self, key: SlotKey) -> &'static Slot {
        self.table.find(key).unwrap_or_else(|| self.add(key))
    }

    #[cold]
    fn add(&mut self, mut key: SlotKey) -> &'static Slot {
        let _kept = (runtime::KeptErrno::keep(), Uninterrupted::begin());
        let (table, layer) = (&mut self.table, self.layer);
        if paths::has_callers(key.path) {
            let has_room = self.with_callers < MOST_WITH_CALLERS;
            if let Some(slot) = has_room.then(|| table.find_or_add(empty(key), usize::MAX)).flatten() {
                self.with_callers += 1;
                return slot;
            }
            runtime::note_in(layer, Loss::Paths);
            key.path = overhead::cold(|| paths::without_callers(key.path)).unwrap_or(OTHER);
        }
        if let Some(slot) = table.find_or_add(empty(key), self.with_callers + MOST_WITH_RESOURCE) {
            return slot;
        }
        if ![NONE, OTHER].contains(&key.resource) {
            runtime::note_in(layer, Loss::Resources);
            key.resource = OTHER;
        }
        if let Some(slot) = table.find_or_add(empty(key), self.with_callers + MOST_SLOTS) {
            return slot;
        }
        runtime::note_in(layer, Loss::Slots);
        table.find_or_add_essential(empty(SlotKey { path: OTHER, region: NONE, ..key })).unwrap_or_else(
            || {
                runtime::note_in(layer, Loss::Threads);
                table.sink
            },
        )
    }
}

/// Adds one call to its slot.
#[inline(always)]
pub fn count(slot: &Slot, ticks: u64, sent: u64, received: u64) {
    slot.calls.add(1);
    slot.ticks.add(ticks);
    if unlikely(ticks < slot.least_ticks.get()) {
        slot.least_ticks.set(ticks);
    }
    if unlikely(ticks > slot.greatest_ticks.get()) {
        slot.greatest_ticks.set(ticks);
    }
    if sent != 0 {
        slot.bytes_sent.add(sent);
    }
    if received != 0 {
        slot.bytes_received.add(received);
    }
}

/// Cheaper than finding the classes: a shared highest bit survives `&`, and not `^`.
#[inline(always)]
pub(crate) fn have_one_size_class(a: u64, b: u64) -> bool {
    a ^ b <= a & b
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_share_a_class_when_their_highest_bits_agree() {
        let near_powers = (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1, 3 << bit]);
        let sizes: Vec<u64> = (0..70).chain(near_powers).chain([u64::MAX]).collect();
        for (&a, &b) in sizes.iter().flat_map(|a| sizes.iter().map(move |b| (a, b))) {
            assert_eq!(have_one_size_class(a, b), a.checked_ilog2() == b.checked_ilog2(), "{a} and {b}");
        }
    }
}
