//! Remembers the Python frames of recent samples, for a sample whose own frames were read too late.

use rustc_hash::FxHashMap;

use super::frames::ScriptFrames;

/// How far back a stand-in may lie, in samples of its thread.
const MOST_SAMPLES: usize = 32;
const MOST_THREADS: usize = 512;

/// What samples must have in common to stand for each other.
#[derive(PartialEq, Eq)]
pub struct Setting {
    /// A hash of the native frames around the innermost call of the interpreter's loop.
    pub callers: u64,
    /// The library that this call has entered, other than the interpreter and the C library.
    pub callee: Option<u32>,
}

/// Its frames are numbered from the innermost call of the loop.
type Known = (Setting, ScriptFrames);

/// For each thread, the latest sample first.
#[derive(Default)]
pub struct StandIns(FxHashMap<u32, Vec<Option<Known>>>);

impl StandIns {
    /// `None` for a sample that can stand for no other.
    pub fn note(&mut self, thread: u32, known: Option<Known>) {
        if self.0.len() > MOST_THREADS {
            self.0.clear();
        }
        let recent = self.0.entry(thread).or_default();
        recent.truncate(MOST_SAMPLES - 1);
        recent.insert(0, known);
    }

    /// Where three samples in four are read late, the few others are no fair choice, and none stands in.
    pub fn find(&self, thread: u32, setting: &Setting) -> Option<&ScriptFrames> {
        let recent =
            self.0.get(&thread).filter(|recent| 4 * recent.iter().flatten().count() > recent.len())?;
        recent.iter().flatten().find(|(known, _)| known == setting).map(|(_, frames)| frames)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_is_the_threads_latest_in_the_same_setting_and_is_soon_forgotten() {
        let within = |library| Setting { callers: 0, callee: Some(library) };
        let mut stand_ins = StandIns::default();
        for (thread, library, line) in [(1, 16, 7), (1, 16, 8), (1, 32, 9), (2, 16, 10)] {
            stand_ins.note(thread, Some((within(library), vec![(0, line)])));
        }
        assert_eq!(stand_ins.find(1, &within(16)), Some(&vec![(0, 8)]));
        assert_eq!(stand_ins.find(2, &within(32)), None);
        (2..MOST_SAMPLES).for_each(|_| stand_ins.note(1, Some((within(48), vec![]))));
        stand_ins.note(1, None);
        assert_eq!([16, 32].map(|library| stand_ins.find(1, &within(library))), [None, Some(&vec![(0, 9)])]);
        (0..24).for_each(|_| stand_ins.note(1, None));
        stand_ins.note(1, Some((within(48), vec![])));
        assert_eq!(stand_ins.find(1, &within(48)), None);
    }
}
