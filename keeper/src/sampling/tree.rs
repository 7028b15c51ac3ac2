//! The bounded tree of sampled stacks, and each thread's share of the samples.

use std::collections::BTreeMap;

use mprof_record::layers::mpi::FUNCTIONS;
use mprof_record::samples::PERIOD_NS;
use mprof_store::rank::{Activity, Frame, Missed, RankFile, Samples, ScriptLine};
use mprof_store::terms::{NONE, OTHER, Role};
use rustc_hash::FxHashMap;

use super::code::Code;
use super::missed::Miss;
use super::place::Place;
use super::stack::Stack;
use super::thinning::{self, Periods};
use crate::convert::warn;

/// A fuller tree is thinned to three quarters of this.
const MOST_FRAMES: usize = 14_000;
const MOST_MISSED_ROWS: usize = 64;
const MOST_THREADS: usize = 4096;
/// The root of the stacks whose outer frames are missing.
const TRUNCATED: Place = Place { object: OTHER, ..Place::UNKNOWN };

#[derive(Default)]
pub struct Tree {
    frames: Vec<Frame>,
    numbers: FxHashMap<Key, u32>,
    periods: Periods,
    /// By the frame that made the call.
    missed_periods: BTreeMap<(u32, Miss), u64>,
    /// By the number of the activity.
    thread_periods: BTreeMap<u32, [u64; Activity::COUNT]>,
    /// Stacks with fewer periods than this have been thinned.
    least_periods: u64,
}

type Key = (u32, u32, u64, Option<u32>);

fn key(frame: &Frame) -> Key {
    (frame.parent, frame.object, frame.offset, frame.script_line)
}

impl Tree {
    pub fn add(&mut self, thread: u32, stack: &Stack, periods: u64) {
        let root = (stack.is_truncated || stack.frames.is_empty()).then_some(&TRUNCATED);
        let frame = root.into_iter().chain(stack.frames.iter().rev()).fold(NONE, |parent, place| {
            let &Place { object, offset, script_line, .. } = place;
            self.number(Frame { parent, object, offset, script_line })
        });
        *self.periods.entry((frame, stack.activity)).or_default() += periods;
        if let Some(miss) = stack.miss {
            *self.missed_periods.entry((frame, miss)).or_default() += periods;
        }
        if self.frames.len() > MOST_FRAMES {
            self.thin();
        }
        if self.thread_periods.len() < MOST_THREADS || self.thread_periods.contains_key(&thread) {
            self.thread_periods.entry(thread).or_default()[stack.activity as usize] += periods;
        }
    }

    fn number(&mut self, frame: Frame) -> u32 {
        *self.numbers.entry(key(&frame)).or_insert_with(|| {
            self.frames.push(frame);
            self.frames.len() as u32 - 1
        })
    }

    fn thin(&mut self) {
        self.least_periods = self.least_periods.max(2);
        loop {
            thinning::gather(&self.frames, &mut self.periods, self.least_periods);
            self.gather_missed();
            self.drop_unused_frames();
            if self.frames.len() <= MOST_FRAMES / 4 * 3 {
                return;
            }
            self.least_periods = self.least_periods.saturating_mul(2);
        }
    }

    /// A missed call needs only the frame that made it.
    fn gather_missed(&mut self) {
        let root = Frame { parent: NONE, object: OTHER, offset: 0, script_line: None };
        for (row, ((frame, miss), periods)) in
            std::mem::take(&mut self.missed_periods).into_iter().enumerate()
        {
            let parent = self.number(root.clone());
            let caller = Frame { parent, ..self.frames[frame as usize] };
            let frame = if row < MOST_MISSED_ROWS { self.number(caller) } else { parent };
            *self.missed_periods.entry((frame, miss)).or_default() += periods;
        }
    }

