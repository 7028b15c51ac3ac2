//! Reports name the user's own code: by call paths, whole stacks, and lines of Python or compiled code.

mod lines;
mod own_frames;
mod paths;
mod python;
mod stacks;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Fields, Report, Scratch};

/// Outermost first, from `main` or Python's `<module>` on.
fn functions(path: &Value) -> String {
    let inner_first = path.list("frames").iter().map(|frame| frame.text("function"));
    inner_first.rev().collect::<Vec<_>>().join(" > ")
}

/// The calls of an MPI function, by the functions on their paths.
fn calls_by_path(report: &Report, function: &str) -> BTreeMap<String, u64> {
    let mut calls = BTreeMap::new();
    for path in report.rows("paths", "function", function) {
        *calls.entry(functions(path)).or_default() += path.int("calls");
    }
    calls
}

fn expected<const N: usize>(paths: [(&str, u64); N]) -> BTreeMap<String, u64> {
    paths.into_iter().map(|(path, calls)| (path.to_owned(), calls)).collect()
}

/// Each sampled stack as `main;solve;kernel`, with its share of all.
fn stack_shares(scratch: &Scratch) -> Vec<(String, f64)> {
    let folded = scratch.mprof(["report", "out", "--format", "folded"]).succeeds().stdout;
    let rows = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
    let stacks: Vec<(String, f64)> =
        rows.map(|(stack, time)| (stack.into(), time.parse().unwrap())).collect();
    let total: f64 = stacks.iter().map(|(_, time)| time).sum();
    stacks.into_iter().map(|(stack, time)| (stack, time / total)).collect()
}

fn share_with(stacks: &[(String, f64)], part: &str) -> f64 {
    stacks.iter().filter(|(stack, _)| stack.contains(part)).map(|(_, share)| share).sum()
}
