//! Picks the frame of a call path or a sampled stack that the user would edit.
//!
//! It is the innermost frame that is no wrapper, among those whose [`Origin`] is nearest to the user.

mod origin;
#[cfg(test)]
mod tests;
mod wrappers;

use mprof_store::profile::Location;

pub use origin::{Origin, file_name, is_installed, is_interpreter, is_named, is_runtime, is_system_source};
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

    /// The function that the own frame calls, and the innermost ones that are more than wrappers.
    fn way_down(&self, frames: &[Location]) -> String {
        let mut named: Vec<_> =
            frames.iter().rev().filter(|frame| is_named(frame) && !is_runtime(frame)).collect();
        named.dedup_by_key(|frame| short_name(frame));
        let Some((&entry, below)) = named.split_first() else { return String::new() };
        let is_telling = |frame: &&&Location| Origin::of(frame) > Origin::System && !self.holds(frame);
        let telling: Vec<_> = below.iter().filter(is_telling).copied().collect();
        let innermost = &telling[telling.len().saturating_sub(MOST_STEPS - 1)..];
        [entry].iter().chain(innermost).map(|frame| short_name(frame)).collect::<Vec<_>>().join(" > ")
    }
}

fn short_name(frame: &Location) -> String {
    wrappers::without_template_arguments(&frame.function)
}
