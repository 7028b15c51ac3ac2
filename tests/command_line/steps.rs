//! The program that the tests of the command, clusters, endings and surroundings share, and its known answer.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Fields, Mpi, Output, Report, Scratch};

pub fn build(mpi: &Mpi) -> PathBuf {
    mpi.build("command_line/programs/steps.c")
}

/// Each rank reduces one `int` 100 times.
#[track_caller]
pub fn assert_counted(report: &Report, ranks: u64) {
    assert_eq!([report.int("job.ranks"), report.int("job.ranks_recorded")], [ranks; 2]);
    assert_eq!(report.counts("MPI_Allreduce"), [100 * ranks, 400 * ranks, 400 * ranks]);
}

pub fn names_in(directory: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}

/// The run directory holds its results and nothing else.
#[track_caller]
pub fn assert_tidy(scratch: &Scratch, run: &str) {
    assert_eq!(names_in(scratch.join(run)), ["profile.h5", "ranks", "report.html", "run.json"]);
    assert!(
        !names_in(scratch.path()).iter().any(|name| name.starts_with('.')),
        "{:?}",
        names_in(scratch.path())
    );
}

/// The processes that a test's commands started, known by a variable that names its scratch directory.
pub fn processes_of(scratch: &Scratch) -> Vec<(i32, String)> {
    let mark = format!("OMPI_MCA_orte_tmpdir_base={}", scratch.path().with_file_name("mpi").display());
    let read =
        |path: PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).replace('\0', " ");
    let describe = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        read(entry.path().join("environ")).contains(&mark).then(|| (id, read(entry.path().join("cmdline"))))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(describe).collect()
}

/// Status 2, before any job ran, with one line that holds all these words.
#[track_caller]
pub fn assert_refused(output: &Output, words: &[&str]) {
    assert_eq!((output.code, output.stdout.as_str(), output.stderr.lines().count()), (2, "", 1), "{output}");
    assert!(words.iter().all(|word| output.stderr.contains(word)), "wanted {words:?}: {output}");
}

/// Slurm's daemons and mounts need root. Says so past the harness, which hides the output of a test that passes.
pub fn skipped_without_root() -> bool {
    let is_root = rustix::process::geteuid().is_root();
    if !is_root {
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("SKIPPED, needs root: {test}\n").as_bytes(),
        )
        .unwrap();
    }
    !is_root
}
