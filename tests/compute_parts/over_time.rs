//! Each part lies where the program had it, without a trace, and in a killed job too.

use serde_json::Value;

use super::{figures, file, program};
use crate::support::{Fields, Mpi, Scratch};
use crate::tracing::{FORMATS, Timeline};

#[test]
fn phases_show_with_their_parts_hot_functions_and_calls() {
    for arguments in [&[][..], &["killed"]] {
        let scratch = Scratch::new();
        let output = scratch
            .mprof(["-o", "out"])
            .launch(Mpi::open_mpi(), 2)
            .arg(program("phases.c").build())
            .args(arguments)
            .run();
        let (report, ends) = (scratch.report("out"), figures(&output.stdout));
        assert_eq!(report["job"]["complete"], arguments.is_empty());
        let intervals = report.list("over_time");
        assert!(
            intervals.len() <= 64 && intervals.windows(2).all(|pair| pair[0]["to_s"] == pair[1]["from_s"])
        );

        let mut from_s = 0.0;
        for (part, call) in [("work_s", "MPI_Barrier"), ("io_s", "MPI_Bcast"), ("blocked_s", "MPI_Allreduce")]
        {
            // The keeper looks ten times a second, so the edges of a phase are blurred.
            let is_within =
                |row: &&Value| row.float("from_s") > from_s + 0.25 && row.float("to_s") < ends[part] - 0.25;
            let rows = |table| Vec::from_iter(report.list(table).iter().filter(is_within));
            let share = |rank: u32, keys: &[&str]| {
                let own =
                    Vec::from_iter(rows("rank_over_time").into_iter().filter(|row| row["rank"] == rank));
                let time_s: f64 = own.iter().flat_map(|row| keys.iter().map(|key| row.float(key))).sum();
                time_s / own.iter().map(|row| row.float("to_s") - row.float("from_s")).sum::<f64>()
            };
            let shares = [share(0, &[part, "no_cpu_s"]), share(1, &["mpi_s"])];
            assert!(shares.iter().all(|share| (0.9..1.01).contains(share)), "{part}: {shares:?} {output}");
            assert!(rows("over_time").iter().all(|row| row["mpi_s"]["max_rank"] == 1));
            let hot = rows("hot_over_time");
            assert!(hot.iter().any(|row| row["call"] == call), "{call}: {hot:?}");
            assert_eq!(hot.iter().any(|row| row["function"] == "relax"), part == "work_s", "{part}: {hot:?}");
            from_s = ends[part];
        }
    }
}

#[test]
fn a_trace_has_the_calls_on_files() {
    let scratch = Scratch::new();
    scratch
        .mprof(["-o", "out", "--trace"])
        .launch(Mpi::open_mpi(), 1)
        .arg(program("streams.c").build())
        .succeeds();
    let name = file(&scratch.report("out"), "binary.0000")["path"].clone();
    for format in FORMATS {
        let timeline = Timeline::of(&scratch, format, &[]);
        let writes = timeline.slices("write");
        assert!(
            writes.len() == 101 && writes.iter().all(|call| call["file"] == name),
            "{format}: {writes:?}"
        );
        assert_eq!(writes.iter().map(|call| call.int("bytes_sent")).sum::<u64>(), 101_600);
    }
}
