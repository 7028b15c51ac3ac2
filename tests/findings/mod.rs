//! Planted delays: the right rank, the right site and the right amount of waiting, and no false alarm.

mod causes;

use serde_json::Value;

use crate::command_line::steps::skipped_without_root;
use crate::support::{Fields, MPROF, Mpi, Report, Scratch, in_tests, line_of};

const SOURCE: &str = "findings/programs/planted.c";
const STEPS: f64 = 4.0;
const DELAY_S: f64 = 0.6;
const PLANTED_S: f64 = STEPS * DELAY_S;
const LARGE: &str = "4000000";

fn run(mpi: &Mpi, ranks: u32, args: &[&str]) -> Report {
    mpi.profile(ranks, mpi.build(SOURCE), args).report
}

/// Within 10% of that share of all that was planted.
#[track_caller]
fn assert_near(measured_s: f64, share: f64) {
    let planted_s = share * PLANTED_S;
    assert!((measured_s - planted_s).abs() <= 0.1 * planted_s, "{measured_s} s for {planted_s} s planted");
}

#[track_caller]
fn assert_waits(report: &Report, shares: &[f64]) {
    for (rank, &share) in report.list("ranks").iter().zip(shares) {
        let (low, upper) = (rank.float("wait_s"), rank.float("wait_upper_s"));
        assert!(low <= upper && upper <= rank.float("mpi_s"), "{rank}");
        if share == 0.0 {
            assert!(low <= 0.1 * PLANTED_S, "{rank}");
        } else {
            assert_near(low, share);
        }
    }
}

/// A cure would save the mean of the ranks' waiting.
#[track_caller]
fn assert_cost(finding: &Value, share: f64) {
    assert_near(finding.float("cost_s"), share);
}

#[track_caller]
fn assert_most_waiting_at(report: &Report, marker: &str) {
    let waited = |site: &&Value| site.float("wait_s.total");
    let site =
        report.list("sites").iter().max_by(|one, other| waited(one).total_cmp(&waited(other))).unwrap();
    assert_eq!(site.int("line"), line_of(SOURCE, marker), "{site}");
}

fn blames(report: &Report) -> Vec<&Value> {
    [report.findings("load_imbalance"), report.findings("late_sender")].concat()
}

/// The costliest finding about waiting is of this kind, and names these ranks.
#[track_caller]
fn verdict<'a>(report: &'a Report, kind: &str, ranks: &[u64]) -> &'a Value {
    let finding = blames(report).into_iter().max_by(|a, b| a.float("cost_s").total_cmp(&b.float("cost_s")));
    let finding =
        finding.unwrap_or_else(|| panic!("no blame in {} for {}", report["findings"], report["ranks"]));
    assert_eq!((finding.text("kind"), &finding["ranks"]), (kind, &Value::from(ranks)), "{finding}");
    finding
}

#[track_caller]
fn assert_names_line(finding: &Value, marker: &str) {
    let place = format!("planted.c:{}", line_of(SOURCE, marker));
    assert!(finding.text("text").contains(&place), "no {place} in {finding}");
}

#[test]
fn rank_late_for_a_collective_is_named_with_its_stretch_and_the_efficiencies_follow() {
    for mpi in Mpi::all() {
        let report = run(mpi, 3, &["collective"]);
        assert_waits(&report, &[1.0, 1.0, 0.0]);
        assert_most_waiting_at(&report, "// the reduction");
        let finding = verdict(&report, "load_imbalance", &[2]);
        assert_cost(finding, 2.0 / 3.0);
        assert_names_line(finding, "// before the delay");
        assert!(finding.text("text").contains("in code that ran 4 times"), "{finding}");
        assert!((0.3..0.367).contains(&report.float("efficiency.load_balance")));
        let product = report.float("efficiency.load_balance") * report.float("efficiency.communication");
        assert!((report.float("efficiency.parallel") - product).abs() < 1e-6);
    }
}

