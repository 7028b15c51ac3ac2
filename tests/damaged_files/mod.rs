//! Damaged results: bad files are named and skipped, merges do no harm, and old runs stay readable.

mod compressed;
mod foreign;
mod formats;
mod merges;
mod samples;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::large_runs::{Model, generate};
use crate::support::{Fields, MPROF, Report, Scratch};

const MODEL: Model = Model { ranks: 16, sites: 8, all_to_all: false, intervals: 4 };

/// With little memory to spare, so that believing an absurd size fails the test.
fn merge(scratch: &Scratch) -> (String, Report) {
    let script = r#"ulimit -d 1000000 && "$0" merge run 2>&1"#;
    let printed = scratch.command("sh").args(["-c", script, MPROF]).succeeds().stdout;
    (printed, scratch.report("run"))
}

/// Runs Python statements on the file `f`, open for writing.
fn edit(scratch: &Scratch, file: &Path, statements: &str) {
    let code = format!("import h5py, numpy, sys\nwith h5py.File(sys.argv[1], 'r+') as f: {statements}");
    scratch.python(&code).arg(file).succeeds();
}

fn change_bytes(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    change(&mut bytes);
    fs::write(file, bytes).unwrap();
}

fn name(file: &Path) -> &str {
    file.file_name().unwrap().to_str().unwrap()
}

/// Exactly these ranks are missing, and every count is that of the others.
#[track_caller]
fn assert_lacks(report: &Report, model: Model, missing: &[usize]) {
    let state = |rank| if missing.contains(&rank) { "missing" } else { "finalized" };
    assert_eq!(report.states(), (0..model.ranks as usize).map(state).collect::<Vec<_>>());
    let recorded = u64::from(model.ranks) - missing.len() as u64;
    assert_eq!(report.int("job.ranks_recorded"), recorded);
    assert_eq!(report["job"]["complete"], missing.is_empty());
    crate::large_runs::assert_counts(report, model, recorded);
}

#[test]
fn a_bad_file_is_named_with_its_fault_and_the_rest_merges() {
    let scratch = Scratch::new();
    let huge_table =
        "t = f['slots'].dtype; del f['slots']; f.create_dataset('slots', (10**13,), t, chunks=(99,))";
    type Damage<'a> = &'a dyn Fn(&Path);
    let faults: [(&str, Damage); 14] = [
        ("truncated", &|file| change_bytes(file, |bytes| bytes.truncate(bytes.len() / 2))),
        ("truncated", &|file| change_bytes(file, Vec::clear)),
        ("not an mprof rank file", &|file| change_bytes(file, |bytes| bytes.fill(0))),
        ("not an mprof rank file", &|file| {
            scratch.python("import h5py, sys; h5py.File(sys.argv[1], 'w')['x'] = [1]").arg(file).succeeds();
        }),
        ("not an mprof rank file", &|file| File::create(file).unwrap().set_len(1 << 36).unwrap()),
        ("newer", &|file| edit(&scratch, file, "f.attrs['format_version'] += 1")),
        ("checksum", &|file| {
            edit(&scratch, file, "r = f['slots'][:]; r['calls'][0] += 1; f['slots'][:] = r")
        }),
        ("removed", &|file| edit(&scratch, file, "del f['slots']")),
        ("absurd", &|file| edit(&scratch, file, "f.attrs['world_size'] = 2**31 - 1")),
        ("absurd", &|file| edit(&scratch, file, "f.attrs['world_size'] = 2**32 + 16")),
        ("absurd", &|file| edit(&scratch, file, huge_table)),
        ("not a count", &|file| edit(&scratch, file, "f.attrs['rank'] = -1")),
        ("4000000", &|file| edit(&scratch, file, "f.attrs['world_size'] = 4000000")),
        ("not a regular file", &|file| {
            fs::remove_file(file).unwrap();
            scratch.command("mkfifo").arg(file).succeeds();
        }),
    ];
    for (rank, (cause, damage)) in faults.into_iter().enumerate() {
        let files = generate(&scratch, "run", MODEL);
        damage(&files[rank]);
        let (printed, report) = merge(&scratch);
        assert_lacks(&report, MODEL, &[rank]);
        let explains = |text: &&str| text.contains(name(&files[rank])) && text.contains(cause);
        assert!(report.warnings().iter().any(explains), "{cause}: {:#?}", report.warnings());
        assert!(printed.contains(name(&files[rank])), "{cause}: {printed}");
        fs::remove_dir_all(scratch.join("run")).unwrap();
    }
}

