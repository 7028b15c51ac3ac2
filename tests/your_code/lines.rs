//! Hot lines, and what is left of them in a stripped program.

use std::path::PathBuf;

use crate::outside_mpi::{assert_sampled, profile_one_rank, samplers};
use crate::support::{Fields, Mpi, Report, Scratch, in_tests, line_of};

const PLANTED: &str = "outside_mpi/programs/planted.c";
const BUILD_ID: &str = "0123456789abcdef";

fn program() -> PathBuf {
    let flags =
        [in_tests(PLANTED).into_os_string(), "-ldl".into(), format!("-Wl,--build-id=0x{BUILD_ID}").into()];
    Mpi::open_mpi().compile("outside_mpi/programs/hot.c").flags(flags).build()
}

#[track_caller]
fn assert_planted_lines(report: &Report) {
    for (function, seconds) in [("heavy", 1.2), ("light", 0.4)] {
        let line = report.rows("lines", "function", function)[0];
        assert_eq!(line.int("line"), line_of(PLANTED, &format!("{function}'s line")));
        assert_sampled(line.float("self_s.total"), seconds);
    }
}

#[test]
fn a_line_has_its_own_time_and_that_of_its_calls() {
    let (scratch, report) = profile_one_rank(&["--sample", samplers()[0]], program(), &["ratio"]);
    assert_planted_lines(&report);
    let call = report.row("lines", "source", "heavy(1.2);");
    assert_eq!(call.float("self_s.total"), 0.0);
    assert_sampled(call.float("total_s.total"), 1.2);
    assert!(report.list("missing_symbols").is_empty());
    for format in ["text", "csv"] {
        let table =
            scratch.mprof(["report", "out", "--table", "lines", "--format", format]).succeeds().stdout;
        assert!(table.contains("planted.c"), "{table}");
    }
}

#[test]
fn a_stripped_program_keeps_its_functions_apart_and_gets_names_from_a_cache() {
    let files = Scratch::new();
    files.command("strip").arg(program()).args(["-o", "stripped"]).succeeds();
    let (scratch, report) =
        profile_one_rank(&["--sample", samplers()[0]], files.join("stripped"), &["ratio"]);
    for (row, seconds) in report.list("hotspots").iter().zip([1.2, 0.4, 0.4]) {
        assert!(row.text("function").starts_with("[stripped+0x"), "{row}");
        assert_sampled(row.float("self_s.total"), seconds);
    }
    assert!(report.warns_of("build it with -g"), "{:?}", report.warnings());

    files.command("install").arg("-D").arg(program()).arg(format!("cache/{BUILD_ID}/debuginfo")).succeeds();
    scratch.mprof(["merge", "out"]).env("DEBUGINFOD_CACHE_PATH", files.join("cache")).succeeds();
    assert_planted_lines(&scratch.report("out"));
}
