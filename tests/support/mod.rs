//! The harness of the end-to-end tests: MPI libraries, compilers, time limits and JSON reports.
//!
//! ```ignore
//! for mpi in Mpi::all() {
//!     // The short way: build, profile on 2 ranks, read the report.
//!     let job = mpi.profile(2, mpi.build("samples/ring.c"), &[]);
//!     assert_eq!(job.report.counts("MPI_Bcast"), [2, 4, 4], "{mpi}");
//!
//!     // The long way: `mprof --trace -o out mpirun -np 2 ring`.
//!     let scratch = Scratch::new();
//!     let output = scratch.mprof(["--trace", "-o", "out"]).launch(mpi, 2).arg(ring).succeeds();
//!     let report = scratch.report("out");
//! }
//! ```

mod build;
mod machine;
mod mpi;
mod process;
mod report;
mod scratch;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use build::Build;
pub use machine::run_alone;
pub use mpi::{Family, Mpi, Profiled};
pub use process::{Cmd, Output, Running};
pub use report::{Fields, Report};
pub use scratch::Scratch;

/// The command under test.
pub const MPROF: &str = env!("CARGO_BIN_EXE_mprof");

/// Far above what any job needs, so that only a hang reaches it, even on a busy machine.
pub const TIME_LIMIT: Duration = Duration::from_secs(240);

/// A path relative to the root of the repository.
pub fn in_repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// A path relative to `tests/`.
pub fn in_tests(path: impl AsRef<Path>) -> PathBuf {
    in_repository("tests").join(path)
}

/// The distribution's Python, which has h5py, pandas and an mpi4py built for Open MPI.
pub const PYTHON: &str = "/usr/bin/python3";

/// The Python that sees the PyPI packages of `tests/requirements.txt` before the distribution's.
pub fn venv_python() -> PathBuf {
    let python = in_repository("target/venv/bin/python");
    assert!(python.exists(), "{} is missing; run scripts/setup", python.display());
    python
}

/// Those two, and any that `TEST_PYTHONS` names, separated by colons. They must have mpi4py.
pub fn interpreters() -> Vec<PathBuf> {
    let further = std::env::var_os("TEST_PYTHONS");
    [PYTHON.into(), venv_python()].into_iter().chain(further.iter().flat_map(std::env::split_paths)).collect()
}

/// The number of the only line of `source` (relative to `tests/`) that contains `marker`.
#[track_caller]
pub fn line_of(source: impl AsRef<Path>, marker: &str) -> u64 {
    let text = std::fs::read_to_string(in_tests(source)).unwrap();
    let lines: Vec<u64> = (1..).zip(text.lines()).filter(|l| l.1.contains(marker)).map(|l| l.0).collect();
    assert_eq!(lines.len(), 1, "{marker:?} should be on exactly one line, but is on {lines:?}");
    lines[0]
}

/// Polls until `probe` gives a value, and fails the test at the time limit.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + TIME_LIMIT;
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Polls until `condition` holds, and fails the test at the time limit.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}
