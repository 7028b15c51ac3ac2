//! OpenACC, on GCC's host device.

use super::{profile, program, source};
use crate::compute_parts::{assert_near, figures};
use crate::support::{Fields, line_of};

#[test]
fn constructs_are_counted_at_their_directives() {
    let job = profile(&[], 1, |command| command.arg(program("directives.c").flags(["-fopenacc"]).build()));
    for (construct, marker, calls) in [
        ("acc data", "the data", 1),
        ("acc compute", "the loop", 20),
        ("acc wait", "the wait", 20),
        ("acc update", "the update", 20),
    ] {
        let path = job.report.row("paths", "function", construct);
        assert_eq!(
            (path.int("calls"), path.int("line")),
            (calls, line_of(source("directives.c"), marker)),
            "{construct}"
        );
    }
    let measured = figures(&job.output.stdout);
    assert_eq!(measured["sum"], 999_000.0);
    assert_near(
        "the loops",
        job.report.row("paths", "function", "acc compute").float("time_s.total"),
        measured["loops_s"],
    );
}
