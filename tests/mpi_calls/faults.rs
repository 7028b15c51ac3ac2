//! Legal programs that users have seen other profilers miscount or break.

use super::known::{assert_same, check, program, reported, stated};
use crate::support::{Fields, Mpi, Scratch};
use crate::tracing::Timeline;

#[test]
fn erroneous_calls_return_their_own_error_and_move_nothing() {
    for mpi in Mpi::all() {
        check(mpi, 2, "errors");
    }
}

#[test]
fn short_messages_count_what_arrived_through_every_completion_call() {
    for mpi in Mpi::all() {
        check(mpi, 2, "completion");
    }
}

#[test]
fn freed_reused_shared_and_cancelled_handles_keep_their_bytes_apart() {
    for mpi in Mpi::all() {
        check(mpi, 3, "handles");
    }
}

#[test]
fn calls_in_a_loop_are_exact_as_their_sizes_partners_and_order_change() {
    for mpi in Mpi::all() {
        check(mpi, 3, "repeated");
    }
}

#[test]
fn the_trace_of_such_a_loop_has_each_call_with_its_bytes() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        scratch
            .mprof(["--trace", "-o", "out"])
            .launch(mpi, 3)
            .arg(program(mpi, "repeated").build())
            .succeeds();
        let stated = stated(&scratch);
        assert_same(mpi, &stated, &reported(&scratch.report("out")));
        let timeline = Timeline::of(&scratch, "perfetto", &[]);
        let functions = stated.iter().filter_map(|(key, sums)| Some((key.strip_prefix("function ")?, sums)));
        let mut received = [0, 0];
        for (name, expected) in functions {
            let sum = |key: &str| timeline.slices(name).iter().filter_map(|call| call[key].as_u64()).sum();
            assert_eq!([timeline.calls(name), sum("bytes_sent")], expected[..2], "{mpi} {name}");
            received = [received[0] + sum("bytes_received"), received[1] + expected[2]];
        }
        // A timeline has a request's bytes at the call that completes it.
        assert_eq!(received[0], received[1], "{mpi}");
    }
}

fn assert_memory_stays_flat(mpi: &Mpi, requests: &str) {
    let scratch = Scratch::new();
    let command = scratch.mprof(["-o", "out"]).launch(mpi, 1).arg(program(mpi, "many_requests").build());
    let growth_kib: u64 = command.arg(requests).time_limit(1800).succeeds().stdout.trim().parse().unwrap();
    assert!(growth_kib < 1024, "{mpi}: grew by {growth_kib} KiB over {requests} requests");
    assert_same(mpi, &stated(&scratch), &reported(&scratch.report("out")));
}

#[test]
fn memory_stays_flat_over_two_million_requests() {
    for mpi in Mpi::all() {
        assert_memory_stays_flat(mpi, "2000000");
    }
}

#[test]
#[ignore = "slow; scripts/test-all-libraries runs it"]
fn memory_stays_flat_over_a_hundred_million_requests() {
    assert_memory_stays_flat(Mpi::open_mpi(), "100000000");
}

#[test]
fn concurrent_and_short_lived_threads_are_counted_exactly() {
    for mpi in Mpi::all() {
        // Four threads wait at once, so their sum would be above the wall time; `check` refuses that.
        let report = check(mpi, 2, "threads").report;
        let waiting = report.function("MPI_Wait").float("time_s.min");
        assert!(report.list("ranks").iter().all(|rank| rank.float("mpi_s") >= waiting / 8.0), "{mpi}");
    }
}

#[test]
fn messages_and_totals_above_4_gib_are_exact() {
    for mpi in Mpi::all() {
        let report = check(mpi, 2, "huge").report;
        assert_eq!(report.counts("MPI_Recv"), [1, 0, (4 << 30) + 24], "{mpi}");
    }
}

#[test]
fn calls_inside_callbacks_do_not_count() {
    for mpi in Mpi::all() {
        check(mpi, 2, "callbacks");
    }
}

#[test]
fn namesakes_and_types_freed_in_use_change_nothing() {
    for mpi in Mpi::all() {
        let namesake = program(mpi, "namesake").shared("libnamesake.so").build();
        let report = mpi.profile(2, program(mpi, "unusual").flags([namesake]).build(), &[]).report;
        assert_eq!(report.counts("MPI_Init_thread"), [2, 0, 0], "{mpi}");
        assert_eq!(report.counts("MPI_Ssend"), [1, 2 * 3 * 4, 0], "{mpi}");
        assert!(report.findings("leaked_handles").is_empty(), "{mpi}");
    }
}

#[test]
fn a_wait_weighs_its_own_requests_and_not_sends_that_ended_elsewhere() {
    let size_classes = "
import h5py, sys
with h5py.File(sys.argv[1]) as file:
    names = file['functions']['name']
    print(*sorted((names[slot['function']].decode(), int(slot['size_class'])) for slot in file['slots']
                  if names[slot['function']].startswith(b'MPI_Wait')))
";
    for mpi in Mpi::all() {
        let scratch = mpi.profile(1, program(mpi, "finished_sends").build(), &[]).scratch;
        let output = scratch.python(size_classes).args(scratch.rank_files("out")).succeeds();
        // 4 bytes have 3 bits, and twice 128 bytes have 9.
        assert_eq!(output.stdout, "('MPI_Wait', 3) ('MPI_Waitall', 9)\n", "{mpi}");
    }
}

#[test]
fn calls_in_a_pause_end_a_run_of_failed_polls() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        scratch.mprof(["-o", "out"]).launch(mpi, 1).arg(program(mpi, "paused_after_poll").build()).run();
        let rank = &scratch.report("out")["ranks"][0];
        assert!(rank["state"] == "died" && rank["in_call"].is_null(), "{mpi}: {rank}");
    }
}
