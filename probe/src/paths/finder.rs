//! Puts the frames of the present call in one list, Python's among the native ones.

use mprof_record::Record;
use mprof_record::layers::Function;

use super::rows::{self, Location};
use super::scripts::{Line, ScriptCheck, Scripts};
use crate::index::digest;
use crate::kernel;
use crate::python::{Frame, Interpreter};
use crate::stack::{Check, Kind, Native, Origin, Walker};

/// Python's frames, with the marks between them.
const MOST_SCRIPT_STEPS: usize = 192;

pub struct PathFinder {
    record: Record,
    wants_callers: bool,
    walker: Walker,
    scripts: Scripts,
    /// Of the last call that was unwound, innermost first.
    frames: Vec<Location>,
    is_whole: bool,
    script: Option<ScriptCheck>,
}

fn location(frame: &Native) -> Location {
    Location::Native { object: frame.object, offset: frame.offset }
}

impl PathFinder {
    #[inline(never)]
    pub fn new(record: Record, wants_callers: bool) -> Box<Self> {
        let (walker, scripts) = (Walker::new(record), Scripts::default());
        Box::new(Self {
            record,
            wants_callers,
            walker,
            scripts,
            frames: Vec::new(),
            is_whole: false,
            script: None,
        })
    }

    fn script_steps(&self) -> usize {
        if self.wants_callers { MOST_SCRIPT_STEPS } else { 1 }
    }

    /// What tells the present Python frames from others.
    #[inline]
    pub fn script_check(&self) -> ScriptCheck {
        ScriptCheck::of_present(self.script_steps())
    }

    /// Finds the frames of the call that is being made. The other methods then describe it.
    #[inline(always)]
    pub fn unwind(&mut self, origin: Origin, function: u16) {
        self.walker.walk(origin, self.wants_callers);
        self.list_frames(function);
    }

    /// Only a call through a layer's Python module is sure to find its thread's frames at rest. Another may come from
    /// a signal handler, where the walk ends, or from a daemon thread whose frames the main one is freeing.
    #[inline(never)]
    fn are_scripts_at_rest(&self, function: u16) -> bool {
        let has_module = |function: Function| function.layer.description().python_module.is_some();
        Function::numbered(function.into()).is_some_and(has_module)
            || (self.walker.is_whole || self.walker.is_full()) && kernel::thread_id() == kernel::process_id()
    }

    #[inline(never)]
    fn list_frames(&mut self, function: u16) {
        let may_run_python = self.walker.frames.iter().any(|frame| frame.kind.may_run_python())
            && self.are_scripts_at_rest(function);
        self.script = may_run_python.then(|| self.script_check());
        self.frames.clear();
        self.is_whole = self.walker.is_whole;
        if !(may_run_python && self.interleave()) {
            self.frames.clear();
            self.is_whole = self.walker.is_whole;
            self.frames
                .extend(self.walker.frames.iter().filter(|frame| frame.kind != Kind::Ours).map(location));
        }
        if !self.wants_callers {
            self.frames.truncate(1);
        }
    }

    /// Gives whether there were any Python frames.
    fn interleave(&mut self) -> bool {
        let Some(mut steps) = Interpreter::get().and_then(Interpreter::frames) else { return false };
        let is_shown = |frame: &&Native| matches!(frame.kind, Kind::Plain | Kind::InterpreterHost);
        let (most_steps, mut has_any) = (self.script_steps(), false);
        let (natives, frames) = (&self.walker.frames[..], &mut self.frames);
        // Whatever lies within the first frame of the interpreter or a binding comes before all Python.
        let mut next = natives.iter().position(|frame| frame.kind.may_run_python()).unwrap_or(0);
        frames.extend(natives[..next].iter().filter(is_shown).map(location));
        let mut group_start = frames.len();
        for step in steps.by_ref().take(most_steps) {
            match step {
                Frame::Code(position) => match self.scripts.line(self.record, position) {
                    Line::Shown(line) => frames.push(line),
                    // Without the callers there is nothing to show in its place.
                    Line::Hidden(line) => frames.extend((!self.wants_callers).then_some(line)),
                    Line::Unnamed => {
                        frames.push(Location::Unnamed);
                        self.is_whole = false;
                        return true;
                    }
                },
                Frame::Entry { on_stack } => {
                    // The frames since the last entry run in the native frame that holds this address.
                    let end = match on_stack {
                        Some(address) => {
                            natives.partition_point(|frame| frame.stack <= address).saturating_sub(1)
                        }
                        None => next,
                    };
                    let within =
                        natives.get(next..end).unwrap_or_default().iter().filter(is_shown).map(location);
                    frames.splice(group_start..group_start, within);
                    (group_start, next) = (frames.len(), next.max(end));
                    if !self.walker.is_whole && next + 1 == natives.len() && on_stack.is_some() {
                        return true;
                    }
                }
            }
            has_any = true;
        }
        self.is_whole &= steps.is_whole();
        if self.is_whole {
            let outermost = natives.iter().rposition(|frame| frame.kind == Kind::Interpreter);
            // CPython 3.9 does not say where its frames belong, so the native ones between them are left out.
            let rest = if steps.has_addresses() { next } else { outermost.unwrap_or(natives.len()) };
            frames.extend(natives[rest..].iter().filter(is_shown).map(location));
        }
        has_any && frames.iter().any(|frame| matches!(frame, Location::Script { .. }))
    }

    #[inline(never)]
    pub fn digest(&self) -> u64 {
        digest(
            self.frames
                .iter()
                .map(Location::digest)
                .chain([self.is_whole.into(), self.script.is_some().into()]),
        )
    }

    pub fn frame_bytes(&mut self, origin: Origin) -> Option<usize> {
        self.walker.frame_bytes(origin)
    }

    pub fn checks(&self) -> &[Check] {
        &self.walker.checks
    }

    pub fn script(&self) -> Option<ScriptCheck> {
        self.script
    }

    pub fn is_from_script(&self) -> bool {
        self.frames.first().is_some_and(|site| !matches!(site, Location::Native { .. }))
    }

    pub fn row(&self, function: Function) -> u32 {
        rows::of_path(self.record, function, &self.frames, self.is_whole)
    }
}
