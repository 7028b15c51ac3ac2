//! Files that other tools have compressed open, and those that would unpack without end do not.

use std::fs;
use std::path::{Path, PathBuf};

use mprof_store::terms::Line;
use mprof_store::{profile, rank};

use super::{MODEL, assert_lacks, edit, merge, name};
use crate::large_runs::{Model, generate};
use crate::support::{MPROF, Scratch, in_tests};

const AS_IN_THE_MANUAL: [&str; 9] = ["--latest", "-m", "1", "-l", "CHUNK=4096", "-f", "SHUF", "-f", "GZIP=6"];
const REPACKINGS: [&[&str]; 6] = [
    &[],
    &["-m", "1", "-f", "GZIP=6"],
    &["-m", "1", "-f", "SHUF", "-f", "GZIP=9", "-f", "FLET", "--latest"],
    &["-m", "1", "-f", "GZIP=1", "-l", "CHUNK=100"],
    &["-f", "NONE", "-l", "CONTI"],
    &["--native"],
];

/// The copy is `copy.h5`.
fn repack(scratch: &Scratch, file: &Path, options: &[&str]) -> PathBuf {
    scratch.command("h5repack").args(options).arg(file).arg("copy.h5").succeeds();
    scratch.join("copy.h5")
}

fn whole_profile(path: &Path) -> (profile::Profile, Vec<profile::RankSite>) {
    let reader = profile::Reader::open(path).unwrap();
    let profile = reader.profile().unwrap();
    let rank_sites = profile.ranks.iter().flat_map(|rank| reader.rank_sites(rank).unwrap()).collect();
    (profile, rank_sites)
}

#[test]
fn whatever_h5repack_makes_of_a_file_reads_the_same() {
    let (scratch, model) = (Scratch::new(), Model::new(200));
    let files = generate(&scratch, "run", model);
    // One long line among short ones makes the column a variable-length string, in the profile too.
    let mut file = model.rank_file(0);
    file.command = (0..20).map(|row| Line { text: "é".repeat(if row == 3 { 5000 } else { row }) }).collect();
    rank::write(&files[0], &file).unwrap();
    merge(&scratch);
    scratch.command("cp").arg("-R").arg(in_tests("samples/format-1")).arg("old").succeeds();

    for options in REPACKINGS {
        for file in [&files[0], &scratch.rank_files("old")[0]] {
            let copy = rank::read(&repack(&scratch, file, options));
            assert!(copy.unwrap() == rank::read(file).unwrap(), "{file:?} {options:?}");
        }
        for file in ["run/profile.h5", "old/profile.h5"].map(|name| scratch.join(name)) {
            let copy = whole_profile(&repack(&scratch, &file, options));
            assert!(format!("{copy:?}") == format!("{:?}", whole_profile(&file)), "{file:?} {options:?}");
        }
    }

    let (size, profile) = (|file: &Path| fs::metadata(file).unwrap().len(), scratch.join("run/profile.h5"));
    assert!(size(&repack(&scratch, &profile, &AS_IN_THE_MANUAL)) < size(&profile) / 2);
    fs::rename(repack(&scratch, &files[1], &AS_IN_THE_MANUAL), &files[1]).unwrap();
    assert_lacks(&merge(&scratch).1, model, &[]);
}

/// Python that replaces `table` by an empty one of its type, with these arguments of `create_dataset`.
fn remake(table: &str, arguments: &str) -> String {
    format!(
        "old = f['{table}']; rows, notes = old[:], dict(old.attrs); del f['{table}']; \
         t = f.create_dataset('{table}', dtype=rows.dtype, {arguments}); t.attrs.update(notes); \
         import zlib; zeros = lambda length: zlib.compress(bytes(length))"
    )
}

/// Two gigabytes of rows, in a file of two megabytes.
fn bomb(table: &str) -> String {
    remake(table, "shape=(2**31 // rows.itemsize,), chunks=(2**15,), compression='gzip'")
        + "; chunk = zeros(2**15 * rows.itemsize); \
           [t.id.write_direct_chunk((row,), chunk) for row in range(0, len(t), 2**15)]"
}

