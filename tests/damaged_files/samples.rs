//! The sample run of every released format still opens, and all of it is still read.

use std::collections::BTreeSet;
use std::fs;

use mprof_store::profile::{self, Reader};
use mprof_store::{FORMAT_VERSION, rank};

use crate::support::{Fields, Mpi, Report, Scratch, in_tests, line_of};

/// A copy of each sample, as `run`.
fn samples() -> impl Iterator<Item = Scratch> {
    (1..=FORMAT_VERSION).map(|version| {
        let scratch = Scratch::new();
        scratch
            .command("cp")
            .arg("-R")
            .arg(in_tests(format!("samples/format-{version}")))
            .arg("run")
            .succeeds();
        scratch
    })
}

/// A sample is `tests/samples/ring.c` on 3 ranks.
#[track_caller]
fn assert_is_the_ring(report: &Report) {
    assert_eq!(report.states(), ["finalized"; 3]);
    assert_eq!(report["job"]["exit_status"], 0);
    assert_eq!(report.counts("MPI_Sendrecv"), [3 * 50, 3 * 50 * 800, 3 * 50 * 800]);
    assert_eq!(report.counts("MPI_Allreduce"), [3 * 5, 3 * 5 * 8, 3 * 5 * 8]);
    assert_eq!(report.counts("MPI_Bcast"), [3, 4, 2 * 4]);
    assert_eq!(report.traffic(), [(0, 1), (1, 2), (2, 0)].map(|pair| (pair, [50, 50 * 800])).into());
}

#[test]
fn every_sample_opens_and_merges_with_its_trace() {
    for scratch in samples() {
        let stored = scratch.report("run/profile.h5");
        assert_is_the_ring(&stored);
        let site = stored.sites("MPI_Sendrecv")[0];
        assert_eq!(
            (site.text("caller"), site.int("line")),
            ("main", line_of("samples/ring.c", "MPI_Sendrecv"))
        );
        let one_rank = scratch.mprof(["report", "run/profile.h5", "--rank", "2"]).succeeds();
        assert!(one_rank.stdout.contains("MPI_Sendrecv"), "{one_rank}");

        let profile = || profile::read(&scratch.join("run/profile.h5")).unwrap();
        let events = profile().overview.grid.events;
        fs::remove_file(scratch.join("run/profile.h5")).unwrap();
        let merged = scratch.report("run");
        assert_is_the_ring(&merged);
        assert_eq!(merged.float("job.wall_s"), stored.float("job.wall_s"));
        assert!(profile().job.waits_measured, "{:?}", merged.warnings());
        assert_eq!(profile().overview.grid.events, events);
        scratch.mprof(["timeline", "run", "--format", "perfetto", "-o", "timeline"]).succeeds();
    }
}

/// A column that the reader no longer finds reads as 0, with no error. So each file is read and written
/// again, and h5py looks for every old column in the result. That covers empty tables too. Checksums and the
/// outline describe the bytes of one file, and hold no figure.
#[test]
fn no_table_or_column_of_a_sample_is_lost_in_reading() {
    let lost_columns = r#"
import h5py, json, sys
with h5py.File(sys.argv[1]) as old, h5py.File(sys.argv[2]) as new:
    def seen(file, table, column):
        if table in file and column in file[table].dtype.names:
            return file[table].dtype[column], repr(file[table][:][column].tolist())
    columns = [(table, column) for table in old if not table.endswith((".checksums", "outline")) for column in old[table].dtype.names]
    print(json.dumps({"compared": len(columns), "lost": [at for at in columns if seen(old, *at) != seen(new, *at)]}))
"#;
    for scratch in samples() {
        let again = scratch.join("again.h5");
        let assert_nothing_lost = |file: &std::path::Path| {
            let found = scratch.python(lost_columns).arg(file).arg(&again).succeeds().json();
            assert!(found.int("compared") > 100 && found.list("lost").is_empty(), "{file:?}: {found}");
        };
        let rank_file = &scratch.rank_files("run")[1];
        rank::write(&again, &rank::read(rank_file).unwrap()).unwrap();
        assert_nothing_lost(rank_file);

        let path = scratch.join("run/profile.h5");
        let reader = Reader::open(&path).unwrap();
        let whole = reader.profile().unwrap();
        let rank_sites = whole.ranks.iter().flat_map(|rank| reader.rank_sites(rank).unwrap());
        profile::write(&again, &whole, rank_sites).unwrap();
        assert_nothing_lost(&path);
    }
}

/// An h5py script that was written for a sample finds the same tables and columns, in their places, in today's files.
#[test]
fn a_new_run_has_the_columns_of_every_sample() {
    let columns = r#"
import h5py, json, sys
def columns(path):
    with h5py.File(path) as file:
        def kind(column):
            return "text" if h5py.check_string_dtype(column) else column.str
        tables = [table for table in file if not table.endswith(".checksums")]
        found = [
            f"{table} {position} {name} {kind(file[table].dtype[name])}"
            for table in tables for position, name in enumerate(file[table].dtype.names)
        ]
        return found + [f"attribute {name}" for name in file.attrs]
print(json.dumps([f"{number} {column}" for number, path in enumerate(sys.argv[1:]) for column in columns(path)]))
"#;
    let columns_of = |scratch: &Scratch, run: &str| -> BTreeSet<String> {
        let files = [scratch.rank_files(run).remove(0), scratch.join(run).join("profile.h5")];
        serde_json::from_value(scratch.python(columns).args(files).succeeds().json()).unwrap()
    };
    let mpi = Mpi::open_mpi();
    let job = mpi.profile(3, mpi.build("samples/ring.c"), &[]);
    let new = columns_of(&job.scratch, "out");
    for (version, scratch) in (1..).zip(samples()) {
        let old = columns_of(&scratch, "run");
        let lost = Vec::from_iter(old.difference(&new));
        assert!(old.len() > 200 && lost.is_empty(), "format {version} had {lost:?}");
    }
}

/// `csv-headers.txt` has a line for each table, as the sample's own release printed it.
#[test]
fn new_columns_of_csv_come_after_the_released_ones() {
    let scratch = samples().next().unwrap();
    let released = fs::read_to_string(in_tests("samples/csv-headers.txt")).unwrap();
    assert!(released.lines().count() > 15);
    for (table, header) in released.lines().map(|line| line.split_once(' ').unwrap()) {
        let csv = scratch
            .mprof(["report", "run/profile.h5", "--format", "csv", "--table", table])
            .succeeds()
            .stdout;
        assert!(csv.starts_with(header), "{table}: {csv}");
    }
}

#[test]
fn a_profile_of_a_newer_format_is_refused_with_the_remedy() {
    let scratch = samples().next().unwrap();
    super::edit(
        &scratch,
        &scratch.join("run/profile.h5"),
        &format!("f.attrs['format_version'] = {FORMAT_VERSION} + 1"),
    );
    let output = scratch.mprof(["report", "run/profile.h5"]).run().exited_with(2);
    assert!(output.stderr.contains("profile.h5") && output.stderr.contains("use a newer mprof"), "{output}");
}
