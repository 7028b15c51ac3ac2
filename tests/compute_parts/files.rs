//! Calls and bytes on files are exact, in every language.

use std::ffi::OsString;

use super::{file, program, source, sum_at};
use crate::support::{Fields, Mpi, PYTHON, Scratch, in_tests, line_of};

const COUNTS: [&str; 7] = ["ranks", "opens", "reads", "writes", "syncs", "bytes_read", "bytes_written"];

#[test]
fn each_function_counts_on_its_file_and_files_of_each_rank_share_a_row() {
    let fortified = ["-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64", "-fno-optimize-sibling-calls"];
    for (mpi, flags) in Mpi::all().zip([&["-fno-builtin"][..], &fortified].into_iter().cycle()) {
        let job = mpi.profile(3, mpi.compile(source("streams.c")).flags(flags).build(), &[]);
        let (report, size) = (&job.report, |name| job.scratch.join(name).metadata().unwrap().len());
        let counts = |name| COUNTS.map(|key| file(report, name).int(key));
        assert_eq!([size("binary.0002"), size("text.1")], [102_000, 165_000]);
        assert_eq!(counts("binary.*"), [1, 1, 4, 103, 2, 102_000, 102_000].map(|each| 3 * each), "{mpi}");
        assert_eq!(
            counts("text.*"),
            [1, 2, 20_000, 20_000, 0, 165_000, 165_000].map(|each| 3 * each),
            "{mpi}"
        );
        assert_eq!(counts("work/shared"), [3, 3, 0, 3, 0, 0, 30], "{mpi}");
        assert_eq!(["shared", "text.*"].map(|name| file(report, name)["shared"] == true), [true, false]);
        assert_eq!(
            report.rows("paths", "function", "stat").iter().map(|path| path.int("calls")).sum::<u64>(),
            3
        );

        let sizes = report.rows("io_sizes", "path", file(report, "binary.*").text("path"));
        let tiny = sizes.iter().find(|row| row["direction"] == "write" && row["least_bytes"] == 16).unwrap();
        assert_eq!([tiny.int("greatest_bytes"), tiny.int("calls"), tiny.int("bytes")], [31, 300, 4800]);
        for (marker, calls) in [("// small", 300), ("// large", 3)] {
            let line = line_of(source("streams.c"), marker);
            let paths = report.rows("paths", "function", "write");
            let there =
                paths.iter().filter(|path| path.list("frames").iter().any(|frame| frame["line"] == line));
            assert_eq!(there.map(|path| path.int("calls")).sum::<u64>(), calls, "{mpi} {marker}");
        }

        assert_eq!(report.counts("MPI_File_write_at"), [3, 1500, 0]);
        assert!(!report["io_files"].to_string().contains("through-mpi"), "{mpi}: MPI-IO counts once");
    }
}

/// The calls and the bytes that strace has seen on the file `saved`.
fn traced(log: &str, direction: &str) -> [u64; 2] {
    let calls =
        log.lines().filter(|line| line.split_once('(').is_some_and(|call| call.0.contains(direction)));
    let bytes = calls.filter(|line| line.contains("/saved>")).map(|line| line.rsplit_once("= ").unwrap().1);
    bytes.fold([0, 0], |[calls, sum], bytes| [calls + 1, sum + bytes.parse::<u64>().unwrap()])
}

#[test]
fn languages_and_libraries_agree_with_strace_and_name_the_users_line() {
    let (script, netcdf) =
        (in_tests(source("save.py")), program("save_netcdf.c").flags(["-lnetcdf"]).build());
    let cases: [(Vec<OsString>, &str, &str); 6] = [
        (vec![program("save.cpp").build().into()], "save.cpp", "// writes"),
        (vec![program("save.f90").build().into()], "save.f90", "! writes"),
        (vec![PYTHON.into(), script.clone().into(), "text".into()], "save.py", "writes text"),
        (vec![PYTHON.into(), script.into(), "hdf5".into()], "save.py", "writes HDF5"),
        (vec![netcdf.clone().into(), "classic".into()], "save_netcdf.c", "// writes"),
        (vec![netcdf.into(), "hdf5".into()], "save_netcdf.c", "// writes"),
    ];
    for (command, name, marker) in cases {
        let scratch = Scratch::new();
        let strace = ["strace", "-y", "-o", "log", "-e", "trace=/^p?(read|write)(v|64)?$"];
        scratch.mprof(["-o", "out"]).launch(Mpi::open_mpi(), 1).args(strace).args(&command).succeeds();
        let (report, log) = (scratch.report("out"), scratch.read("log"));
        let saved = file(&report, "saved");
        assert_eq!([saved.int("writes"), saved.int("bytes_written")], traced(&log, "write"), "{command:?}");
        assert_eq!([saved.int("reads"), saved.int("bytes_read")], traced(&log, "read"), "{command:?}");
        assert!(saved.int("bytes_written") >= 168_890, "{command:?}: {saved}");

        let line = line_of(source(name), marker);
        let there: f64 =
            ["write", "writev", "pwrite"].iter().map(|call| sum_at(&report, call, line, "bytes_sent")).sum();
        assert!(there > 0.4 * saved.float("bytes_written"), "{command:?}: {}", report["paths"]);
    }
}

#[test]
fn a_million_files_fold_into_other_in_bounded_memory() {
    let [few, many] = ["10000", "1000000"]
        .map(|count| Mpi::open_mpi().profile(1, program("many_files.c").build(), &[count]));
    let (files, peak) = (many.report.list("io_files"), "ranks.0.counters.max_rss_bytes");
    assert!(files.len() <= 2049 && many.report.warns_of("other"), "{:?}", many.report.warnings());
    assert_eq!(files.iter().map(|file| file.int("opens")).sum::<u64>(), 1_000_000);
    assert!(many.report.int(peak) < few.report.int(peak) + (4 << 20));
}
