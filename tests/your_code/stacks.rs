//! Sampled stacks reach `main`, however large their frames.

use super::{calls_by_path, expected, share_with, stack_shares};
use crate::outside_mpi::{assert_sampled, profile_one_rank, samplers};
use crate::support::{Fields, Mpi, Report, Scratch, line_of};

fn profile(sampler: &str, kind: &str) -> (Scratch, Report) {
    let program = Mpi::open_mpi().compile("your_code/programs/deep.c").flags(["-O2"]).build();
    profile_one_rank(&["--sample", sampler], program, &[kind])
}

fn with_callees(report: &Report, function: &str) -> f64 {
    report.row("hotspots", "function", function).float("total_s.total")
}

#[test]
fn stacks_reach_main_behind_every_kind_of_frame() {
    for &sampler in samplers() {
        let (scratch, report) = profile(sampler, "kinds");
        let stacks = stack_shares(&scratch);
        assert!(share_with(&stacks, ";main;") >= 0.95, "{sampler}: {stacks:#?}");
        assert!(report.float("job.cut_off_stacks_share") <= 0.05 && !report.warns_of("cut off"), "{sampler}");
        let recursion = format!(";main{};burn", ";recurse".repeat(801));
        let kinds =
            [";main;sized;large;", ";main;realigned;large;", ";main;large;", ";main;multiply;handwritten"];
        for part in kinds.into_iter().chain([";handler;large;", &recursion]) {
            assert_sampled(2.4 * share_with(&stacks, part), 0.4);
        }
    }
}

#[test]
fn a_threads_stack_is_whole_too() {
    for &sampler in samplers() {
        let (_scratch, report) = profile(sampler, "thread");
        assert!(with_callees(&report, "worker") >= 0.9 * with_callees(&report, "burn"), "{sampler}");
        assert_sampled(with_callees(&report, "worker"), 1.0);
    }
}

#[test]
fn a_function_that_has_returned_is_not_hung_under_the_next() {
    for &sampler in samplers() {
        let stacks = stack_shares(&profile(sampler, "alternate").0);
        for (wrong, right) in [(";red;blue_work", ";blue;blue_work"), (";blue;red_work", ";red;red_work")] {
            assert_eq!(share_with(&stacks, wrong), 0.0, "{sampler}: {stacks:#?}");
            assert!(share_with(&stacks, right) > 0.1, "{sampler}: {stacks:#?}");
        }
    }
}

#[test]
fn the_share_that_is_cut_off_is_reported() {
    let (_scratch, report) = profile(samplers()[0], "too-deep");
    assert_sampled(0.8 * report.float("job.cut_off_stacks_share"), 0.4);
    assert!(report.warns_of("cut off"), "{:?}", report.warnings());
}

#[test]
fn a_fortran_program_gets_its_own_timers_its_paths_and_its_hot_line() {
    const SOURCE: &str = "your_code/programs/solver.f90";
    for mpi in Mpi::all() {
        let job =
            mpi.profile(1, mpi.compile(SOURCE).flags(["-O2", "-fstack-arrays", "-fno-inline"]).build(), &[]);
        let paths = [
            ("main > solver > parts::pressure > parts::global_sum", 30),
            ("main > solver > parts::velocity > parts::global_sum", 60),
        ];
        assert_eq!(calls_by_path(&job.report, "MPI_Allreduce"), expected(paths), "{mpi}");
        let in_pressure = job.report.row("paths", "caller", "parts::pressure");
        assert_eq!(in_pressure.int("line"), line_of(SOURCE, "in pressure"), "{mpi}");
        if samplers().contains(&"perf") {
            for (routine, timer) in
                ["parts::pressure", "parts::velocity"].into_iter().zip(job.output.stdout.lines())
            {
                assert_sampled(with_callees(&job.report, routine), timer.trim().parse().unwrap());
            }
            assert_eq!(job.report.int("lines.0.line"), line_of(SOURCE, "the hot line"), "{mpi}");
        }
    }
}