#[test]
fn late_sender_is_told_from_a_large_message() {
    for mpi in Mpi::all() {
        for (pattern, bytes, late, marker) in [
            ("blocking", "8", 0, "// the receive"),
            ("blocking", LARGE, 0, "// the receive"),
            ("nonblocking", LARGE, 1, "// the completion"),
            ("broadcast", LARGE, 1, "// the broadcast"),
        ] {
            let report = run(mpi, 2, &[pattern, bytes]);
            assert_waits(&report, &[late as f64, 1.0 - late as f64]);
            assert_most_waiting_at(&report, marker);
            verdict(&report, "load_imbalance", &[late]);
        }
    }
}

#[test]
fn ranks_late_in_turn_are_found_although_their_totals_are_even() {
    for mpi in Mpi::all() {
        let report = run(mpi, 2, &["in_turn"]);
        assert!(report.float("efficiency.load_balance") > 0.9);
        assert_waits(&report, &[0.5, 0.5]);
        let finding = verdict(&report, "load_imbalance", &[0, 1]);
        assert_cost(finding, 0.5);
        assert_names_line(finding, "// before the delay");
    }
}

#[test]
fn ranks_slow_in_different_phases_are_both_named() {
    for mpi in Mpi::all() {
        let report = run(mpi, 4, &["in_phases"]);
        assert_cost(verdict(&report, "load_imbalance", &[1, 3]), 0.75);
    }
}

#[test]
fn delay_down_a_chain_is_traced_to_its_start() {
    for mpi in Mpi::all() {
        let report = run(mpi, 4, &["chain"]);
        assert_waits(&report, &[0.0, 1.0, 1.0, 1.0]);
        assert_most_waiting_at(&report, "// the link");
        let finding = verdict(&report, "load_imbalance", &[0]);
        assert!(finding.text("text").contains("3 steps from rank 0 to rank 3"), "{finding}");
    }
}

#[test]
fn equal_work_done_one_after_another_is_a_late_sender() {
    for mpi in Mpi::all() {
        let report = run(mpi, 2, &["one_after_another"]);
        assert_waits(&report, &[1.0, 1.0]);
        let finding = verdict(&report, "late_sender", &[0]);
        assert_cost(finding, 1.0);
        assert_names_line(finding, "// the late send");
        assert_names_line(finding, "// the hand-over");
    }
}

#[test]
fn spinning_on_a_test_is_waiting() {
    for mpi in Mpi::all() {
        let report = run(mpi, 2, &["polling"]);
        assert_waits(&report, &[0.0, 1.0]);
        verdict(&report, "load_imbalance", &[0]);
        assert_eq!(report.row("findings", "kind", "polling")["ranks"], Value::from([1]));
        assert_most_waiting_at(&report, "// the poll");
    }
}

#[test]
fn healthy_exchange_of_large_messages_is_blamed_for_no_waiting() {
    for mpi in Mpi::all() {
        let report = run(mpi, 2, &["healthy", LARGE]);
        assert_waits(&report, &[0.0, 0.0]);
        assert_eq!(blames(&report), [] as [&Value; 0]);
        assert_eq!(report.findings("leaked_handles"), [] as [&Value; 0]);
    }
}

#[test]
fn funnel_small_messages_and_leaks_are_found() {
    let mpi = Mpi::open_mpi();
    assert_eq!(run(mpi, 4, &["funnel"]).row("findings", "kind", "funnel")["ranks"], Value::from([0]));
    assert_names_line(run(mpi, 1, &["small_messages"]).row("findings", "kind", "small_messages"), "// tiny");
    let report = run(mpi, 2, &["leaks"]);
    let finding = report.row("findings", "kind", "leaked_handles");
    assert_eq!(finding["ranks"], Value::from([1]));
    assert!(finding.text("text").contains("left 4 communicators, 4 datatypes and 4 requests"), "{finding}");
}

#[test]
fn barriers_that_keep_delays_from_averaging_out_are_costly() {
    let report = run(Mpi::open_mpi(), 2, &["barriers"]);
    let finding = report.row("findings", "kind", "barriers");
    assert_cost(finding, 0.5);
    assert_names_line(finding, "// the barrier after the delay");
}

