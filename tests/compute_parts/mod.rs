//! What the time outside MPI went to. The programs time themselves, so the answers hold on a busy machine.

mod file_habits;
mod files;
mod kinds;
mod openmp;
mod over_time;
mod parts;
mod waits;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Build, Fields, Mpi, Report};

fn source(name: &str) -> String {
    format!("compute_parts/programs/{name}")
}

fn program(name: &str) -> Build<'static> {
    Mpi::open_mpi().compile(source(name))
}

/// The lines of a program's output that are a name and a number.
pub fn figures(stdout: &str) -> BTreeMap<&str, f64> {
    stdout
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter_map(|(name, figure)| Some((name, figure.parse().ok()?)))
        .collect()
}

/// Within 10%, and a few of the kernel's ticks.
#[track_caller]
pub fn assert_near(what: &str, found_s: f64, measured_s: f64) {
    assert!(
        (found_s - measured_s).abs() <= 0.1 * measured_s + 0.02,
        "{what}: {found_s} s for {measured_s} s"
    );
}

#[track_caller]
fn file<'a>(report: &'a Report, name: &str) -> &'a Value {
    let found = report.list("io_files").iter().find(|row| row.text("path").ends_with(&format!("/{name}")));
    found.unwrap_or_else(|| panic!("no {name} in {}", report["io_files"]))
}

/// The sum of a column over the paths of a function that reports show at this line.
fn sum_at(report: &Report, function: &str, line: u64, column: &str) -> f64 {
    let paths = report.rows("paths", "function", function);
    paths.iter().filter(|path| path["line"] == line).map(|path| path.float(column)).sum()
}
