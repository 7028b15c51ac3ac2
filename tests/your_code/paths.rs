//! Call paths, against programs whose every path is known.

use super::{calls_by_path, expected, functions};
use crate::support::{Fields, Mpi, Report, Scratch, line_of};

const PATHS: &str = "your_code/programs/paths.c";
const BUILDS: [&[&str]; 3] =
    [&["-O2", "-fomit-frame-pointer"], &["-O2", "-fno-omit-frame-pointer"], &["-O0"]];

fn reports(kind: &str) -> impl Iterator<Item = Report> {
    let mpi = Mpi::open_mpi();
    BUILDS
        .into_iter()
        .map(move |flags| mpi.profile(1, mpi.compile(PATHS).flags(flags).build(), &[kind]).report)
}

#[test]
fn frames_of_varying_size_never_swap_their_callers() {
    for report in reports("arrays") {
        let paths = [
            ("main > left > outer_array > inner_array > meet", 2000),
            ("main > right > outer_array > inner_array > meet", 1000),
            ("main > realigned > meet", 3000),
        ];
        assert_eq!(calls_by_path(&report, "MPI_Barrier"), expected(paths));
    }
}

#[test]
fn each_depth_of_a_recursion_is_a_path() {
    for report in reports("recursion") {
        let paths = (1..=3).map(|depth| (format!("main > {}meet", "recurse > ".repeat(depth)), 10));
        assert_eq!(calls_by_path(&report, "MPI_Barrier"), paths.collect());
    }
}

#[test]
fn ever_new_depths_share_one_path_that_is_cut_short() {
    let report = reports("depths").next().unwrap();
    let paths = report.rows("paths", "function", "MPI_Barrier");
    let (cut, whole): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path["cut_short"] == true);
    assert!(whole.len() > 100 && whole.iter().all(|path| path.int("calls") == 1));
    assert!(cut.len() < 8, "{}", cut.len());
    assert_eq!(cut.iter().map(|path| path.int("calls")).sum::<u64>(), 20_000 - whole.len() as u64);
}

#[test]
fn a_longjmp_leaves_no_frame_behind() {
    for report in reports("jumps") {
        let paths = [("main > before_jump > jumper > meet", 10), ("main > after_jump > meet", 10)];
        assert_eq!(calls_by_path(&report, "MPI_Barrier"), expected(paths));
    }
}

#[test]
fn an_exception_leaves_no_frame_behind() {
    for mpi in Mpi::all() {
        let program = mpi.compile("your_code/programs/exceptions.cpp").flags(["-O2"]).build();
        let paths = [
            ("main > guarded > thrower > meet", 10),
            ("main > guarded > Guard::~Guard > tidy > meet", 10),
            ("main > meet", 10),
        ];
        assert_eq!(
            calls_by_path(&mpi.profile(1, program, &[]).report, "MPI_Barrier"),
            expected(paths),
            "{mpi}"
        );
    }
}

#[test]
fn a_path_ends_at_a_signal_handler() {
    for report in reports("signals") {
        let paths = [("handler > meet", 10), ("main > meet", 10)];
        assert_eq!(calls_by_path(&report, "MPI_Barrier"), expected(paths));
    }
}

#[test]
fn fibres_and_threads_have_paths_of_their_own() {
    for report in reports("fibres") {
        let paths = [("red_fibre > meet", 40), ("blue_fibre > meet", 20), ("main > run_fibre > meet", 30)];
        assert_eq!(calls_by_path(&report, "MPI_Barrier"), expected(paths));
    }
    for report in reports("threads") {
        assert_eq!(calls_by_path(&report, "MPI_Barrier"), expected([("worker > meet", 5)]));
    }
}

#[test]
fn too_many_paths_fold_into_their_site_with_a_warning() {
    let report = reports("many").next().unwrap();
    let mut calls = calls_by_path(&report, "MPI_Barrier");
    let (whole, folded) =
        (calls.remove(&format!("main > {}meet", "branch > ".repeat(16))), calls.remove("meet"));
    assert_eq!((whole.unwrap() + folded.unwrap(), calls.len()), (1 << 15, 0));
    assert_eq!(report.row("sites", "function", "MPI_Barrier").int("calls"), 1 << 15);
    assert!(report.warns_of("paths"), "{:?}", report.warnings());
}

#[test]
fn an_unrolled_and_inlined_call_is_one_row_for_all_ranks() {
    for mpi in Mpi::all() {
        let report = mpi.profile(3, mpi.compile(PATHS).flags(["-O2"]).build(), &["inlined"]).report;
        let path = report.row("paths", "function", "MPI_Bcast");
        assert_eq!(
            (functions(path), path.text("layer")),
            ("main > unrolled > inlined".into(), "mpi"),
            "{mpi}"
        );
        assert_eq!(path.counted(), report.counts("MPI_Bcast"), "{mpi}");
        assert_eq!((path.int("calls"), path.int("bytes_received")), (3 * 4, 2 * 4 * 4), "{mpi}");
        let lines = ["the inlined call", "the unrolled line"].map(|marker| line_of(PATHS, marker));
        assert_eq!([path.int("frames.0.line"), path.int("frames.1.line")], lines, "{mpi}");
        assert_eq!(report.sites("MPI_Bcast").len(), 1, "{mpi}");
    }
}

#[test]
fn without_paths_only_the_sites_remain() {
    let (mpi, scratch) = (Mpi::open_mpi(), Scratch::new());
    scratch.mprof(["-o", "out", "--no-paths"]).launch(mpi, 1).arg(mpi.build(PATHS)).arg("arrays").succeeds();
    assert_eq!(calls_by_path(&scratch.report("out"), "MPI_Barrier"), expected([("meet", 6000)]));
}
