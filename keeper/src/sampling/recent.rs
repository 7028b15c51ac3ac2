//! What the samples have shown since the keeper last took stock.

use std::collections::BTreeMap;

use mprof_store::rank::Activity;

use super::code::Code;
use super::owner::Owner;
use super::stack::Stack;

/// One thread's samples.
#[derive(Clone, Copy, Debug, Default)]
pub struct Periods {
    pub all: u64,
    pub outside_calls: u64,
    /// The sum of the squares of those samples' periods, which says how far chance can move them.
    pub outside_calls_squared: u64,
    /// In calls on files, and in waits.
    pub in_other_calls: u64,
    /// Of those outside calls.
    pub in_device_runtime: u64,
}

/// A compiled function by its start, or a line of Python.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HotFunction {
    pub object: u32,
    pub offset: u64,
    pub script_line: Option<u32>,
}

#[derive(Default)]
pub struct Recent {
    /// Periods of work, of all threads.
    pub functions: BTreeMap<HotFunction, u64>,
    pub threads: BTreeMap<u32, Periods>,
}

impl Recent {
    pub fn add(&mut self, thread: u32, stack: &Stack, periods: u64, code: &mut Code) {
        let own = self.threads.entry(thread).or_default();
        own.all += periods;
        if !matches!(stack.activity, Activity::Work | Activity::Device) {
            return;
        }
        let is_device = stack.activity == Activity::Device;
        if stack.is_in_other_call {
            own.in_other_calls += periods;
        } else {
            own.outside_calls += periods;
            own.outside_calls_squared += periods * periods;
            own.in_device_runtime += if is_device { periods } else { 0 };
        }
        if is_device {
            return;
        }
        // As in the table of hot functions: what a language's library does inside counts for the function that
        // was called, and what CPython does for the line that it runs.
        let has_script = stack.frames.iter().any(|place| place.script_line.is_some());
        let mut frames =
            stack.frames.iter().filter(|place| !(has_script && place.owner == Owner::Python)).peekable();
        let in_runtime = std::iter::from_fn(|| frames.next_if(|place| code.is_runtime(place.object))).last();
        if let Some(place) = in_runtime.or(frames.next()) {
            let (offset, script_line) = (code.function_start(place), place.script_line);
            *self.functions.entry(HotFunction { object: place.object, offset, script_line }).or_default() +=
                periods;
        }
    }
}
