//! The bounded tree of sampled stacks, and each thread's share of the samples.

use std::collections::BTreeMap;

use mprof_record::layers::mpi::FUNCTIONS;
use mprof_record::samples::PERIOD_NS;
use mprof_store::rank::{Activity, Frame, Missed, RankFile, Samples};
use mprof_store::terms::{NONE, OTHER, Role};
use rustc_hash::FxHashMap;

use super::code::{Code, Place};
use super::missed::Miss;
use super::stack::Stack;
use crate::convert::warn;

/// Past the first limit a new stack keeps only its innermost frame, and past the second nothing.
const MOST_CALLER_FRAMES: usize = 8_000;
const MOST_FRAMES: usize = 14_000;
const MOST_THREADS: usize = 4096;
/// The root of the stacks whose outer frames are missing.
const TRUNCATED: Place = Place { object: OTHER, ..Place::UNKNOWN };

#[derive(Default)]
pub struct Tree {
    frames: Vec<Frame>,
    numbers: FxHashMap<(u32, u32, u64), u32>,
    periods: BTreeMap<(u32, Activity), u64>,
    /// By the frame that made the call.
    missed_periods: BTreeMap<(u32, Miss), u64>,
    /// By the number of the activity.
    thread_periods: BTreeMap<u32, [u64; 3]>,
    is_full: bool,
}

impl Tree {
    pub fn add(&mut self, thread: u32, stack: &Stack, periods: u64) {
        let root = (stack.is_truncated || stack.frames.is_empty()).then_some(&TRUNCATED);
        let whole = self.descend(root.into_iter().chain(stack.frames.iter().rev()), MOST_CALLER_FRAMES);
        self.is_full |= whole.is_none();
        let frame = whole
            .or_else(|| self.descend([&TRUNCATED].into_iter().chain(stack.frames.first()), MOST_FRAMES))
            .or_else(|| self.descend([&TRUNCATED, &Place::UNKNOWN].into_iter(), usize::MAX));
        *self.periods.entry((frame.unwrap_or(NONE), stack.activity)).or_default() += periods;
        if let Some(miss) = stack.miss {
            *self.missed_periods.entry((frame.unwrap_or(NONE), miss)).or_default() += periods;
        }
        if self.thread_periods.len() < MOST_THREADS || self.thread_periods.contains_key(&thread) {
            self.thread_periods.entry(thread).or_default()[stack.activity as usize] += periods;
        }
    }

    fn descend<'a>(&mut self, mut places: impl Iterator<Item = &'a Place>, limit: usize) -> Option<u32> {
        places.try_fold(NONE, |parent, &Place { object, offset, .. }| {
            let key = (parent, object, offset);
            if !self.numbers.contains_key(&key) && self.frames.len() < limit {
                self.numbers.insert(key, self.frames.len() as u32);
                self.frames.push(Frame { parent, object, offset, script_line: None });
            }
            self.numbers.get(&key).copied()
        })
    }

    pub fn fill(&self, code: &Code, file: &mut RankFile) {
        let mut rows = BTreeMap::new();
        for frame in &self.frames {
            let object = *rows.entry(frame.object).or_insert_with(|| {
                let Some(object) = code.object(frame.object) else { return frame.object };
                let row = file.objects.iter().position(|known| known == object).unwrap_or_else(|| {
                    file.objects.push(object.clone());
                    file.objects.len() - 1
                });
                row as u32
            });
            file.frames.push(Frame { object, ..*frame });
        }
        for (&(frame, activity), &count) in &self.periods {
            file.samples.push(Samples { frame, activity, count, total_ns: count * PERIOD_NS });
        }
        file.missed = self.missed(file);
        for thread in &mut file.threads {
            let periods = self.thread_periods.get(&thread.id).copied().unwrap_or_default();
            [thread.work_ns, thread.mpi_ns, thread.idle_ns] = [Activity::Work, Activity::Mpi, Activity::Idle]
                .map(|kind| periods[kind as usize] * PERIOD_NS);
        }
        if self.is_full {
            warn(file, "the tree of sampled stacks was full: later stacks lack their callers");
        }
    }

    /// Doubtful samples count only if they are more than the counted calls could hold.
    fn missed(&self, file: &RankFile) -> Vec<Missed> {
        const CHANCE_PERIODS: u64 = 10;
        let doubtful: u64 =
            self.missed_periods.iter().filter(|(key, _)| key.1.is_doubtful).map(|row| row.1).sum();
        let finished = file.slots.iter().filter(|slot| {
            slot.role != Role::Unfinished
                && file.functions[slot.function as usize].class.is_within_wall_time()
        });
        let counted = finished.map(|slot| slot.total_ns).fold(0, u64::saturating_add) / PERIOD_NS;
        let is_proven = |miss: Miss| !miss.is_doubtful || doubtful > counted + counted / 4 + CHANCE_PERIODS;
        let row = |(&(frame, miss), periods): (&(u32, Miss), &u64)| {
            let function = FUNCTIONS.get(usize::from(miss.function)).filter(|_| is_proven(miss))?.name.into();
            Some(Missed { frame, function, total_ns: periods * PERIOD_NS })
        };
        self.missed_periods.iter().filter_map(row).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_tree_stays_bounded_and_loses_no_time() {
        let mut tree = Tree::default();
        for offset in 0..50_000 {
            let frames = vec![Place { offset, ..Place::UNKNOWN }; 3];
            tree.add(1, &Stack { frames, ..Stack::default() }, 2);
        }
        let mut file = RankFile::default();
        tree.fill(&Code::new(0), &mut file);
        assert!(file.frames.len() <= MOST_FRAMES + 2);
        assert!((0..).zip(&file.frames).all(|(row, frame)| frame.parent == NONE || frame.parent < row));
        assert_eq!(file.samples.iter().map(|samples| samples.count).sum::<u64>(), 100_000);
        assert_eq!(file.warnings.len(), 1);
    }
}