#[test]
fn a_compressed_rank_file_is_checked_like_any_other() {
    let slots = |arguments| remake("slots", arguments);
    let faults = [
        ("checksum", slots("shape=rows.shape, compression='gzip'") + "; rows['calls'][0] += 1; t[:] = rows"),
        ("checksum", slots("shape=rows.shape, compression='gzip'")),
        ("absurd", bomb("slots")),
        ("absurd", slots("shape=rows.shape, maxshape=(None,), chunks=(2**24,), compression='gzip'")),
        (
            "bomb",
            slots("shape=rows.shape, chunks=rows.shape, compression='gzip'")
                + "; t.id.write_direct_chunk((0,), zeros(10**7))",
        ),
        (
            "h5repack",
            slots("shape=rows.shape, chunks=rows.shape, compression=32015, allow_unknown_filter=True")
                + "; t.id.write_direct_chunk((0,), bytes(9))",
        ),
    ];
    let scratch = Scratch::new();
    let files = generate(&scratch, "run", MODEL);
    faults.iter().zip(&files).for_each(|((_, statements), file)| edit(&scratch, file, statements));
    edit(&scratch, &files[9], &(slots("shape=rows.shape, compression='lzf'") + "; t[:] = rows"));

    let report = merge(&scratch).1;
    assert_lacks(&report, MODEL, &Vec::from_iter(0..faults.len()));
    for ((cause, _), file) in faults.iter().zip(&files) {
        let explains = |text: &&str| text.contains(name(file)) && text.contains(cause);
        assert!(report.warnings().iter().any(explains), "{cause}: {:#?}", report.warnings());
    }
}

/// h5repack makes such chunks of a large profile.
#[test]
fn chunks_of_many_rows_open_or_are_refused_with_a_remedy_that_works() {
    let scratch = Scratch::new();
    generate(&scratch, "run", Model::new(400));
    merge(&scratch);
    let profile = scratch.join("run/profile.h5");
    let options = ["--latest", "-f", "rank_sites:GZIP=1", "-l", "rank_sites:CHUNK=70000"];
    assert!(whole_profile(&repack(&scratch, &profile, &options[1..])).1 == whole_profile(&profile).1);

    fs::rename(repack(&scratch, &profile, &options), scratch.join("FILE")).unwrap();
    let refusal = scratch.mprof(["report", "./FILE"]).run().exited_with(2).stderr;
    scratch.command("sh").args(["-c", refusal.split('`').nth(1).unwrap()]).succeeds();
    assert!(whole_profile(&scratch.join("COPY")).1 == whole_profile(&profile).1);
}

#[test]
fn a_profile_that_would_unpack_to_gigabytes_is_refused() {
    let scratch = Scratch::new();
    generate(&scratch, "run", MODEL);
    merge(&scratch);
    edit(&scratch, &scratch.join("run/profile.h5"), &bomb("traffic"));
    let script = r#"ulimit -d 500000 && exec "$0" report run/profile.h5"#;
    let output = scratch.command("sh").args(["-c", script, MPROF]).run().exited_with(2);
    assert!(output.stderr.contains("profile.h5 claims an absurd size"), "{output}");
}

/// The index of chunks that h5repack writes by default has no checksum.
#[test]
fn a_chunk_that_claims_gigabytes_is_refused() {
    let scratch = Scratch::new();
    let files = generate(&scratch, "run", MODEL);
    let intact =
        fs::read(repack(&scratch, &files[0], &["-f", "slots:GZIP=1", "-l", "slots:CHUNK=4"])).unwrap();
    // A node of chunks; the size of its first follows a header of 24 bytes.
    let node = intact.windows(6).position(|bytes| bytes == b"TREE\x01\x00").unwrap();
    let mut damaged = intact.clone();
    damaged[node + 24 + 3] = 0xff;
    fs::write(&files[0], damaged).unwrap();
    let script = r#"ulimit -d 500000 && exec "$0" merge run"#;
    let output = scratch.command("sh").args(["-c", script, MPROF]).run();
    assert!(format!("{output}").contains("claims an absurd size"), "{output}");
    assert_lacks(&scratch.report("run"), MODEL, &[0]);
}
