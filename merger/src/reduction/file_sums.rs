//! Sums the calls on each file.

use mprof_store::profile::{IoFile, SpreadSums};
use mprof_store::terms::Class;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::call_sums::{Turn, merge_rows};
use super::code::OTHER;
use super::file_rows::file_slots;
use super::keyed_file::KeyedFile;
use super::plan::Plan;
use crate::waits::class_of;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FileTable {
    /// As the plan numbers them, and then one for all others.
    pub rows: Vec<FileSums>,
    /// By row, whether they write, and size class: calls, bytes and time.
    pub sizes: FxHashMap<(u32, bool, u8), [u64; 3]>,
    /// The time by row and path.
    pub paths: FxHashMap<(u32, u32), u128>,
    /// A file that its rank had named has got no row.
    pub is_capped: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FileSums {
    name: String,
    /// In the order of [`COUNTED`], and then the others.
    calls: [u64; COUNTED.len() + 1],
    bytes_read: u64,
    bytes_written: u64,
    pub time: SpreadSums,
}

const COUNTED: [Class; 5] =
    [Class::FileOpen, Class::FileRead, Class::FileWrite, Class::FileSync, Class::FileFlush];

impl FileSums {
    /// Without its time and its path.
    pub fn counts(&self) -> IoFile {
        let [opens, reads, writes, syncs, flushes, other_calls] = self.calls;
        let (ranks, &Self { bytes_read, bytes_written, .. }) = (self.time.count(), self);
        IoFile {
            path: if self.name.is_empty() { OTHER.to_owned() } else { self.name.clone() },
            ranks,
            is_shared: ranks > 1 && self.name.starts_with('/') && !self.name.contains('*'),
            opens,
            reads,
            writes,
            syncs,
            flushes,
            other_calls,
            bytes_read,
            bytes_written,
            ..IoFile::default()
        }
    }

    fn merge(&mut self, other: &Self) {
        if self.name.is_empty() {
            self.name.clone_from(&other.name);
        }
        add_each(&mut self.calls, other.calls);
        self.bytes_read = self.bytes_read.saturating_add(other.bytes_read);
        self.bytes_written = self.bytes_written.saturating_add(other.bytes_written);
        self.time.merge(&other.time);
    }
}

impl FileTable {
    pub(super) fn new(plan: &Plan) -> Self {
        Self { rows: vec![FileSums::default(); plan.files.count() + 1], ..Self::default() }
    }

    pub(super) fn add(&mut self, plan: &Plan, keyed: &KeyedFile, (rows, at): Turn) {
        let (named, other_row) = (plan.files.of_rank(keyed), plan.files.count() as u32);
        let mut times = FxHashMap::<u32, u64>::default();
        for slot in file_slots(keyed) {
            let (row, name) = named.get(&slot.resource).map_or((other_row, ""), |(row, name)| (*row, name));
            self.is_capped |= row == other_row && (slot.resource as usize) < keyed.file.resources.len();
            let (sums, class) = (&mut self.rows[row as usize], class_of(&keyed.file, slot.function));
            if sums.name.is_empty() {
                sums.name = name.to_owned();
            }
            let calls =
                &mut sums.calls[COUNTED.iter().position(|&known| known == class).unwrap_or(COUNTED.len())];
            *calls = calls.saturating_add(slot.volume.calls);
            sums.bytes_read = sums.bytes_read.saturating_add(slot.volume.bytes_received);
            sums.bytes_written = sums.bytes_written.saturating_add(slot.volume.bytes_sent);
            let time_ns = times.entry(row).or_default();
            *time_ns = time_ns.saturating_add(slot.total_ns);
            if matches!(class, Class::FileRead | Class::FileWrite) && slot.volume.calls > 0 {
                let size = self.sizes.entry((row, class == Class::FileWrite, slot.size_class)).or_default();
                add_each(size, [slot.volume.calls, slot.volume.bytes(), slot.total_ns]);
            }
            if let Some(path) = plan.tree.number(keyed.keys.path(slot.path, slot.site, slot.function)) {
                *self.paths.entry((row, path)).or_default() += u128::from(slot.total_ns);
            }
        }
        times
            .into_iter()
            .for_each(|(row, time_ns)| self.rows[row as usize].time.add_in_turn(rows, at, time_ns));
    }

    pub(super) fn close(&mut self, rows: &[u32]) {
        self.rows.iter_mut().for_each(|sums| sums.time.close(rows));
    }

    pub(super) fn merge(&mut self, other: Self) {
        merge_rows(&mut self.rows, other.rows, FileSums::merge);
        other.sizes.into_iter().for_each(|(key, more)| add_each(self.sizes.entry(key).or_default(), more));
        other.paths.into_iter().for_each(|(key, time_ns)| *self.paths.entry(key).or_default() += time_ns);
        self.is_capped |= other.is_capped;
    }
}

fn add_each<const N: usize>(sums: &mut [u64; N], more: [u64; N]) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum = sum.saturating_add(more));
}
