//! Compares a report with what a program built on `programs/known.h` stated about its own calls.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Build, Cmd, Family, Fields, Mpi, Profiled, Report, Scratch};

pub type Figures = BTreeMap<String, Vec<u64>>;

/// `programs/NAME.c`, without optimisation, so that no two lines share a call instruction.
pub fn program<'a>(mpi: &'a Mpi, name: &str) -> Build<'a> {
    mpi.compile(format!("counting/programs/{name}.c")).flags(["-O0", "-pthread"])
}

/// Profiles `programs/NAME.c`, and requires every site, function and pair of ranks to be as it states.
#[track_caller]
pub fn check(mpi: &Mpi, ranks: u32, name: &str) -> Profiled {
    check_program(mpi, ranks, program(mpi, name).build(), &[])
}

#[track_caller]
pub fn check_program(mpi: &Mpi, ranks: u32, program: PathBuf, args: &[&str]) -> Profiled {
    let job = mpi.profile(ranks, program, args);
    assert_same(mpi, &stated(&job.scratch), &reported(&job.report));
    assert_eq!(job.report.states(), vec!["finalized"; ranks as usize], "{mpi}");
    assert_times_add_up(&job.report);
    job
}

/// The sums of all that the processes which ran in `scratch` stated.
pub fn stated(scratch: &Scratch) -> Figures {
    let mut figures = Figures::new();
    for entry in fs::read_dir(scratch.path()).unwrap().map(Result::unwrap) {
        if !entry.file_name().to_string_lossy().starts_with("known.") {
            continue;
        }
        for line in fs::read_to_string(entry.path()).unwrap().lines() {
            let words: Vec<&str> = line.split(' ').collect();
            let numbers: Vec<u64> = words[2..].iter().map(|word| word.parse().unwrap()).collect();
            add(&mut figures, format!("{} {}", words[0], words[1]), &numbers);
            if let Some((function, _line)) = words[1].split_once(':') {
                add(&mut figures, format!("function {function}"), &numbers);
            }
        }
    }
    assert!(!figures.is_empty(), "the program stated nothing");
    figures
}

/// The same figures as a report gives them.
pub fn reported(report: &Report) -> Figures {
    let mut figures = Figures::new();
    for site in report.list("sites") {
        add(&mut figures, format!("site {}:{}", site.text("function"), site["line"]), &site.counted());
    }
    for function in report.list("functions") {
        add(&mut figures, format!("function {}", function.text("name")), &function.counted());
    }
    for ((from, to), numbers) in report.traffic() {
        add(&mut figures, format!("traffic {from}>{to}"), &numbers);
    }
    for row in report.list("one_sided_traffic") {
        add(&mut figures, format!("access {}>{}", row["origin"], row["target"]), &row.counted());
    }
    figures
}

fn add(figures: &mut Figures, key: String, numbers: &[u64]) {
    let sums = figures.entry(key).or_insert_with(|| vec![0; numbers.len()]);
    sums.iter_mut().zip(numbers).for_each(|(sum, number)| *sum += number);
}

#[track_caller]
pub fn assert_same(case: impl std::fmt::Display, expected: &Figures, reported: &Figures) {
    let keys: BTreeSet<&String> = expected.keys().chain(reported.keys()).collect();
    let differences: Vec<String> = (keys.into_iter())
        .filter(|key| expected.get(*key) != reported.get(*key))
        .map(|key| format!("  {key}: expected {:?}, reported {:?}", expected.get(key), reported.get(key)))
        .collect();
    assert!(differences.is_empty(), "{case}:\n{}", differences.join("\n"));
}

/// Requires the report to list exactly these functions, with these calls, bytes sent and bytes received.
#[track_caller]
pub fn assert_functions(case: impl std::fmt::Display, report: &Report, expected: &[(&str, [u64; 3])]) {
    let row = |row: &Value| (row.text("name").to_owned(), row.counted().to_vec());
    let expected = expected.iter().map(|(name, counts)| (name.to_string(), counts.to_vec())).collect();
    assert_same(case, &expected, &report.list("functions").iter().map(row).collect());
}

#[track_caller]
fn assert_times_add_up(report: &Report) {
    for rank in report.list("ranks") {
        let [wall, compute, mpi, wait] =
            ["wall_s", "compute_s", "mpi_s", "wait_s"].map(|key| rank.float(key));
        assert!(0.0 < mpi && mpi <= wall && wait <= mpi + 1e-6, "{rank}");
        assert!((compute + mpi - wall).abs() < 1e-6, "{rank}");
    }
}

/// The symbols that the library defines, by `nm`.
pub fn exports(library: impl AsRef<std::ffi::OsStr>) -> BTreeSet<String> {
    let output = Cmd::new("nm").args(["-D", "--defined-only", "-P"]).arg(library).succeeds();
    let function = |line: &str| {
        let mut words = line.split(' ');
        let name = words.next()?.split('@').next()?.to_owned();
        matches!(words.next()?, "T" | "W" | "i").then_some(name)
    };
    output.stdout.lines().filter_map(function).collect()
}

/// The file that defines `MPI_Init` in a program built for this library.
pub fn library_file(mpi: &Mpi) -> PathBuf {
    let output = Cmd::new("ldd").arg(program(mpi, "forks").build()).succeeds();
    let files =
        output.stdout.split_whitespace().filter(|word| word.starts_with('/') && word.contains("/libmpi"));
    files.map(PathBuf::from).find(|file| exports(file).contains("MPI_Init")).unwrap()
}

/// Those of the libraries under test that have this function, for what only newer standards define.
pub fn libraries_with(function: &str) -> impl Iterator<Item = &'static Mpi> {
    Mpi::all().filter(move |mpi| {
        let has_it = exports(library_file(mpi)).contains(function);
        assert!(has_it || mpi.family == Family::OpenMpi, "{mpi} should have {function}");
        has_it
    })
}
