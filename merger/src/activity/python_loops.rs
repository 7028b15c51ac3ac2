//! Finds the lines of Python that spend a good part of their time in the interpreter.
//!
//! Their calls into libraries are then too brief to do much arithmetic, so a cure of the loop ends those too.

use mprof_store::rank::{RankFile, Samples};
use rustc_hash::FxHashMap;

use super::kind_table::{Symptom, WorkKind};
use super::names::Kind;
use super::rank_tree::RankTree;
use crate::own_frame::Origin;

const LEAST_SHARE: f64 = 0.2;
/// The share of a line with fewer is chance, so all such lines of a function are judged as one.
const LEAST_SAMPLES: u64 = 10;

/// The code whose share is taken.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Span {
    /// With its comprehensions. A library's line may work on single numbers for one line of the user's, and on whole
    /// arrays for another.
    Line {
        own: Option<u64>,
        users: Option<u64>,
    },
    RareLines {
        function: u64,
    },
}

/// The innermost frame of Python on a stack.
#[derive(Clone, Copy)]
struct Script {
    function: u64,
    span: Span,
}

#[derive(Default)]
pub struct PythonLoops {
    /// For each of the file's frames.
    scripts: Vec<Option<Script>>,
    /// The time in the interpreter, and all time.
    times_ns: FxHashMap<Span, (f64, f64)>,
}

impl PythonLoops {
    /// `kinds` has an entry for each of the file's frames.
    pub fn find(file: &RankFile, tree: &RankTree, kinds: &[&WorkKind]) -> Self {
        if file.script_lines.is_empty() {
            return Self::default();
        }
        let mut scripts = scripts(file, tree);
        let mut counts = FxHashMap::<Span, u64>::default();
        for (samples, span) in work(file, &scripts) {
            let count = counts.entry(span).or_default();
            *count = count.saturating_add(samples.count);
        }
        for Script { function, span } in scripts.iter_mut().flatten() {
            if counts.get(span).is_none_or(|&count| count < LEAST_SAMPLES) {
                *span = Span::RareLines { function: *function };
            }
        }
        let mut times_ns = FxHashMap::<Span, (f64, f64)>::default();
        for (samples, span) in work(file, &scripts) {
            let (interpreted_ns, all_ns) = times_ns.entry(span).or_default();
            *all_ns += samples.total_ns as f64;
            if kinds[samples.frame as usize].symptom == Some(Symptom::Interpreter) {
                *interpreted_ns += samples.total_ns as f64;
            }
        }
        Self { scripts, times_ns }
    }

    /// Whether a frame of the file lies within such a line.
    pub fn has(&self, frame: usize) -> bool {
        let times_ns = self.script_of(frame).and_then(|script| self.times_ns.get(&script.span));
        times_ns.is_some_and(|&(interpreted_ns, all_ns)| interpreted_ns >= LEAST_SHARE * all_ns)
    }

    /// The innermost function of Python on a frame's stack.
    pub fn function_of(&self, frame: usize) -> Option<u64> {
        Some(self.script_of(frame)?.function)
    }

    fn script_of(&self, frame: usize) -> Option<Script> {
        *self.scripts.get(frame)?
    }
}

fn work<'a>(file: &'a RankFile, scripts: &'a [Option<Script>]) -> impl Iterator<Item = (&'a Samples, Span)> {
    file.work_samples()
        .filter_map(|samples| Some((samples, scripts.get(samples.frame as usize)?.as_ref()?.span)))
}

fn scripts(file: &RankFile, tree: &RankTree) -> Vec<Option<Script>> {
    let mut scripts: Vec<Option<Script>> = Vec::with_capacity(file.frames.len());
    for (at, frame) in (0..).zip(&file.frames) {
        let (above, named) = (scripts.get(frame.parent as usize).copied().flatten(), tree.node_of(at).frame);
        let own = named.innermost().filter(|_| named.kind == Kind::Python).map(|level| {
            let users = match above {
                _ if level.origin == Origin::Source => level.line,
                Some(Script { span: Span::Line { users, .. }, .. }) => users,
                _ => None,
            };
            Script { function: level.function, span: Span::Line { own: level.line, users } }
        });
        // What the user has compiled is the cure of a loop already.
        let is_users = named.levels.iter().any(|level| level.origin >= Origin::Built);
        scripts.push(own.or(above.filter(|_| !is_users)));
    }
    scripts
}
