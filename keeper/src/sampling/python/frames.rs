//! Tells which Python frames each native call of the interpreter's loop is running.

use mprof_record::python::Step;
use mprof_store::rank::ScriptLine;
use rustc_hash::FxHashMap;

use super::code_objects::{CodeObjects, Line};
use super::runtime::Runtime;
use crate::sampling::code::Code;
use crate::sampling::live::Live;
use crate::sampling::owner::Owner;
use crate::sampling::unwinder::{NativeFrame, Unwound};

const MOST_STEPS: usize = 2048;
const MOST_THREADS: usize = 4096;

/// Innermost first: the number of a native frame, and that of a line which it runs.
pub type ScriptFrames = Vec<(usize, u32)>;

#[derive(Default)]
pub struct Python {
    /// With the number of its object. The error names a version that we cannot read.
    runtime: Option<(u32, Result<Runtime, String>)>,
    /// Each native thread's state, as last found.
    states: FxHashMap<u32, u64>,
    code_objects: CodeObjects,
}

/// The frames that one call of the loop runs, innermost first.
struct Group {
    /// The code object and the instruction of each.
    frames: Vec<(u64, i32)>,
    on_stack: Option<u64>,
}

impl Python {
    pub fn lines(&self) -> &[ScriptLine] {
        &self.code_objects.lines
    }

    pub fn is_full(&self) -> bool {
        self.code_objects.is_full()
    }

    pub fn unreadable_version(&self) -> Option<&str> {
        self.runtime.as_ref()?.1.as_ref().err().map(String::as_str)
    }

    /// The number of the innermost native frame that runs Python code which we can read.
    pub fn innermost(&mut self, native: &Unwound, code: &Code, live: &mut Live) -> Option<usize> {
        if self.runtime.is_none() && live.is_readable() {
            let found = native.frames.iter().find(|frame| frame.place.owner == Owner::Python);
            self.runtime = found.map(|frame| frame.place.object).and_then(|object| {
                let (image, bias) = code.image(object)?;
                Some((object, Runtime::of(image, bias, live)))
            });
        }
        let Some((object, Ok(runtime))) = &self.runtime else { return None };
        native.frames.iter().position(|frame| is_evaluation(frame, *object, runtime))
    }

    /// `None` if the thread's frames were changing, or are no longer those of the sample.
    pub fn frames(&mut self, thread: u32, native: &Unwound, live: &mut Live) -> Option<ScriptFrames> {
        let Some((object, Ok(runtime))) = &self.runtime else { return None };
        let place = |live: &mut Live, state| placed(runtime, *object, groups(runtime, live, state)?, native);
        let placed = if runtime.minor == 9 {
            let state = runtime.thread_above(live, native.frames.last()?.stack_pointer)?;
            place(live, state)?
        } else if let Some(placed) = self.states.get(&thread).and_then(|&state| place(live, state)) {
            placed
        } else {
            let mut states = runtime.threads(live).into_iter();
            let (state, placed) = states.find_map(|state| Some((state, place(live, state)?)))?;
            if self.states.len() == MOST_THREADS {
                self.states.clear();
            }
            self.states.insert(thread, state);
            placed
        };
        let mut frames = Vec::new();
        for (holder, (code, offset)) in placed {
            if let Line::Numbered(line) = self.code_objects.line(live, runtime.minor, code, offset)? {
                frames.push((holder, line));
            }
        }
        Some(frames)
    }
}

fn is_evaluation(frame: &NativeFrame, object: u32, runtime: &Runtime) -> bool {
    frame.place.object == object && runtime.evaluation.iter().any(|part| part.contains(&frame.place.offset))
}

/// Innermost first.
fn groups(runtime: &Runtime, live: &mut Live, state: u64) -> Option<Vec<Group>> {
    let mut steps = runtime.layout.steps(live, state as usize);
    let (mut groups, mut frames) = (Vec::new(), Vec::new());
    for step in steps.by_ref().take(MOST_STEPS) {
        match step {
            Step::Code { code, offset } => frames.push((code as u64, offset)),
            Step::Entry { on_stack } => {
                groups.push(Group {
                    frames: std::mem::take(&mut frames),
                    on_stack: on_stack.map(|at| at as u64),
                });
            }
        }
    }
    steps.is_whole().then_some(groups)
}

/// Each frame with the number of the native frame that runs it. `None` if none lies on this stack.
fn placed(
    runtime: &Runtime,
    object: u32,
    groups: Vec<Group>,
    native: &Unwound,
) -> Option<Vec<(usize, (u64, i32))>> {
    let frames = &native.frames;
    let holders: Vec<Option<usize>> = if runtime.minor == 9 {
        // Each frame has a call of its own, so they pair off from the outermost.
        let mut loops = (0..frames.len()).rev().filter(|&at| is_evaluation(&frames[at], object, runtime));
        let mut holders: Vec<_> = groups.iter().map(|_| loops.next()).collect();
        holders.reverse();
        Some(holders).filter(|_| native.is_whole)?
    } else {
        let holder = |group: &Group| {
            let above = frames.iter().position(|frame| Some(frame.stack_pointer) > group.on_stack)?;
            above.checked_sub(1).filter(|&at| frames[at].place.object == object)
        };
        groups.iter().map(holder).collect()
    };
    let with_holder = |(group, holder): (Group, Option<usize>)| {
        holder.map(|holder| group.frames.into_iter().map(move |frame| (holder, frame)))
    };
    let placed: Vec<_> = groups.into_iter().zip(holders).filter_map(with_holder).flatten().collect();
    (!placed.is_empty()).then_some(placed)
}
