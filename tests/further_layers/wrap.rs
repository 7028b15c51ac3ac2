//! `--wrap`.

use super::{profile, program, source};
use crate::compute_parts::{assert_near, figures};
use crate::support::{Fields, PYTHON, Profiled, Scratch, line_of};
use crate::tracing::{FORMATS, Timeline};

fn run(options: &[&str], flags: &[&str]) -> Profiled {
    let library = program("signatures.cpp").shared("libodd.so").build();
    profile(options, 1, |command| {
        command.arg(program("calls_signatures.cpp").flags([library]).flags(flags).build())
    })
}

#[test]
fn every_signature_survives_and_calls_within_count_as_themselves() {
    for flags in [&["-O2", "-fno-plt"][..], &["-O0", "-no-pie"]] {
        let Profiled { report, output, scratch } =
            run(&["--trace", "--wrap", "odd_*, no_such_*", "--wrap", "odd_p??r"], flags);
        for name in ["many", "long_double", "complex", "large", "pair", "wide", "variadic", "throws"] {
            let row = report.row("library_calls", "name", &format!("odd_{name}"));
            assert!(row.int("calls") == 100 && row.text("object").ends_with("/libodd.so"), "{row}");
        }
        assert_eq!(report.row("library_calls", "name", "odd_cramped").int("calls"), 1);
        let outer = report.row("paths", "function", "odd_communicates");
        assert_eq!(
            (outer.text("layer"), outer.int("line")),
            ("library", line_of(source("calls_signatures.cpp"), "// the outer call"))
        );
        assert_near("the outer call", outer.float("time_s.total"), figures(&output.stdout)["outer_s"]);
        assert_eq!(
            (report.calls("MPI_Barrier"), report.row("paths", "function", "write").int("bytes_sent")),
            (1, 5)
        );
        let frames = report.row("paths", "function", "MPI_Barrier").list("frames");
        assert_eq!([frames[0].text("function"), frames[1].text("function")], ["odd_communicates", "main"]);
        assert!(
            report.warns_of("'no_such_*' matched no function") && !report.warns_of("'odd_*'"),
            "{output}"
        );
        for format in FORMATS {
            assert_eq!(Timeline::of(&scratch, format, &[]).slices("odd_pair").len(), 100, "{format}");
        }
    }
}

#[test]
fn what_cannot_be_wrapped_is_refused_by_name() {
    for (pattern, words) in [
        ("dgemm_,setjmp", "setjmp is never wrapped, since it may return twice"),
        ("Foo::bar", "'*Foo*bar*'"),
        ("f()", "'('"),
        ("[sd", "do not pair"),
    ] {
        let refusal = Scratch::new().mprof(["--wrap", pattern, "true"]).run().exited_with(2);
        assert!(refusal.stderr.contains(words), "{refusal}");
    }
    let Profiled { report, output, .. } = run(&["--wrap", "*"], &[]);
    assert!(report.warns_of("it may return twice: _setjmp") && report.warns_of("_Unwind_Resume"), "{output}");
    assert_eq!(
        (report.row("library_calls", "name", "odd_many").int("calls"), report.calls("MPI_Barrier")),
        (100, 1)
    );
}

#[test]
fn blas_and_hdf5_are_timed_at_their_python_lines() {
    let script = "from mpi4py import MPI\nimport numpy, h5py\nx = numpy.ones((200, 200))\nfor step in range(7):\n    y = x @ (x + 1)\n\
        with h5py.File('y.h5', 'w') as file:\n    file['y'] = y\nassert y[0, 0] == 400\n";
    let job = profile(&[], 1, |command| {
        command.env("MPROF_WRAP", "cblas_?gemm,H5Dwrite").args([PYTHON, "-c", script])
    });
    let product = job.report.row("paths", "function", "cblas_dgemm");
    assert_eq!((product.int("calls"), product.int("line")), (7, 5), "{product}");
    assert_eq!(job.report.row("library_calls", "name", "H5Dwrite").int("calls"), 1);
}
