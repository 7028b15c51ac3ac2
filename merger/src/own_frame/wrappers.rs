//! Tells from a job's paths which functions only pass calls on.
//!
//! A wrapper is a funnel: more places call it than it has calls that lead on, and it does little work.

use std::collections::BTreeSet;

use mprof_store::profile::{Location, Stack};
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::origin::{file_name, is_runtime};

/// A function with this share of the job's sampled work is no wrapper.
const WORK_SHARE: f64 = 0.1;
/// Fewer samples than five are chance.
const LEAST_WORK_S: f64 = 0.05;
/// How many wrappers within each other are seen through.
const MOST_LAYERS: usize = 8;

#[derive(Debug, Default)]
pub struct Wrappers(FxHashSet<u64>);

#[derive(Default)]
struct Function {
    /// The calling function, and the place in it.
    callers: BTreeSet<(u64, u64)>,
    /// The places in it from which paths lead on.
    exits: BTreeSet<u64>,
    works: bool,
}

impl Wrappers {
    /// From all call paths of a job, each innermost first, and its sampled stacks if it has any.
    pub fn of_calls(paths: impl IntoIterator<Item = impl AsRef<[Location]>>, stacks: &[Stack]) -> Self {
        let work = work_with_callees(stacks);
        let all_s = stacks.iter().map(|stack| stack.self_s).sum();
        Self::find(paths, all_s, |frame| work.get(frame.function.as_str()).copied().unwrap_or(0.0))
    }

    /// `work_s` gives a function's part of `all_s`, apart from where the paths lead.
    pub fn find(
        paths: impl IntoIterator<Item = impl AsRef<[Location]>>,
        all_s: f64,
        work_s: impl Fn(&Location) -> f64,
    ) -> Self {
        let mut functions = FxHashMap::<u64, Function>::default();
        for path in paths {
            let path = path.as_ref();
            let mut callee = None;
            for frame in path.iter().filter(|frame| !is_runtime(frame)) {
                let (key, place) = (function_key(frame), place_key(frame));
                // Neither recursion nor an overload of the same name brings a new caller.
                if callee == Some(key) {
                    continue;
                }
                let works = || work_s(frame) >= (WORK_SHARE * all_s).max(LEAST_WORK_S);
                let new = || Function { works: works(), ..Function::default() };
                functions.entry(key).or_insert_with(new).exits.insert(place);
                if let Some(callee) = callee.replace(key) {
                    functions.entry(callee).or_default().callers.insert((key, place));
                }
            }
        }
        Self(funnels(&functions))
    }

    pub fn holds(&self, frame: &Location) -> bool {
        self.0.contains(&function_key(frame))
    }
}

/// The places that call a wrapper count for what that wrapper calls too.
fn funnels(functions: &FxHashMap<u64, Function>) -> FxHashSet<u64> {
    let mut places_by_wrapper = FxHashMap::<u64, usize>::default();
    for _ in 0..MOST_LAYERS {
        let funnel = |(&key, function): (&u64, &Function)| {
            let behind = |(caller, _): &(u64, u64)| places_by_wrapper.get(caller).copied().unwrap_or(1);
            let most_behind_one = function.callers.iter().map(behind).max()?;
            let places = function.callers.len().max(most_behind_one);
            (!function.works && places > function.exits.len()).then_some((key, places))
        };
        places_by_wrapper = functions.iter().filter_map(funnel).collect();
    }
    places_by_wrapper.into_keys().collect()
}

fn function_key(frame: &Location) -> u64 {
    let home = if frame.object.is_empty() { &frame.file } else { file_name(&frame.object) };
    // With no name at all, nothing tells which addresses share a function.
    let address = if frame.function.is_empty() { frame.offset } else { 0 };
    xxh3_64_with_seed(frame.function.as_bytes(), xxh3_64_with_seed(home.as_bytes(), address))
}

/// The calls that a compiler makes of one line are one place.
fn place_key(frame: &Location) -> u64 {
    if frame.line == 0 { frame.offset } else { frame.line.into() }
}

/// By name, and once under recursion.
fn work_with_callees(stacks: &[Stack]) -> FxHashMap<&str, f64> {
    let mut work = FxHashMap::<&str, (usize, f64)>::default();
    for (row, stack) in stacks.iter().enumerate().filter(|(_, stack)| stack.self_s > 0.0) {
        for frame in std::iter::successors(Some(stack), |frame| stacks.get(frame.parent? as usize)) {
            let (last_row, work_s) = work.entry(&frame.function).or_insert((usize::MAX, 0.0));
            if std::mem::replace(last_row, row) != row {
                *work_s += stack.self_s;
            }
        }
    }
    work.into_iter().map(|(function, (_, work_s))| (function, work_s)).collect()
}

/// Names such as `<module>` and `operator<` stay whole.
pub fn without_template_arguments(function: &str) -> String {
    let mut depth = 0_usize;
    let is_outside = |letter: &char| {
        depth += usize::from(*letter == '<');
        let is_outside = depth == 0;
        depth = depth.saturating_sub(usize::from(*letter == '>'));
        is_outside
    };
    let short: String = function.chars().filter(is_outside).collect();
    let is_whole = depth == 0 && !short.is_empty() && !function.contains(".<");
    if is_whole { short } else { function.to_owned() }
}
