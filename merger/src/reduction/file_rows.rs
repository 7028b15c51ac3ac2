//! Settles which files get a row, and which share one because each rank has its own, as with `out.0017`.
//!
//! A rank proposes patterns for the names that hold its number. A pattern holds if several ranks propose it, so the
//! `5` of `data.h5` means nothing on rank 5.

use std::cmp::Reverse;
use std::ops::Range;

use mprof_store::rank::{RankFile, Slot};
use mprof_store::terms::Part;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::keyed_file::KeyedFile;
use crate::waits::class_of;

pub const MOST_FILES: usize = if cfg!(test) { 100 } else { 10_000 };
/// Ranks propose their costliest files: so many in all, but each at least a few.
const MOST_PROPOSALS: usize = 1 << 17;
const LEAST_PROPOSALS_PER_RANK: usize = 8;
/// Of the numbers in a name, only the last few are looked at.
const MOST_NUMBERS: usize = 8;

/// A file's name, or a pattern for it.
pub(super) struct Spelling {
    pub text: String,
    key: u64,
}

/// The first pass. Like the rest of the catalogue, it keeps only extremes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Proposals {
    /// By the keys of a file's spellings: its greatest time and bytes on any rank.
    files: FxHashMap<Vec<u64>, (u64, u64)>,
    /// By pattern: the lowest and the highest rank that have proposed it.
    proposers: FxHashMap<u64, (u32, u32)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FileRows {
    /// By pattern that holds: how far apart its proposers are.
    reaches: FxHashMap<u64, u32>,
    rows: FxHashMap<u64, u32>,
}

pub(super) fn file_slots(keyed: &KeyedFile) -> impl Iterator<Item = &Slot> {
    keyed.compute_slots.iter().filter(|slot| class_of(&keyed.file, slot.function).part() == Some(Part::Io))
}

impl Proposals {
    pub fn add(&mut self, keyed: &KeyedFile) {
        let file = &keyed.file;
        let mut costs = FxHashMap::<u32, (u64, u64)>::default();
        for slot in file_slots(keyed).filter(|slot| (slot.resource as usize) < file.resources.len()) {
            let (time_ns, bytes) = costs.entry(slot.resource).or_default();
            (*time_ns, *bytes) =
                (time_ns.saturating_add(slot.total_ns), bytes.saturating_add(slot.volume.bytes()));
        }
        let mut used = Vec::from_iter(spellings(keyed));
        used.sort_by_key(|(resource, _)| Reverse(costs[resource]));
        used.truncate((MOST_PROPOSALS / file.world_size as usize).max(LEAST_PROPOSALS_PER_RANK));
        for (resource, spellings) in used {
            spellings[1..]
                .iter()
                .for_each(|pattern| self.note_proposers(pattern.key, (file.rank, file.rank)));
            self.note_file(spellings.iter().map(|spelling| spelling.key).collect(), costs[&resource]);
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.files.into_iter().for_each(|(keys, cost)| self.note_file(keys, cost));
        other.proposers.into_iter().for_each(|(key, ranks)| self.note_proposers(key, ranks));
    }

    fn note_file(&mut self, keys: Vec<u64>, cost: (u64, u64)) {
        self.files.entry(keys).and_modify(|known| *known = cost.max(*known)).or_insert(cost);
    }

    fn note_proposers(&mut self, key: u64, (lowest, highest): (u32, u32)) {
        let known = self.proposers.entry(key).or_insert((lowest, highest));
        *known = (known.0.min(lowest), known.1.max(highest));
    }
}

impl FileRows {
    pub(super) fn new(Proposals { files, proposers }: Proposals) -> Self {
        let reaches = proposers.into_iter().map(|(key, (lowest, highest))| (key, highest - lowest));
        let mut chosen =
            Self { reaches: reaches.filter(|&(_, reach)| reach > 0).collect(), ..Self::default() };
        let mut files =
            Vec::from_iter(files.iter().map(|(keys, &cost)| (Reverse(cost), keys[chosen.best(keys.iter())])));
        files.sort_unstable();
        for (_, key) in files {
            let row = chosen.rows.len();
            if row < MOST_FILES {
                chosen.rows.entry(key).or_insert(row as u32);
            }
        }
        chosen
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }

