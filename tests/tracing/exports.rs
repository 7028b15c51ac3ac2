//! What the exports hold, and how they refuse.

use std::collections::BTreeMap;

use super::{FORMATS, Timeline, build, planted};
use crate::support::{Fields, MPROF, Mpi, Scratch, line_of};

const ROUNDS: u64 = 6;

fn traffic(mpi: &Mpi, options: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    let command = scratch.mprof(["--trace", "-o", "out"]).args(options).launch(mpi, 3);
    command.arg(build(mpi, "traffic")).arg(ROUNDS.to_string()).succeeds();
    scratch
}

#[test]
fn counts_and_bytes_equal_the_profiles_and_every_message_has_both_ends() {
    for mpi in Mpi::all() {
        // The trace must not depend on the rank files.
        let scratch = traffic(mpi, &["--discard-ranks"]);
        let report = scratch.report("out");
        assert!(scratch.rank_files("out").is_empty());
        assert!(!report.warns_of("trace"), "{mpi}: {:?}", report.warnings());
        for format in FORMATS {
            let timeline = Timeline::of(&scratch, format, &[]);
            assert_eq!(timeline.tracks(), ["rank 0", "rank 1", "rank 2"]);
            assert_eq!(timeline.0["nodes"]["rank 2"], report["ranks"][2]["host"]);
            for function in report.list("functions") {
                let name = function.text("name");
                assert_eq!(timeline.calls(name), function.int("calls"), "{mpi} {format} {name}");
            }
            for bytes in ["bytes_sent", "bytes_received"] {
                let traced: u64 =
                    timeline.0.list("slices").iter().filter_map(|slice| slice[bytes].as_u64()).sum();
                assert_eq!(traced, report.list("functions").iter().map(|row| row.int(bytes)).sum::<u64>());
            }

            assert_eq!(timeline.messages().len() as u64, 3 * 8 * ROUNDS, "{mpi} {format}");
            let mut pairs = BTreeMap::<_, [u64; 2]>::new();
            for message in timeline.messages() {
                let pair = pairs.entry((message.int("from"), message.int("to"))).or_default();
                *pair = [pair[0] + 1, pair[1] + message.int("bytes")];
            }
            assert_eq!(pairs, report.traffic(), "{mpi} {format}");
            let reversed = timeline.messages().iter().filter(|message| message["communicator"] == "reversed");
            assert_eq!(reversed.count() as u64, 3 * ROUNDS);

            assert_eq!(timeline.slices("round").len() as u64, 3 * ROUNDS);
            assert!(timeline.slices("MPI_Bcast").iter().all(|call| call["depth"] == 1));
            let site = format!("traffic.c:{}", line_of("tracing/programs/traffic.c", "second send"));
            let sends = timeline.slices("MPI_Send");
            let there = sends.iter().filter(|call| call.text("call_site").ends_with(&site));
            assert_eq!(there.count() as u64, 3 * ROUNDS, "{mpi} {format}: {}", sends[0]);
            for call in sends {
                let first = &call["call_path"][0];
                let (function, file, line) = (first.text("function"), first.text("file"), first.int("line"));
                assert_eq!(call["call_site"], format!("{function} {file}:{line}"), "{mpi} {format}");
            }
            if format == "otf2" {
                check_collectives(&timeline);
            }
        }
    }
}

fn check_collectives(timeline: &Timeline) {
    let all = timeline.0.list("collectives");
    let of = |operation: &str| all.iter().filter(|row| row["operation"] == operation).collect::<Vec<_>>();
    let counts = ["BCAST", "ALLREDUCE", "BARRIER"].map(|operation| of(operation).len() as u64);
    assert_eq!(counts, [3 * ROUNDS, 3 * ROUNDS, 3 * ROUNDS]);
    for row in of("BCAST") {
        let bytes = if row["track"] == "rank 2" { [32, 0] } else { [0, 32] };
        assert_eq!((row.int("root"), [row.int("sent"), row.int("received")]), (2, bytes));
        assert_eq!(row["communicator"], "reversed");
    }
}

#[test]
fn a_choice_of_ranks_keeps_the_messages_between_them() {
    let scratch = traffic(Mpi::open_mpi(), &[]);
    for format in FORMATS {
        let timeline = Timeline::of(&scratch, format, &["--ranks", "0,2"]);
        assert_eq!(timeline.tracks(), ["rank 0", "rank 2"]);
        // Six from 2 to 0, one from 0 to 2, and one from each to itself.
        assert_eq!(timeline.messages().len() as u64, 9 * ROUNDS, "{format}");
        assert_eq!(timeline.calls("MPI_Allreduce"), 2 * ROUNDS);
    }
}

