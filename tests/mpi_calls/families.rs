//! Each family of MPI functions, counted by the documented rules.

use super::known::{
    assert_same, check, check_program, exports, libraries_with, library_file, program, reported, stated,
};
use crate::support::{Fields, Mpi, Report, Scratch};

#[test]
fn point_to_point_calls_count_the_bytes_that_move() {
    for mpi in Mpi::all() {
        check(mpi, 3, "point_to_point");
    }
}

#[test]
fn collectives_count_their_significant_arguments_and_read_no_others() {
    for mpi in Mpi::all() {
        check(mpi, 3, "collectives");
    }
}

#[test]
fn intercommunicators_count_the_remote_group() {
    for mpi in Mpi::all() {
        check(mpi, 3, "intercommunicator");
    }
}

#[test]
fn neighbourhood_collectives_count_real_neighbours() {
    for mpi in Mpi::all() {
        check(mpi, 3, "neighbours");
    }
}

#[test]
fn derived_communicators_give_world_ranks_and_have_their_own_figures() {
    // Name, size and the integers in each message, as in communicators.c.
    let communicators = [
        ("copy", 4, 1),
        ("copy with hints", 4, 2),
        ("later copy", 4, 3),
        ("even", 2, 5),
        ("odd", 2, 6),
        ("workers", 3, 7),
        ("node", 4, 8),
        ("shuffled", 3, 9),
        ("shuffled again", 3, 10),
        ("column", 2, 11),
        ("grid", 4, 12),
        ("solitary", 1, 13),
    ];
    for mpi in Mpi::all() {
        let report = check(mpi, 4, "communicators").report;
        for (name, size, count) in communicators {
            let rows = report.rows("communicators", "name", name);
            let alike = if name == "column" { 2 } else { 1 };
            assert_eq!(rows.len(), alike, "{mpi}: {name} in {}", report["communicators"]);
            // MPI_COMM_SELF and its copies have one row for all ranks.
            let members = if name == "solitary" { 4 } else { size };
            for row in rows {
                // Each member gathers one integer from all, and passes on a message.
                let expected = [size, members * (1 + count) * 4, members * (size + count) * 4];
                let figures = [row.int("size"), row.int("bytes_sent"), row.int("bytes_received")];
                assert_eq!(figures, expected, "{mpi}: {name}");
                assert!(row.float("time_s.total") > 0.0, "{mpi}: {row}");
            }
        }
    }
}

#[test]
fn one_sided_access_has_its_own_traffic_table() {
    for mpi in Mpi::all() {
        let report = check(mpi, 3, "one_sided").report;
        let field = report.row("windows", "name", "field");
        let (sent, received) = (10 + 30 + 2 * 3 + 4 + 1 + 1 + 6 + 8 + 9, 20 + 4 + 5 + 1 + 1 + 1 + 7 + 9);
        let figures = [field.int("size"), field.int("bytes_sent"), field.int("bytes_received")];
        assert_eq!(figures, [3, 3 * sent * 4, 3 * received * 4], "{mpi}");
    }
}

#[test]
fn file_access_is_counted_by_file_name() {
    for mpi in Mpi::all() {
        let report = check(mpi, 2, "files").report;
        for (name, written, read) in [("field.dat", 2 * 105, 2 * 105), ("short.dat", 25, 20)] {
            let file = report.row("files", "name", name);
            assert_eq!(file.counted()[1..], [written * 4, read * 4], "{mpi}: {name}");
            assert!(file.float("time_s.total") > 0.0, "{mpi}: {file}");
        }
    }
}

#[test]
fn large_count_forms_count_as_their_plain_names() {
    let programs = [("point_to_point", 3), ("collectives", 3), ("neighbours", 3), ("one_sided", 3)];
    for mpi in libraries_with("MPI_Send_c") {
        for (name, ranks) in programs.into_iter().chain([("files", 2), ("mpi4_transfers", 2)]) {
            // Eager binding and a read-only table of addresses are the hard case for redirection.
            let program = program(mpi, name).flags(["-DLARGE", "-Wl,-z,now,-z,relro"]).build();
            check_program(mpi, ranks, program, &[]);
        }
    }
}

#[test]
fn non_blocking_exchanges_and_partitioned_messages_are_counted() {
    for mpi in libraries_with("MPI_Psend_init") {
        check(mpi, 2, "mpi4_transfers");
    }
}

#[test]
fn a_session_is_profiled_without_mpi_init() {
    for mpi in libraries_with("MPI_Session_init") {
        check(mpi, 2, "sessions");
    }
}

#[test]
fn the_calls_of_mpi_4_1_are_counted() {
    for mpi in Mpi::all() {
        let mut calls = program(mpi, "mpi41_calls");
        // The shim finds these functions in whichever library has them, so an older MPI gets them from ours.
        if !exports(library_file(mpi)).contains("MPI_Buffer_flush") {
            let newer = program(mpi, "mpi41_functions").shared("libnewer.so").build();
            calls = calls.flags(["-DOLDER_LIBRARY"]).flags([newer]);
        }
        check_program(mpi, 2, calls.build(), &[]);
    }
}

/// Debian builds MPICH for a transport that can neither spawn nor connect.
fn libraries_that_connect() -> impl Iterator<Item = &'static Mpi> {
    Mpi::all().filter(|mpi| mpi.name != Mpi::mpich().name)
}

/// Like `check`, over loopback, since shared memory does not reach another world. Leaves traffic unchecked.
fn check_connected(mpi: &Mpi, name: &str) -> Report {
    let scratch = Scratch::new();
    let command = scratch.mprof(["-o", "out"]).launch(mpi, 2).arg(program(mpi, name).build());
    let command = command.env("OMPI_MCA_btl", "self,tcp").env("OMPI_MCA_btl_tcp_if_include", "lo");
    command.env("I_MPI_FABRICS", "ofi").env("MPIR_CVAR_CH4_NETMOD", "ofi").succeeds();
    let report = scratch.report("out");
    let mut figures = reported(&report);
    figures.retain(|key, _| !key.starts_with("traffic"));
    assert_same(mpi, &stated(&scratch), &figures);
    report
}

#[test]
fn connections_through_ports_are_counted() {
    for mpi in libraries_that_connect() {
        check_connected(mpi, "ports");
    }
}

#[test]
fn spawned_worlds_are_kept_apart() {
    for mpi in libraries_that_connect() {
        let report = check_connected(mpi, "spawn");
        let place = |row: &serde_json::Value| (row.int("world"), row.int("rank"));
        let places: Vec<_> = report.list("ranks").iter().map(place).collect();
        assert_eq!(places, [(0, 0), (0, 1), (1, 0), (1, 1), (2, 0)], "{mpi}");
        assert_eq!(report["job"]["complete"], true, "{mpi}");

        // Messages between worlds must not be booked to ranks of the sender's own.
        let pair = |row: &serde_json::Value| ["world", "from", "to", "bytes"].map(|key| row.int(key));
        let traffic: Vec<_> = report.list("traffic").iter().map(pair).collect();
        assert_eq!(
            traffic,
            [[0, 0, 1, 4], [0, 1, 0, 4], [1, 0, 1, 80], [1, 1, 0, 80], [2, 0, 0, 40]],
            "{mpi}"
        );
    }
}