#[test]
fn the_only_rank_that_writes_is_named_with_its_call() {
    let report = run(Mpi::open_mpi(), 2, &["one_writer", LARGE]);
    let finding = report.row("findings", "kind", "serial_io");
    assert_eq!(finding["ranks"], Value::from([1]));
    assert_names_line(finding, "// the write");
}

#[test]
fn a_rank_that_starts_late_and_ranks_on_one_cpu_are_named() {
    let (mpi, scratch) = (Mpi::open_mpi(), Scratch::new());
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let cpu = (0..).find(|&cpu| allowed.is_set(cpu)).unwrap();
    let script = format!(r#"sleep $((6 * OMPI_COMM_WORLD_RANK)); exec taskset -c {cpu} "$0" leaks"#);
    scratch.mprof(["-o", "out"]).launch(mpi, 2).args(["sh", "-c", &script]).arg(mpi.build(SOURCE)).succeeds();
    let report = scratch.report("out");
    assert_eq!(report.row("findings", "kind", "start_up")["ranks"], Value::from([1]));
    let crowded = report.row("findings", "kind", "oversubscribed");
    assert!(crowded.text("text").contains("2 ranks shared 1 CPU"), "{crowded}");
}

#[test]
fn slow_ranks_that_fill_a_slurm_node_point_at_it() {
    if skipped_without_root() {
        return;
    }
    let (mpi, scratch) = (Mpi::open_mpi(), Scratch::new());
    let srun =
        scratch.in_slurm(MPROF).args(["-o", "out", "srun", "-N2", "--ntasks-per-node=2", mpi.srun_option()]);
    srun.env("OMPI_MCA_btl", "self,tcp")
        .env("OMPI_MCA_btl_tcp_if_include", "lo")
        .arg(mpi.build(SOURCE))
        .arg("upper_half")
        .succeeds();
    let report = scratch.report("out");
    let finding = verdict(&report, "load_imbalance", &[2, 3]);
    assert!(finding.text("text").contains("share node n2, and all its ranks are slow"), "{finding}");
}

#[test]
fn lopsided_lammps_blames_the_rank_with_the_atoms() {
    let scratch = Scratch::new();
    let input = std::fs::read_to_string(in_tests("inputs/in.lopsided")).unwrap();
    let input = scratch.write("in.short", input.replace("run             500", "run 150"));
    let lammps = ["lmp", "-log", "none", "-in"];
    scratch.mprof(["-o", "out"]).launch(Mpi::open_mpi(), 2).args(lammps).arg(input).succeeds();
    let report = scratch.report("out");
    // One of two ranks has all the work, so even work would halve the time.
    let share = verdict(&report, "load_imbalance", &[0]).float("cost_s") / report.float("job.wall_s");
    assert!((0.4..=0.5).contains(&share), "{share}");
    if crate::outside_mpi::has_perf_events() {
        let text = verdict(&report, "load_imbalance", &[0]).text("text");
        assert!(text.contains("PairLJCut::compute"), "{text}");
        assert_eq!(report.text("hotspots.0.function"), "LAMMPS_NS::PairLJCut::compute");
    }
}

#[test]
fn names_outlive_a_rebuild_once_a_profile_has_them() {
    let (mpi, scratch) = (Mpi::open_mpi(), Scratch::new());
    let program = scratch.install(mpi.build(SOURCE), "solver");
    scratch.mprof(["-o", "out"]).launch(mpi, 1).arg(&program).arg("small_messages").succeeds();
    let before = scratch.report("out");
    assert_eq!(before.sites("MPI_Sendrecv")[0].int("line"), line_of(SOURCE, "// tiny"));

    scratch.install(mpi.build("hangs/programs/hang.c"), "solver");
    for _ in 0..2 {
        scratch.mprof(["merge", "out"]).succeeds();
        assert_eq!(scratch.report("out"), before);
    }

    std::fs::remove_file(scratch.join("out/profile.h5")).unwrap();
    std::fs::remove_file(program).unwrap();
    let after = scratch.report("out");
    assert!(after.warns_of("solver is gone"), "{:?}", after.warnings());
    assert_eq!(after.sites("MPI_Sendrecv")[0]["line"], Value::Null);
}
