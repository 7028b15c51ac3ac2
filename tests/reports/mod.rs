//! What users read: the summary, the tables in every format, the page, and comparisons.

mod browser;
mod chromium;
mod comparing;
mod exploring;
mod firefox;
mod hostile_names;
mod made_up;
mod manual;
mod page;
mod page_handling;
mod summary;
mod tables;

use crate::support::{Mpi, Output, Profiled, Scratch};

const STEPS: &str = "reports/programs/steps.c";

/// `steps` on three ranks, of which rank 0 is late by `milliseconds`.
fn steps(milliseconds: &str) -> Profiled {
    let mpi = Mpi::open_mpi();
    mpi.profile(3, mpi.build(STEPS), &[milliseconds])
}

/// `mprof` with arguments that hold no spaces.
fn mprof(scratch: &Scratch, arguments: &str) -> Output {
    scratch.mprof(arguments.split(' ')).env("LC_ALL", "C.UTF-8").run()
}

/// The standard output of `mprof`, which must succeed.
#[track_caller]
fn printed(scratch: &Scratch, arguments: &str) -> String {
    mprof(scratch, arguments).exited_with(0).stdout
}

/// The words of the first line that starts with `first`.
#[track_caller]
fn row_of(text: &str, first: &str) -> String {
    let mut rows = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    rows.find(|row| row.starts_with(first)).unwrap_or_else(|| panic!("no row {first:?} in:\n{text}"))
}