#[test]
fn a_flipped_bit_anywhere_loses_its_rank_and_changes_no_figure() {
    let (scratch, model) = (Scratch::new(), Model { ranks: 300, ..MODEL });
    let files = generate(&scratch, "run", model);
    let damaged: Vec<usize> = (0..300).filter(|rank| rank % 10 != 0).collect();
    for &rank in &damaged {
        change_bytes(&files[rank], |bytes| {
            let position = bytes.len() * rank / 300;
            bytes[position] ^= 1 << (rank % 8);
        });
    }
    assert_lacks(&merge(&scratch).1, model, &damaged);
}

#[test]
fn rank_files_are_found_by_content_and_strangers_are_named() {
    let scratch = Scratch::new();
    let files = generate(&scratch, "run", MODEL);
    fs::create_dir_all(scratch.join("run/ranks/a/b")).unwrap();
    fs::rename(&files[1], scratch.join("run/ranks/a/b/no extension")).unwrap();
    fs::rename(&files[2], &files[1]).unwrap();
    fs::copy(&files[3], scratch.join("run/ranks/copy.h5")).unwrap();
    scratch.write("run/ranks/notes.txt", "not a rank file");
    let report = merge(&scratch).1;
    assert_lacks(&report, MODEL, &[]);
    assert!(report.warns_of("notes.txt"), "{:#?}", report.warnings());
}

#[test]
fn attributes_that_h5py_changed_or_added_count() {
    let scratch = Scratch::new();
    let files = generate(&scratch, "run", MODEL);
    fs::remove_file(&files[9]).unwrap();
    edit(&scratch, &files[0], "f.attrs['rank'] = numpy.int32(9)");
    // So many that HDF5 moves them out of the header.
    edit(&scratch, &files[1], "f.attrs.update({f'note{n}': 'text' for n in range(20)}); f['mine'] = [1]");
    assert_lacks(&merge(&scratch).1, MODEL, &[0]);
}

#[test]
fn a_run_with_no_readable_file_is_refused_with_the_cause() {
    let scratch = Scratch::new();
    let files: Vec<PathBuf> = generate(&scratch, "run", Model { ranks: 1, ..MODEL });
    edit(&scratch, &files[0], "f.attrs['format_version'] = 7");
    let output = scratch.mprof(["merge", "run"]).run().exited_with(2);
    assert!(output.stderr.contains(name(&files[0])) && output.stderr.contains("newer mprof"), "{output}");
    assert!(!scratch.join("run/profile.h5").exists());
}

#[test]
fn a_damaged_profile_gives_an_error_or_the_right_figures() {
    let scratch = Scratch::new();
    generate(&scratch, "run", MODEL);
    merge(&scratch);
    let intact = fs::read(scratch.join("run/profile.h5")).unwrap();
    let report = || scratch.mprof(["report", "alone.h5", "--format", "json", "--rank", "5"]).run();
    scratch.write("alone.h5", &intact);
    let expected = report().exited_with(0).stdout;
    let mut refused = 0;
    for position in (0..intact.len()).step_by(intact.len() / 40) {
        let mut bytes = intact.clone();
        bytes[position] ^= 0x40;
        scratch.write("alone.h5", bytes);
        let output = report();
        if output.code != 0 || output.stdout != expected {
            assert!(output.code == 2 && output.stderr.contains("alone.h5"), "byte {position}: {output}");
            refused += 1;
        }
    }
    assert!(refused > 20);
}
