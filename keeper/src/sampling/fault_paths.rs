//! The stacks on which the rank touches fresh memory. In its file they are paths, each page fault a call.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mprof_store::rank::{Caller, Function, Path, RankFile, ScriptLine, Site, Slot};
use mprof_store::terms::{Class, NONE, OTHER, Role, Volume};

use super::code::Code;
use super::owner::Owner;
use super::stack::Stack;

const MOST_STACKS: usize = 256;
const MOST_FRAMES: usize = 64;
const MOST_PATHS: usize = 16;
/// Fewer cost a rank no more than a few milliseconds.
const LEAST_FAULTS: u64 = 4096;

/// An object, an offset and perhaps a line of Python, innermost first; and whether outer frames are missing.
pub type Frames = (Vec<(u32, u64, Option<u32>)>, bool);

#[derive(Default)]
pub struct FaultPaths {
    stacks: BTreeMap<Frames, u64>,
    total: u64,
    /// Those of the last sample, until its source takes them.
    pub latest: Option<Frames>,
}

impl FaultPaths {
    pub fn add(&mut self, stack: &Stack, faults: u64) {
        let has_script = stack.frames.iter().any(|place| place.script_line.is_some());
        let shown = stack.frames.iter().filter(|place| !(has_script && place.owner == Owner::Python));
        let frames = Vec::from_iter(
            shown.take(MOST_FRAMES).map(|place| (place.object, place.offset, place.script_line)),
        );
        let is_cut_short = stack.is_truncated || frames.len() == MOST_FRAMES;
        self.latest = Some((frames.clone(), is_cut_short));
        self.add_to((frames, is_cut_short), faults);
    }

    pub fn add_to(&mut self, frames: Frames, faults: u64) {
        *self.stacks.entry(frames).or_default() += faults;
        self.total += faults;
        if self.stacks.len() > MOST_STACKS {
            self.stacks =
                self.heaviest(MOST_STACKS / 2).map(|(frames, faults)| (frames.clone(), faults)).collect();
        }
    }

    /// They go to the row of all other paths.
    pub fn add_unsampled(&mut self, faults: u64) {
        self.total += faults;
    }

    fn heaviest(&self, count: usize) -> impl Iterator<Item = (&Frames, u64)> {
        let mut stacks = Vec::from_iter(self.stacks.iter().map(|(frames, &faults)| (frames, faults)));
        stacks.sort_by_key(|&(_, faults)| Reverse(faults));
        stacks.into_iter().take(count)
    }

    pub fn fill(&self, code: &Code, script_lines: &[ScriptLine], file: &mut RankFile) {
        if self.total < LEAST_FAULTS {
            return;
        }
        let function = file.functions.len() as u32;
        let (name, layer) = ("page fault".into(), "memory".into());
        file.functions.push(Function { name, class: Class::PageFault, layer, is_compute: true });
        let blank = Slot {
            function,
            site: OTHER,
            resource: NONE,
            region: NONE,
            role: Role::Untimed,
            ..Slot::default()
        };
        let (first_caller, mut rest) = (file.callers.len(), self.total);
        for ((frames, is_cut_short), faults) in
            self.heaviest(MOST_PATHS).filter(|stack| stack.1 > self.total / 200)
        {
            let caller = |parent, &(object, offset, line): &(u32, u64, Option<u32>), objects: &mut _| {
                let ScriptLine { function: script_function, file: script_file, line: script_line, .. } =
                    line.and_then(|line| script_lines.get(line as usize)).cloned().unwrap_or_default();
                // Paths hold the address after each instruction.
                let offset = offset + u64::from(object != NONE);
                Caller {
                    parent,
                    object: code.row_in(object, objects),
                    offset,
                    script_function,
                    script_file,
                    script_line,
                }
            };
            let Some((innermost, outer)) = frames.split_first() else { continue };
            let callers =
                outer.iter().rev().fold(if *is_cut_short { OTHER } else { NONE }, |parent, frame| {
                    let row = caller(parent, frame, &mut file.objects);
                    let known = file.callers[first_caller..].iter().position(|known| *known == row);
                    let position = known.unwrap_or_else(|| {
                        file.callers.push(row);
                        file.callers.len() - 1 - first_caller
                    });
                    (first_caller + position) as u32
                });
            let Caller { object, offset, script_function, script_file, script_line, .. } =
                caller(NONE, innermost, &mut file.objects);
            let (site, path) = (file.sites.len() as u32, Some(file.paths.len() as u32));
            file.sites.push(Site { function, object, offset, script_function, script_file, script_line });
            file.paths.push(Path { site, callers });
            file.slots.push(Slot { site, path, volume: Volume::new(faults, 0, 0), ..blank });
            rest -= faults;
        }
        file.slots.extend((rest > 0).then_some(Slot { volume: Volume::new(rest, 0, 0), ..blank }));
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::super::burst::Burst;
    use super::*;

    /// Shares out 6,001 faults among samples, each with its microsecond and its offset. Gives the faults of
    /// each offset, and all that count.
    fn shared_out(samples: &[(u64, Option<u64>)]) -> (Vec<(u64, u64)>, u64) {
        let (start, mut burst, mut paths) = (Instant::now(), Burst::default(), FaultPaths::default());
        for &(us, offset) in samples {
            burst.note(start + Duration::from_micros(us), offset.map(|at| (vec![(0, at, None)], false)));
        }
        burst.share_out(6_001, &mut paths);
        (paths.stacks.iter().map(|((frames, _), &faults)| (frames[0].1, faults)).collect(), paths.total)
    }

    #[test]
    fn no_one_sample_decides_a_burst_and_earlier_code_gets_none_of_it() {
        let samples = [(0, Some(7)), (50_000, Some(8)), (50_150, Some(8)), (50_300, Some(9))];
        assert_eq!(shared_out(&samples), (vec![(8, 4_000), (9, 2_001)], 6_001));
    }

    #[test]
    fn code_that_follows_a_prelude_takes_all_but_code_that_takes_turns_does_not() {
        for prelude in [Some(8), None] {
            let samples = [(0, prelude), (150, prelude), (300, Some(9)), (450, Some(9))];
            assert_eq!(shared_out(&samples), (vec![(9, 6_001)], 6_001));
        }
        let in_turns = [(0, Some(9)), (150, Some(8)), (300, Some(9)), (450, Some(9))];
        assert_eq!(shared_out(&in_turns), (vec![(8, 1_500), (9, 4_501)], 6_001));
    }

    #[test]
    fn a_sample_in_mpi_takes_only_its_own_part_away() {
        assert_eq!(shared_out(&[(0, Some(8)), (150, Some(8)), (300, None)]), (vec![(8, 4_000)], 4_000));
    }

    #[test]
    fn faults_without_any_sample_still_count() {
        assert_eq!(shared_out(&[]), (vec![], 6_001));
    }
}
