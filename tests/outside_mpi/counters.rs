//! Counters against a known allocation, a known file and known CPU time.

use std::path::PathBuf;

use serde_json::Value;

use super::{has_perf_events, profile_one_rank, restricted};
use crate::support::{Fields, Mpi, Report, Scratch};

const MIB: f64 = (1 << 20) as f64;

fn resources() -> PathBuf {
    Mpi::open_mpi().compile("outside_mpi/programs/resources.c").flags(["-pthread"]).build()
}

fn counters(report: &Report) -> &Value {
    report.at("ranks.0.counters")
}

/// The MPI library adds a little to each.
#[track_caller]
fn assert_planted_resources(report: &Report) {
    let counters = counters(report);
    for (name, least, most) in
        [("max_rss_bytes", 198.0, 260.0), ("written_bytes", 30.0, 31.0), ("read_bytes", 60.0, 65.0)]
    {
        assert!((least..most).contains(&(counters.float(name) / MIB)), "{name} in {counters}");
    }
    let cpu_s = counters.float("user_s") + counters.float("system_s");
    assert!(cpu_s >= 0.58 && counters.float("user_s") < 1.0, "{counters}");
    assert!(counters.float("minor_faults") >= pages(), "{counters}");
    assert!(counters.float("threads") >= 2.0 && counters.float("voluntary_switches") >= 1.0, "{counters}");
}

fn pages() -> f64 {
    // SAFETY: the call takes no pointers.
    200.0 * MIB / unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as f64
}

#[test]
fn memory_files_and_events_of_all_threads_are_counted() {
    let (_scratch, report) = profile_one_rank(&["--counters", "page-faults,task-clock"], resources(), &[]);
    assert_planted_resources(&report);

    let memory: Vec<f64> =
        report.list("series").iter().map(|point| point.float("max_rss_bytes") / MIB).collect();
    assert!(memory.iter().any(|&mib| mib > 198.0) && *memory.last().unwrap() < 60.0, "{memory:?}");
    assert!(report.list("series").last().unwrap().float("mean_cpus") < 0.5);

    let counters = counters(&report);
    if has_perf_events() {
        // Each of the two threads causes half.
        assert!((0.95..1.2).contains(&(counters.float("page_faults") / pages())), "{counters}");
        assert!(counters.float("task_clock_s") >= 0.58, "{counters}");
    } else {
        assert!(counters["page_faults"].is_null() && report.warns_of("page_faults"));
    }
    match mprof_keeper::counter_rights().hardware_events {
        Ok(()) => assert!(counters.float("instructions_per_cycle") > 0.0),
        Err(reason) => assert!(counters.at("cycles").is_null() && report.warns_of(&reason)),
    }
}

#[test]
fn without_perf_events_or_pidfds_a_killed_rank_keeps_its_counters_and_the_rest_is_null() {
    let scratch = Scratch::new();
    let output = restricted(&scratch, &["--counters", "page-faults"], 1).arg(resources()).arg("kill").run();
    let report = scratch.report("out");
    assert_eq!(report.states(), ["died"]);
    assert_planted_resources(&report);
    for name in ["cycles", "instructions_per_cycle", "page_faults"] {
        assert!(counters(&report).at(name).is_null(), "{name}");
    }
    assert_eq!(report.warnings().iter().filter(|warning| warning.contains("cycles")).count(), 1);
    assert!(output.stderr.contains("--sample timer"), "{output}");
}

#[test]
fn an_unknown_event_is_refused_before_the_job_starts() {
    let scratch = Scratch::new();
    let output = scratch.mprof(["--counters", "cycles,brnach-misses", "touch", "ran"]).run().exited_with(2);
    assert!(output.stderr.contains("brnach-misses") && output.stderr.contains("branch-misses"), "{output}");
    assert!(!scratch.join("ran").exists());
}
