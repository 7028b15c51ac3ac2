//! Turns a thread's native and Python frames into a call path, and gives that its row.

mod finder;
mod rows;
mod scripts;

pub(crate) use finder::PathFinder;
pub(crate) use rows::{has_callers, of_site, without_callers};
pub(crate) use scripts::ScriptCheck;
