//! Sampled work by its kind, and the share of it that is vectorised.

use super::program;
use crate::outside_mpi::{assert_sampled, profile_one_rank, samplers};
use crate::support::{Fields, Mpi, PYTHON, Scratch};

#[test]
fn work_in_known_libraries_is_named_by_its_kind() {
    let kinds = program("kinds.c").flags(["-O3", "-fno-builtin", "-lfftw3", "-lblas", "-lz"]).build();
    let scratch = Scratch::new();
    let mprof = scratch.mprof(["-o", "out", "--sample", samplers()[0]]).env("OPENBLAS_NUM_THREADS", "1");
    let output = mprof.launch(Mpi::open_mpi(), 1).arg(kinds).succeeds();
    let report = scratch.report("out");
    println!("{}", report["work_kinds"]);
    for kind in ["fft", "blas", "formatting", "compression", "allocation", "copying"] {
        assert_sampled(report.row("work_kinds", "kind", kind).float("time_s.total"), 0.5);
    }
    assert_sampled(report.row("work_kinds", "kind", "own").float("time_s.total"), 1.0);
    assert!(output.stderr.contains("Kinds of work: own code"), "{output}");
    if cfg!(target_arch = "x86_64") {
        let share = |function| report.row("hotspots", "function", function).float("vector_share");
        assert!(share("with_vectors") > 0.9 && share("without_vectors") < 0.1, "{}", report["hotspots"]);
    }
}

#[test]
fn a_loop_in_python_is_the_interpreters() {
    const LOOP: &str = "import time, mpi4py.MPI\nend = time.thread_time() + 1\nwhile time.thread_time() < end: sum(n % 7 for n in range(20000))";
    let (_scratch, report) = profile_one_rank(&["--sample", samplers()[0]], PYTHON, &["-c", LOOP]);
    assert_sampled(report.row("work_kinds", "kind", "interpreter").float("time_s.total"), 1.0);
}
