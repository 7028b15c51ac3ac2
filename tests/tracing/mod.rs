//! Timelines: both exports as their makers' readers see them, limits, windows and measured waits.

mod exports;
mod losses;
mod waits;

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Fields, Mpi, Output, Scratch, in_repository, in_tests, venv_python};

pub const FORMATS: [&str; 2] = ["perfetto", "otf2"];

fn build(mpi: &Mpi, name: &str) -> PathBuf {
    let bindings = format!("-I{}", in_repository("bindings").display());
    mpi.compile(format!("tracing/programs/{name}.c")).flags([bindings.as_str(), "-pthread", "-lrt"]).build()
}

/// Runs `planted.c` on two ranks, into the run directory `out`.
fn planted(options: &[&str], args: &[&str]) -> (Scratch, Output) {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let output =
        scratch.mprof(["-o", "out"]).args(options).launch(mpi, 2).arg(build(mpi, "planted")).args(args).run();
    (scratch, output)
}

/// What a reader finds in an export of `out`. It has checked that both ends of each message agree.
pub struct Timeline(Value);

impl Timeline {
    #[track_caller]
    pub fn of(scratch: &Scratch, format: &str, selection: &[&str]) -> Self {
        let folder = tempfile::tempdir_in(scratch.path()).unwrap();
        let path = folder.path().join(format!("view.{format}"));
        scratch.mprof(["timeline", "out", "--format", format, "-o"]).arg(&path).args(selection).succeeds();
        if format == "otf2" {
            let check = scratch.command("otf2-print").args(["--silent", "-Werror"]).arg(&path).succeeds();
            assert_eq!(check.stderr, "");
        }
        let reader = scratch.command(venv_python()).arg(in_tests("tracing/read_export.py"));
        Self(reader.arg(format).arg(path).succeeds().json())
    }

    pub fn slices(&self, name: &str) -> Vec<&Value> {
        self.0.list("slices").iter().filter(|slice| slice["name"] == name).collect()
    }

    pub fn calls(&self, function: &str) -> u64 {
        self.slices(function).iter().map(|slice| slice["calls"].as_u64().unwrap_or(1)).sum()
    }

    fn messages(&self) -> &[Value] {
        self.0.list("messages")
    }

    fn tracks(&self) -> Vec<&str> {
        self.0["nodes"].as_object().unwrap().keys().map(String::as_str).collect()
    }
}

fn seconds(slice: &Value) -> f64 {
    (slice.int("end") - slice.int("start")) as f64 / 1e9
}
