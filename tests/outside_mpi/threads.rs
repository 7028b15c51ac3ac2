//! Hybrid ranks whose threads have known work.

use std::path::PathBuf;

use super::{assert_sampled, profile_one_rank, samplers};
use crate::support::{Fields, Mpi, Report, Scratch};

const KINDS: [&str; 3] = ["idle_threads", "uneven_threads", "threads_on_one_core"];

fn team(flag: &str) -> PathBuf {
    Mpi::open_mpi().compile("outside_mpi/programs/team.c").flags([flag]).build()
}

fn thread_findings(report: &Report) -> Vec<&str> {
    report.list("findings").iter().map(|row| row.text("kind")).filter(|kind| KINDS.contains(kind)).collect()
}

#[test]
fn pthreads_get_their_own_times_and_only_the_finding_that_they_deserve() {
    for (works, expected) in [
        (["0.8", "0.8"], None),
        (["0.8", "0"], Some("idle_threads")),
        (["0.3", "1.2"], Some("uneven_threads")),
    ] {
        let (_scratch, report) = profile_one_rank(&["--sample", samplers()[0]], team("-pthread"), &works);
        assert_eq!(thread_findings(&report), Vec::from_iter(expected), "{works:?}");
        assert_eq!(
            report.list("threads").len(),
            2,
            "MPI's own threads are no workers: {}",
            report["threads"]
        );
        for (thread, planted_s) in report.list("threads").iter().zip(works) {
            assert_sampled(thread.float("work_s"), planted_s.parse().unwrap());
        }
        assert_sampled(report.float("threads.1.cpu_s"), works[1].parse().unwrap());
    }
}

#[test]
fn spinning_in_either_openmp_runtime_is_idle() {
    // LLVM's runtime also has the entry points that GCC's code calls.
    let llvm = Mpi::open_mpi().compile("outside_mpi/programs/team.c").named("team-llvm");
    let llvm = llvm.flags(["-fopenmp", "-Wl,--as-needed", "-l:libomp.so.5"]).build();
    for (program, sampler) in [(team("-fopenmp"), samplers().last().unwrap()), (llvm, &samplers()[0])] {
        let scratch = Scratch::new();
        let run = scratch.mprof(["-o", "out", "--sample", sampler]).launch(Mpi::open_mpi(), 1);
        let run = run.env("OMP_WAIT_POLICY", "active").env("KMP_USE_YIELD", "0");
        run.arg(&program).args(["1.0", "0"]).succeeds();
        let report = scratch.report("out");
        assert_sampled(report.list("hotspots").iter().map(|row| row.float("self_s.total")).sum(), 1.0);
        let spinner = report.at("threads.1");
        assert_sampled(spinner.float("work_s"), 0.0);
        assert!(
            spinner.float("idle_s") > 0.1 && spinner.float("idle_s") > spinner.float("cpu_s") / 2.0,
            "{spinner}"
        );
        assert_eq!(thread_findings(&report), ["idle_threads"], "{}", program.display());
    }
}

#[test]
fn threads_bound_to_one_core_are_found() {
    let scratch = Scratch::new();
    let run = scratch.mprof(["-o", "out", "--sample", samplers()[0]]).launch(Mpi::open_mpi(), 1);
    run.args(["--bind-to", "hwthread"]).arg(team("-fopenmp")).args(["0.5", "0.5"]).succeeds();
    let report = scratch.report("out");
    assert_eq!(thread_findings(&report), ["threads_on_one_core"]);
    assert_sampled(report.findings("threads_on_one_core")[0].float("cost_s"), 0.5);
    assert!(report.float("ranks.0.counters.runnable_s") > 0.5, "{}", report["ranks"]);
}