    fn drop_unused_frames(&mut self) {
        let old = std::mem::take(&mut self.frames);
        let mut is_used = vec![false; old.len()];
        let innermost =
            self.periods.keys().map(|key| key.0).chain(self.missed_periods.keys().map(|key| key.0));
        for mut frame in innermost {
            while is_used.get(frame as usize) == Some(&false) {
                is_used[frame as usize] = true;
                frame = old[frame as usize].parent;
            }
        }
        self.numbers.clear();
        let mut numbers: Vec<u32> = Vec::with_capacity(old.len());
        for (frame, is_used) in old.into_iter().zip(is_used) {
            let parent = numbers.get(frame.parent as usize).copied().unwrap_or(NONE);
            numbers.push(if is_used { self.number(Frame { parent, ..frame }) } else { NONE });
        }
        let new = |frame: u32| numbers[frame as usize];
        self.periods =
            self.periods.iter().map(|(&(frame, kind), &count)| ((new(frame), kind), count)).collect();
        self.missed_periods =
            self.missed_periods.iter().map(|(&(frame, miss), &count)| ((new(frame), miss), count)).collect();
    }

    pub fn fill(&self, code: &Code, script_lines: &[ScriptLine], file: &mut RankFile) {
        file.script_lines = script_lines.to_vec();
        let mut rows = BTreeMap::new();
        for frame in &self.frames {
            let object =
                *rows.entry(frame.object).or_insert_with(|| code.row_in(frame.object, &mut file.objects));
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
        // A function's time may be off by a few of these.
        if self.least_periods > 1.max(self.periods.values().sum::<u64>() / 200) {
            warn(
                file,
                "the samples have too many different stacks to keep: times of a few percent or less are rough",
            );
        }
    }

    /// Doubtful samples count only if they are more than the counted calls could hold.
    fn missed(&self, file: &RankFile) -> Vec<Missed> {
        const CHANCE_PERIODS: u64 = 10;
        let doubtful: u64 =
            self.missed_periods.iter().filter(|(key, _)| key.1.is_doubtful).map(|row| row.1).sum();
        let finished = file.slots.iter().filter(|slot| {
            slot.role != Role::Unfinished && file.functions[slot.function as usize].is_mpi_time()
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

    use proptest::prelude::*;

    fn stack(offsets: impl IntoIterator<Item = u64>) -> Stack {
        let frames = offsets.into_iter().map(|offset| Place { offset, ..Place::UNKNOWN }).collect();
        Stack { frames, ..Stack::default() }
    }

    fn filled(tree: &Tree) -> RankFile {
        let mut file = RankFile::default();
        tree.fill(&Code::new(0), &[], &mut file);
        assert!(file.frames.len() <= MOST_FRAMES);
        assert!((0..).zip(&file.frames).all(|(row, frame)| frame.parent == NONE || frame.parent < row));
        file
    }

    #[test]
    fn a_full_tree_stays_bounded_and_loses_no_time() {
        let mut tree = Tree::default();
        for offset in 0..2000 {
            tree.add(1, &stack([offset; 500]), 2);
        }
        let file = filled(&tree);
        assert_eq!(file.samples.iter().map(|samples| samples.count).sum::<u64>(), 4000);
        assert_eq!(file.warnings.len(), 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn thinning_keeps_stacks_whole_and_each_caller_its_share(seed: u64) {
            let (mut tree, mut expected, mut random) = (Tree::default(), [0_u64; 4], seed | 1);
            for _ in 0..60_000 {
                random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                let caller = (random >> 60).trailing_zeros().min(3);
                expected[caller as usize] += 1;
                tree.add(1, &stack([random >> 32 & 0xffff, random >> 48 & 0xff, caller.into(), 9]), 1);
            }
            let (file, mut found) = (filled(&tree), [0; 4]);
            for samples in &file.samples {
                let outwards = |frame: &&Frame| file.frames.get(frame.parent as usize);
                let frames = Vec::from_iter(std::iter::successors(file.frames.get(samples.frame as usize), outwards));
                prop_assert_eq!((frames.len(), frames[3].offset), (4, 9));
                found[frames[2].offset as usize] += samples.count;
            }
            prop_assert!(found.iter().zip(expected).all(|(found, expected)| found.abs_diff(expected) < expected / 50));
            prop_assert!(file.warnings.is_empty());
        }
    }
}
