//! Compares a report with what a program built on `programs/known.h` stated about its own calls.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use mprof_record::layers::mpi::{Class, FUNCTIONS};
use serde_json::Value;

use crate::outside_mpi::missed;
use crate::support::{Build, Cmd, Family, Fields, Mpi, Profiled, Report, Scratch};

/// mprof measures the length of a tick against the clock that the programs read.
const CLOCK_TOLERANCE: f64 = 1.02;

pub type Figures = BTreeMap<String, Vec<u64>>;

/// `programs/NAME.c`, without optimisation, so that no two lines share a call instruction.
pub fn program<'a>(mpi: &'a Mpi, name: &str) -> Build<'a> {
    mpi.compile(format!("mpi_calls/programs/{name}.c")).flags(["-O0", "-pthread"])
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
    assert_within_own_clock(mpi, &job);
    assert!(!job.report.warns_of(missed::WARNING), "{mpi}: {}", job.output);
    job
}

/// The sums of all that the processes which ran in `scratch` stated.
pub fn stated(scratch: &Scratch) -> Figures {
    sums_of_files(scratch, "known.")
}

fn sums_of_files(scratch: &Scratch, prefix: &str) -> Figures {
    let mut figures = Figures::new();
    for entry in fs::read_dir(scratch.path()).unwrap().map(Result::unwrap) {
        if !entry.file_name().to_string_lossy().starts_with(prefix) {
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
    // A rank's MPI time is that of its busiest thread, so the ranks have at most what the functions have.
    let is_within_wall_time = |row: &&Value| !matches!(class_of(row.text("name")), Class::Start | Class::End);
    let functions = report.list("functions").iter().filter(is_within_wall_time);
    let of_functions: f64 = functions.map(|row| row.float("time_s.total")).sum();
    let of_ranks: f64 = report.list("ranks").iter().map(|rank| rank.float("mpi_s")).sum();
    assert!(of_ranks <= of_functions + 1e-6, "ranks have {of_ranks} s in MPI, functions {of_functions} s");
}

fn class_of(name: &str) -> Class {
    FUNCTIONS.iter().find(|function| function.name == name).unwrap().class
}

/// The program's two readings of the clock enclose mprof's, so this holds however busy the machine is.
#[track_caller]
fn assert_within_own_clock(mpi: &Mpi, job: &Profiled) {
    let clocked = sums_of_files(&job.scratch, "clocked.");
    let mut timed = BTreeMap::<String, (u64, f64)>::new();
    let sites = job
        .report
        .list("sites")
        .iter()
        .map(|row| (row.text("function"), format!("site {}:{}", row.text("function"), row["line"]), row));
    let functions = job.report.list("functions").iter();
    let functions = functions.map(|row| (row.text("name"), format!("function {}", row.text("name")), row));
    // The time of failed polls includes the loop around them.
    for (_, key, row) in sites.chain(functions).filter(|row| class_of(row.0) != Class::Poll) {
        let (calls, time_s) = timed.entry(key).or_default();
        (*calls, *time_s) = (*calls + row.int("calls"), *time_s + row.float("time_s.total"));
    }
    timed.retain(|key, (calls, _)| clocked[key][0] == *calls);
    assert!(!timed.is_empty(), "{mpi}: the program clocked nothing");
    for (key, (_, time_s)) in timed {
        let clocked_s = clocked[&key][1] as f64 / 1e9;
        assert!(time_s <= clocked_s * CLOCK_TOLERANCE + 1e-6, "{mpi}: {key} has {time_s} s of {clocked_s} s");
    }
}

#[test]
fn mpi_time_lies_between_the_programs_clock_inside_and_outside_the_call() {
    for mpi in Mpi::all() {
        let job = check(mpi, 1, "clocked");
        let times: Vec<f64> =
            job.output.stdout.split_whitespace().map(|word| word.parse().unwrap()).collect();
        let [inside, outside, least_wall, most_wall] = times[..] else { panic!("{}", job.output) };
        for (time_s, least, most) in [
            (job.report.function("MPI_Comm_free").float("time_s.total"), inside, outside),
            (job.report.row("sites", "function", "MPI_Comm_free").float("time_s.total"), inside, outside),
            (job.report.float("ranks.0.mpi_s"), inside, outside),
            (job.report.float("job.mpi_s.total"), inside, outside),
            (job.report.float("ranks.0.wall_s"), least_wall, most_wall),
        ] {
            let bounds = least / CLOCK_TOLERANCE..=most * CLOCK_TOLERANCE;
            assert!(bounds.contains(&time_s), "{mpi}: {time_s} s is not within {bounds:?}");
        }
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
