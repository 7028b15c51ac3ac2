//! Picks the frame of a call path or a sampled stack that the user would edit.
//!
//! It is the innermost frame that is no wrapper, among those whose [`Origin`] is nearest to the user.

mod origin;
#[cfg(test)]
mod tests;
mod wrappers;

use mprof_store::profile::Location;

pub use origin::{
    Origin, file_name, is_installed, is_interpreter, is_library, is_named, is_runtime, is_runtime_object,
};
pub use wrappers::Wrappers;

const MOST_STEPS: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnFrame {
    pub index: usize,
    /// The way down from it in a few words, such as `KSPSolve > VecDot`; empty if there is none to name.
    pub via: String,
}

impl Wrappers {
    /// `frames` are innermost first.
    pub fn own_frame(&self, frames: &[Location]) -> OwnFrame {
        let index = self.own_index(frames);
        OwnFrame { index, via: self.way_down(&frames[..index]) }
    }

    pub fn own_index(&self, frames: &[Location]) -> usize {
        let origins: Vec<Origin> = frames.iter().map(Origin::of).collect();
        let nearest = origins.iter().copied().max().filter(|&origin| origin > Origin::System);
        let candidates = || (0..frames.len()).filter(|&index| Some(origins[index]) == nearest);
        candidates().find(|&index| !self.holds(&frames[index])).or_else(|| candidates().next()).unwrap_or(0)
    }

    /// The own frame, unless naming it would tell nothing. A stripped program's function has no name to show, but its
    /// caller in the same file may, or else its wrapper.
    pub fn telling_index(&self, frames: &[Location]) -> Option<usize> {
        let own = self.own_index(frames);
        let object = &frames.get(own)?.object;
        // A runtime lies between a parallel region or a callback and the function that has it.
        let is_in_file = |frame: &Location| frame.object == *object || is_runtime(frame);
        let (wrapping, working): (Vec<_>, Vec<_>) = (own + 1..frames.len())
            .take_while(|&index| is_in_file(&frames[index]) && frames[index - 1].function != "main")
            .partition(|&index| self.holds(&frames[index]));
        let mut best_first = [own].into_iter().chain(working).chain(wrapping).chain((0..own).rev());
        best_first.find(|&index| is_telling(&frames[index]))
    }

    /// The function that the own frame calls, and the innermost ones that are more than wrappers.
    pub fn way_down(&self, frames: &[Location]) -> String {
        let mut named: Vec<_> = frames.iter().rev().filter(|frame| is_worth_naming(frame)).collect();
        named.dedup_by(|callee, caller| is_part_of(&short_name(callee), &short_name(caller)));
        let Some((&entry, below)) = named.split_first() else { return String::new() };
        let is_step = |frame: &&&Location| Origin::of(frame) > Origin::System && !self.holds(frame);
        let steps: Vec<_> = below.iter().filter(is_step).copied().collect();
        let innermost = &steps[steps.len().saturating_sub(MOST_STEPS - 1)..];
        [entry].iter().chain(innermost).map(|frame| short_name(frame)).collect::<Vec<_>>().join(" > ")
    }
}

/// In a packaged program, that `main` has called something says nothing.
fn is_telling(caller: &Location) -> bool {
    match Origin::of(caller) {
        Origin::System => false,
        Origin::Installed => is_named(caller) && !["main", "_start"].contains(&caller.function.as_str()),
        Origin::Built | Origin::Source => caller.function != "_start",
    }
}

/// Compiled functions whose names begin with two underscores are glue that a tool has made.
fn is_worth_naming(frame: &Location) -> bool {
    let is_glue = !frame.object.is_empty() && frame.function.starts_with("__");
    is_named(frame) && !is_glue && !is_runtime(frame)
}

/// `VecDot_MPI` adds nothing to its caller `VecDot`.
fn is_part_of(callee: &str, caller: &str) -> bool {
    callee.strip_prefix(caller).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
}

fn short_name(frame: &Location) -> String {
    wrappers::without_template_arguments(&frame.function)
}
