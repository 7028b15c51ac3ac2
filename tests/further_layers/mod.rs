//! Devices, OpenSHMEM, wrapped libraries and other tools' annotations.

mod annotations;
mod cuda;
mod openacc;
mod opencl;
mod shmem;
mod wrap;

use std::path::{Path, PathBuf};

use crate::support::{Build, Cmd, Mpi, Profiled, Scratch, in_repository};

fn source(name: &str) -> String {
    format!("further_layers/programs/{name}")
}

fn program(name: &str) -> Build<'static> {
    Mpi::open_mpi().compile(source(name))
}

/// A folder of NVIDIA's packages from PyPI.
fn nvidia(folder: &str) -> PathBuf {
    let python = std::fs::read_dir(in_repository("target/venv/lib")).unwrap().next().unwrap().unwrap();
    python.path().join("site-packages/nvidia").join(folder)
}

fn include(folder: &Path) -> String {
    format!("-I{}", folder.display())
}

/// `finish` adds the program to `mprof OPTIONS mpirun -np RANKS`.
#[track_caller]
fn profile(options: &[&str], ranks: u32, finish: impl FnOnce(Cmd) -> Cmd) -> Profiled {
    let scratch = Scratch::new();
    let command = scratch.mprof(["-o", "out"]).args(options).launch(Mpi::open_mpi(), ranks);
    let output = finish(command.env("POCL_CACHE_DIR", scratch.join("kernels"))).succeeds();
    let report = scratch.report("out");
    Profiled { scratch, output, report }
}

#[test]
fn the_doctor_says_which_layers_work_and_why_not() {
    let text =
        Scratch::new().mprof(["doctor"]).env("NVTX_INJECTION64_PATH", "/other/tool.so").succeeds().stdout;
    for line in [
        "ok  opencl: /usr/lib",
        "ok  shmem: /usr/lib",
        "ok  openacc: ",
        "no  annotations: NVTX_INJECTION64_PATH names another",
        "  cuda: ",
    ] {
        assert!(text.contains(line), "{line}: {text}");
    }
}
