//! One program in each language, with the same calls and bytes, and the user's own file and line.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::known::{assert_functions, libraries_with, library_file};
use crate::support::{
    Family, Fields, Mpi, PYTHON, Profiled, Report, Scratch, in_tests, line_of, venv_python,
};

/// Calls, bytes sent and bytes received of `programs/languages/same.*` on 2 ranks.
pub const SAME: &[(&str, [u64; 3])] = &[
    ("MPI_Init_thread", [2, 0, 0]),
    ("MPI_Comm_dup", [2, 0, 0]),
    ("MPI_Send", [10, 10 * 100 * 4, 0]),
    ("MPI_Recv", [10, 0, 10 * 100 * 4]),
    ("MPI_Irecv", [10, 0, 10 * 50 * 8]),
    ("MPI_Isend", [10, 10 * 50 * 8, 0]),
    ("MPI_Wait", [20, 0, 0]),
    ("MPI_Sendrecv", [2, 2 * 3 * 8, 2 * 3 * 8]),
    ("MPI_Bcast", [2, 7 * 4, 7 * 4]),
    ("MPI_Allreduce", [2, 2 * 4 * 8, 2 * 4 * 8]),
    ("MPI_Gather", [2, 2 * 2 * 4, 2 * 2 * 4]),
    ("MPI_Alltoall", [2, 2 * 2 * 3 * 4, 2 * 2 * 3 * 4]),
    ("MPI_Barrier", [2, 0, 0]),
    ("MPI_Comm_free", [2, 0, 0]),
    ("MPI_Finalize", [2, 0, 0]),
];

#[track_caller]
fn assert_same_figures(case: &str, report: &Report) {
    assert_functions(case, report, SAME);
    let exchanged = [5 + 1, 5 * 50 * 8 + 3 * 8];
    let traffic = [((0, 1), [exchanged[0] + 10, exchanged[1] + 10 * 100 * 4]), ((1, 0), exchanged)];
    assert_eq!(report.traffic(), BTreeMap::from(traffic), "{case}");
}

/// Requires the only site of `function` to be the line of `source` that holds `marker`.
#[track_caller]
pub fn assert_site(case: &str, report: &Report, function: &str, caller: &str, source: &str, marker: &str) {
    let site = report.row("sites", "function", function);
    let file = Path::new(site["file"].as_str().unwrap_or_default());
    assert!(file.ends_with(Path::new(source).file_name().unwrap()), "{case}: {site}");
    assert_eq!(site["line"], line_of(source, marker), "{case}: {site}");
    assert!(site.text("caller").contains(caller), "{case}: {site}");
}

#[track_caller]
fn assert_same_program(case: &str, report: &Report, source: &str, caller: &str) {
    assert_same_figures(case, report);
    let marked = [("MPI_Send", "the send"), ("MPI_Irecv", "the receive"), ("MPI_Alltoall", "the collective")];
    for (function, marker) in marked {
        assert_site(case, report, function, caller, source, marker);
    }
}

#[test]
fn c() {
    let source = "mpi_calls/programs/languages/same.c";
    for mpi in Mpi::all() {
        for flags in [["-fPIE", "-pie"], ["-fno-plt", "-no-pie"]] {
            let job = mpi.profile(2, mpi.compile(source).flags(flags).build(), &[]);
            assert_same_program(&format!("{mpi} {flags:?}"), &job.report, source, "converse");
        }
    }
}