    /// For each of the rank's resources that has a row: that row and its name.
    pub(super) fn of_rank(&self, keyed: &KeyedFile) -> FxHashMap<u32, (u32, String)> {
        let with_row = |(resource, mut spellings): (u32, Vec<Spelling>)| {
            let Spelling { text, key } =
                spellings.swap_remove(self.best(spellings.iter().map(|each| &each.key)));
            Some((resource, (*self.rows.get(&key)?, text)))
        };
        spellings(keyed).filter_map(with_row).collect()
    }

    /// The position of the pattern that reaches furthest, the first if several tie; else that of the name.
    fn best<'a>(&self, keys: impl Iterator<Item = &'a u64>) -> usize {
        keys.enumerate().min_by_key(|(_, key)| Reverse(self.reaches.get(key))).map_or(0, |(at, _)| at)
    }
}

/// For each file that the rank has used: its resource, with its name and then its patterns.
fn spellings(keyed: &KeyedFile) -> impl Iterator<Item = (u32, Vec<Spelling>)> {
    let file = &keyed.file;
    let mut used = Vec::from_iter(file_slots(keyed).map(|slot| slot.resource));
    used.sort_unstable();
    used.dedup();
    let name_of = |resource: u32| Some((resource, file.resources.get(resource as usize)?.name.as_str()));
    let names =
        Vec::from_iter(used.into_iter().filter_map(name_of).map(|(row, name)| (row, name, numbers_in(name))));
    let mut siblings = FxHashMap::<u64, u32>::default();
    for (_, name, numbers) in &names {
        numbers.iter().for_each(|number| *siblings.entry(key_without(name, number)).or_default() += 1);
    }
    names.into_iter().map(move |(resource, name, numbers)| (resource, spell(file, name, &numbers, &siblings)))
}

fn spell(
    file: &RankFile,
    name: &str,
    numbers: &[Range<usize>],
    siblings: &FxHashMap<u64, u32>,
) -> Vec<Spelling> {
    let spelling = |text: String, seed| Spelling { key: xxh3_64_with_seed(text.as_bytes(), seed), text };
    let mut spellings = vec![spelling(name.to_owned(), 0)];
    // Fortran programs often count their ranks from 1.
    for (seed, own) in (1..).zip([file.rank, file.rank + 1, file.process.pid]) {
        let is_own = |number: &&Range<usize>| name[(*number).clone()].parse() == Ok(own);
        let own_numbers = Vec::from_iter(numbers.iter().filter(is_own));
        // Where the rank has other files that differ only there, the number counts steps.
        let single = own_numbers.iter().filter(|number| siblings[&key_without(name, number)] == 1);
        let sets =
            single.map(std::slice::from_ref).chain((own_numbers.len() > 1).then_some(&own_numbers[..]));
        for set in sets {
            let mut text = name.to_owned();
            set.iter().for_each(|&number| text.replace_range(number.clone(), "*"));
            spellings.push(spelling(text, seed));
        }
    }
    spellings
}

/// Its runs of digits, from the last backwards.
fn numbers_in(name: &str) -> Vec<Range<usize>> {
    let mut end = name.len();
    let runs = name.as_bytes().chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit()).rev();
    let number = |run: &[u8]| {
        end -= run.len();
        run[0].is_ascii_digit().then_some(end..end + run.len())
    };
    runs.filter_map(number).take(MOST_NUMBERS).collect()
}

fn key_without(name: &str, number: &Range<usize>) -> u64 {
    let name = name.as_bytes();
    xxh3_64_with_seed(&name[number.end..], xxh3_64_with_seed(&name[..number.start], 0))
}