#[test]
fn a_time_range_cuts_no_message_in_half() {
    let (scratch, _) = planted(&["--trace"], &["backlog", "60"]);
    let wall_s = scratch.report("out").float("job.wall_s");
    let [from, to] = [0.3, 0.8].map(|share| (share * wall_s).to_string());
    for format in FORMATS {
        let timeline = Timeline::of(&scratch, format, &["--from", &from, "--to", &to]);
        let (sends, messages) = (timeline.calls("MPI_Send"), timeline.messages().len() as u64);
        assert!(0 < messages && messages < sends && sends < 60, "{format}: {messages} of {sends}");
        assert_eq!(timeline.slices("all").len(), 2);
        assert!(timeline.slices("MPI_Barrier").iter().all(|call| call["depth"] == 1));
    }
}

#[test]
fn each_thread_has_its_track() {
    let (scratch, _) = planted(&["--trace"], &["threads"]);
    for format in FORMATS {
        let timeline = Timeline::of(&scratch, format, &[]);
        let tracks = ["rank 0 thread 0", "rank 0 thread 1", "rank 1 thread 0", "rank 1 thread 1"];
        assert_eq!(timeline.tracks(), tracks);
        assert_eq!(timeline.messages().len(), 2 * 2 * 20);
    }
}

#[test]
fn an_intercommunicator_carries_messages_and_collectives() {
    let (scratch, _) = planted(&["--trace"], &["bridge"]);
    assert_eq!(Timeline::of(&scratch, "perfetto", &[]).messages().len(), 1);
    // The Python package of OTF2 3.2 cannot read any intercommunicator's definition.
    scratch.mprof(["timeline", "out", "--format", "otf2", "-o", "view"]).succeeds();
    let printed = scratch.command("otf2-print").args(["-Werror", "view/traces.otf2"]).succeeds();
    let has =
        |words: &[&str]| printed.stdout.lines().any(|line| words.iter().all(|word| line.contains(word)));
    assert!(
        has(&["MPI_SEND ", r#"Receiver: 0 ("thread 0" <1>)"#, "intercommunicator", "Length: 555"]),
        "{printed}"
    );
    assert!(
        has(&["MPI_RECV ", r#"Sender: 0 ("thread 0" <0>)"#, "intercommunicator", "Length: 555"]),
        "{printed}"
    );
    assert!(has(&["BCAST", "Root: SELF", "Sent: 4"]), "{printed}");
    assert!(has(&["BCAST", r#"Root: 0 ("thread 0" <1>)"#, "Received: 4"]), "{printed}");
}

#[test]
fn ranks_are_grouped_by_node_and_messages_cross_between_their_clocks() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let body = r#"exec bwrap --dev-bind / / --unshare-uts --hostname "node$OMPI_COMM_WORLD_RANK" "$@""#;
    let job = scratch
        .mpirun(mpi, 2)
        .arg(scratch.script("on-node", body))
        .args([MPROF, "exec", "--trace", "-o", "out"]);
    job.arg(build(mpi, "planted")).args(["ping-pong", "100"]).succeeds();
    assert!(!scratch.report("out").warns_of("trace"));
    for format in FORMATS {
        let timeline = Timeline::of(&scratch, format, &[]);
        assert_eq!(timeline.0["nodes"], serde_json::json!({"rank 0": "node0", "rank 1": "node1"}));
        assert_eq!(timeline.messages().len(), 200);
    }
}

#[test]
fn bad_requests_get_a_cause_and_a_remedy_and_leave_nothing() {
    let (scratch, _) = planted(&["--trace"], &["ping-pong", "1"]);
    let refused = |args: &[&str], expected: &str| {
        let command = scratch.mprof(["timeline", "out"]).args(args).env("MPROF_OTF2_LIBRARY", "./absent.so");
        let output = command.run().exited_with(2);
        assert!(output.stderr.contains(expected), "{output}");
        assert!(!scratch.join("view").exists());
    };
    refused(&["--format", "otf2", "-o", "view"], "set MPROF_OTF2_LIBRARY");
    refused(&["--format", "perfetto", "-o", "view", "--ranks", "7"], "choose among 0-1");
    refused(&["--format", "perfetto", "-o", "view", "--from", "9999"], "earlier --from");
    refused(&["--format", "perfetto", "-o", "view", "--from", "2", "--to", "1"], "--from");
    refused(&["--format", "perfetto", "-o", "absent/view"], "cannot write absent/view");
    refused(&["--format", "perfetto", "-o", "out/profile.h5"], "another name");
    refused(&["--format", "perfetto", "-o", "/dev/full"], "No space left");

    let archive = || scratch.mprof(["timeline", "out", "--format", "otf2", "-o", "archive"]);
    archive().succeeds();
    assert!(archive().run().exited_with(2).stderr.contains("exists already"));
    assert!(scratch.join("archive/traces.otf2").exists());
    scratch.mprof(["timeline", "out", "--format", "otf2", "-o", "out.otf2"]).succeeds();
    assert!(scratch.join("out.otf2/traces.otf2").exists());

    std::fs::remove_dir_all(scratch.join("out/traces")).unwrap();
    refused(&["--format", "perfetto", "-o", "view"], "--trace");
}