#[test]
fn cpp() {
    let source = "mpi_calls/programs/languages/same.cpp";
    for mpi in Mpi::all() {
        let job = mpi.profile(2, mpi.build(source), &[]);
        assert_same_program(mpi.name, &job.report, source, "physics::Pair<double>::converse");
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Binding {
    Header,
    Module,
    Module2008,
}

fn has_binding(mpi: &Mpi, binding: Binding) -> bool {
    match mpi.name {
        // The standard ABI comes without Fortran.
        "mpich5-abi" => false,
        // Intel's modules need Intel's compiler.
        _ => mpi.family != Family::Intel || binding == Binding::Header,
    }
}

fn fortran(binding: Binding) {
    let define = match binding {
        Binding::Header => "-DMPIF_H",
        Binding::Module => "-DUSE_MPI",
        Binding::Module2008 => "-DUSE_MPI_F08",
    };
    for mpi in Mpi::all().filter(|mpi| has_binding(mpi, binding)) {
        let build = |source| mpi.compile(source).flags([define, "-fallow-argument-mismatch", "-w"]).build();
        let source = "mpi_calls/programs/languages/same.F90";
        assert_same_program(mpi.name, &mpi.profile(2, build(source), &[]).report, source, "converse");
        assert_sentinels_pass(mpi, build("mpi_calls/programs/languages/sentinels.F90"));
    }
}

fn assert_sentinels_pass(mpi: &Mpi, program: PathBuf) {
    let job = mpi.profile(2, &program, &[]);
    assert_eq!(job.output.stdout, Scratch::new().mpirun(mpi, 2).arg(&program).succeeds().stdout, "{mpi}");
    let expected = [
        ("MPI_Init", [2, 0, 0]),
        ("MPI_Allgather", [2, 2 * 3 * 4, 2 * 6 * 4]),
        ("MPI_Bcast", [2, 5 * 4, 5 * 4]),
        ("MPI_Irecv", [4, 0, 2 * (10 + 7) * 4]),
        ("MPI_Isend", [2, 2 * 10 * 4, 0]),
        ("MPI_Send", [2, 2 * 7 * 4, 0]),
        ("MPI_Waitall", [2, 0, 0]),
        ("MPI_Waitany", [2, 0, 0]),
        ("MPI_Comm_dup", [2, 0, 0]),
        ("MPI_File_open", [2, 0, 0]),
        ("MPI_File_set_view", [2, 0, 0]),
        ("MPI_File_write_all", [2, 2 * 9 * 4, 0]),
        ("MPI_File_close", [2, 0, 0]),
        ("MPI_Barrier", [2, 0, 0]),
        ("MPI_Comm_free", [2, 0, 0]),
        ("MPI_Finalize", [2, 0, 0]),
    ];
    assert_functions(mpi, &job.report, &expected);
    assert_eq!(job.report.row("communicators", "name", "ocean model")["size"], 2, "{mpi}");
    assert_eq!(job.report.row("files", "name", "ocean.dat")["bytes_sent"], 2 * 9 * 4, "{mpi}");
    for site in job.report.list("sites") {
        assert!(site.text("file").ends_with("sentinels.F90"), "{mpi}: {site}");
    }
}

#[test]
fn fortran_with_mpif_h() {
    fortran(Binding::Header);
}

#[test]
fn fortran_with_use_mpi() {
    fortran(Binding::Module);
}

#[test]
fn fortran_with_use_mpi_f08() {
    fortran(Binding::Module2008);
}

#[test]
fn fortran_with_the_calls_of_mpi_4() {
    let source = "mpi_calls/programs/languages/newer.F90";
    for mpi in libraries_with("MPI_Send_c").filter(|mpi| has_binding(mpi, Binding::Module2008)) {
        let report = mpi.profile(2, mpi.build(source), &[]).report;
        let expected = [
            ("MPI_Init", [2, 0, 0]),
            ("MPI_Send", [1, 10 * 4, 0]),
            ("MPI_Recv", [1, 0, 10 * 4]),
            ("MPI_Allreduce_init", [2, 0, 0]),
            ("MPI_Start", [2, 2 * 3 * 4, 2 * 3 * 4]),
            ("MPI_Wait", [2, 0, 0]),
            ("MPI_Request_free", [2, 0, 0]),
            ("MPI_Bcast", [2, 10 * 4, 10 * 4]),
            ("MPI_Finalize", [2, 0, 0]),
        ];
        assert_functions(mpi, &report, &expected);
        assert_site(mpi.name, &report, "MPI_Send", "", source, "the send");
        assert_site(mpi.name, &report, "MPI_Allreduce_init", "", source, "the set-up");
    }
}

/// An interpreter whose mpi4py runs on `mpi`.
pub struct Python {
    mpi: &'static Mpi,
    interpreter: PathBuf,
}

/// PyPI's wheel, which picks its library when it is imported. It has no build for the standard ABI.
pub fn wheel(mpi: &'static Mpi) -> Option<Python> {
    (mpi.name != "mpich5-abi").then(|| Python { mpi, interpreter: venv_python() })
}

impl Python {
    #[track_caller]
    pub fn profile(&self, source: &str) -> Profiled {
        let (scratch, library) = (Scratch::new(), library_file(self.mpi));
        // The wheel asks for MPICH's usual file name, which Debian changes.
        if self.mpi.name == Mpi::mpich().name {
            std::os::unix::fs::symlink(&library, scratch.join("libmpi.so.12")).unwrap();
        }
        let folder = self.mpi.prefix().map_or(scratch.path().into(), |prefix| prefix.join("lib"));
        let command =
            scratch.mprof(["-o", "out"]).env("MPI4PY_LIBMPI", library).env("LD_LIBRARY_PATH", folder);
        let output = command.launch(self.mpi, 2).arg(&self.interpreter).arg(in_tests(source)).succeeds();
        let report = scratch.report("out");
        Profiled { scratch, output, report }
    }

    fn assert_buffers_and_pickles_count(&self) {
        let (case, source) = (self.mpi.name, "mpi_calls/programs/languages/same.py");
        assert_same_program(case, &self.profile(source).report, source, "converse");

        let source = "mpi_calls/programs/languages/pickles.py";
        let Profiled { output, report, .. } = self.profile(source);
        let size: u64 = output.stdout.trim().parse().unwrap();
        assert_eq!(report.counts("MPI_Send"), [3, 3 * size, 0], "{case}");
        assert_eq!(report.counts("MPI_Mrecv"), [3, 0, 3 * size], "{case}");
        assert_eq!(report.counts("MPI_Isend"), [1, size, 0], "{case}");
        assert_eq!(report.counts("MPI_Irecv"), [1, 0, size], "{case}");
        assert_eq!(report.traffic(), BTreeMap::from([((0, 1), [4, 4 * size])]), "{case}");
        assert_site(case, &report, "MPI_Send", "<module>", source, "the send");
    }
}

#[test]
fn python_with_the_mpi4py_wheel() {
    for python in Mpi::all().filter_map(wheel) {
        python.assert_buffers_and_pickles_count();
    }
}

#[test]
fn python_with_debians_mpi4py() {
    Python { mpi: Mpi::open_mpi(), interpreter: PYTHON.into() }.assert_buffers_and_pickles_count();
}

#[test]
fn rust() {
    // rsmpi does not compile against the standard ABI's header.
    for mpi in Mpi::all().filter(|mpi| mpi.name != "mpich5-abi") {
        let scratch = Scratch::new();
        let mut command = scratch.mprof(["-o", "out"]);
        if let Some(prefix) = mpi.prefix() {
            command = command.env("LD_LIBRARY_PATH", prefix.join("lib"));
        }
        command.launch(mpi, 2).arg(mpi.build_package("tests/programs/rust", "same")).succeeds();
        assert_same_figures(mpi.name, &scratch.report("out"));
    }
}
