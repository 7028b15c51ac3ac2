//! The size of a trace, and what is left of it after a limit, a window, a kill or damage.

use std::fs;
use std::path::PathBuf;

use super::{FORMATS, Timeline, planted, seconds};
use crate::support::{Fields, Report, Scratch};

fn trace_files(scratch: &Scratch) -> Vec<PathBuf> {
    let entries = fs::read_dir(scratch.join("out/traces/000")).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

fn trace_bytes(scratch: &Scratch) -> u64 {
    trace_files(scratch).iter().map(|file| fs::metadata(file).unwrap().len()).sum()
}

/// The number in the warning "the trace lacks N events ...".
fn lacking(report: &Report, reason: &str) -> u64 {
    let warnings = report.warnings();
    let warning = warnings.iter().find(|text| text.starts_with("the trace lacks") && text.contains(reason));
    warning.unwrap_or_else(|| panic!("{warnings:?}")).split(' ').nth(3).unwrap().parse().unwrap()
}

fn all_calls(report: &Report) -> u64 {
    let timed =
        report.list("paths").iter().filter(|path| path["layer"] == "mpi" || !path["greatest_s"].is_null());
    timed.map(|path| path.int("calls")).sum()
}

#[test]
fn an_event_takes_under_16_bytes_even_when_no_two_sizes_repeat() {
    let (scratch, _) = planted(&["--trace"], &["ping-pong", "2000"]);
    assert!(!scratch.report("out").warns_of("trace"));
    assert!(trace_bytes(&scratch) < 16 * 4 * 2000, "{} bytes", trace_bytes(&scratch));
}

#[test]
fn failed_polls_fold_and_keep_their_count() {
    let (scratch, _) = planted(&["--trace"], &["polls", "20000"]);
    let timeline = Timeline::of(&scratch, "perfetto", &[]);
    assert_eq!(timeline.calls("MPI_Iprobe"), 2 * 20_000);
    assert!(timeline.slices("MPI_Iprobe").len() < 400, "{}", timeline.slices("MPI_Iprobe").len());
}

#[test]
fn the_limit_drops_counted_events_and_the_profile_stays_exact() {
    let (scratch, _) = planted(&["--trace-limit", "8K"], &["ping-pong", "2000"]);
    let report = scratch.report("out");
    assert_eq!(report.counts("MPI_Send"), [4000, 4 * 499_500, 0]);
    assert!(report.warns_of("waiting is estimated"));
    // Names are written even after the limit.
    assert!(trace_bytes(&scratch) < 2 * (8 + 8) * 1024, "{} bytes", trace_bytes(&scratch));
    for format in FORMATS {
        let timeline = Timeline::of(&scratch, format, &[]);
        assert_eq!(
            timeline.0.list("slices").len() as u64 + lacking(&report, "size limit"),
            all_calls(&report)
        );
        assert!(timeline.messages().len() > 100);
    }
}

#[test]
fn messages_under_way_when_the_window_opens_do_not_shift_the_arrows() {
    let (scratch, _) = planted(&["--trace-window", "0.5:"], &["backlog", "100"]);
    let report = scratch.report("out");
    for format in FORMATS {
        let timeline = Timeline::of(&scratch, format, &[]);
        // The sizes count the messages, and the reader has compared them at both ends.
        let mut sizes: Vec<_> = timeline.messages().iter().map(|message| message.int("bytes")).collect();
        sizes.sort_unstable();
        assert!(sizes[0] > 0);
        assert_eq!(sizes, (sizes[0]..100).collect::<Vec<_>>());
        assert_eq!(timeline.slices("all").len(), 2);
        // The two regions are slices but no calls, and their begins are events outside the window.
        let calls = timeline.0.list("slices").len() as u64 - 2;
        assert_eq!(calls + lacking(&report, "--trace-window") - 2, all_calls(&report));
    }
}

#[test]
fn a_killed_jobs_timeline_reaches_its_end() {
    let (scratch, output) = planted(&["--trace"], &["killed"]);
    assert_ne!(output.code, 0);
    let report = scratch.report("out");
    assert_eq!(report.states(), ["died", "died"]);
    for format in FORMATS {
        let timeline = Timeline::of(&scratch, format, &[]);
        assert_eq!(timeline.messages().len(), 2);
        for (track, function) in [("rank 0", "MPI_Recv"), ("rank 1", "MPI_Test")] {
            let on_track =
                |name| timeline.slices(name).into_iter().rfind(|slice| slice["track"] == track).unwrap();
            let (last, region) = (on_track(function), on_track("doomed"));
            assert_eq!(last["unfinished"], 1, "{format}: {last}");
            assert!(seconds(region) > 0.9 && region.int("end") >= last.int("end"), "{region} {last}");
            // Polls end with the last that was seen; a call lasts until the death is noticed.
            assert!(last.int("end") - region.int("start") > 700_000_000, "{region} {last}");
        }
    }
}

#[test]
fn a_damaged_trace_is_named_and_the_rest_is_exported() {
    let (scratch, _) = planted(&["--trace", "--no-merge"], &["ping-pong", "50"]);
    let damaged = &trace_files(&scratch)[1];
    let mut bytes = fs::read(damaged).unwrap();
    bytes[40] ^= 1;
    fs::write(damaged, bytes).unwrap();

    let report = scratch.report("out");
    assert_eq!(report.calls("MPI_Send"), 100);
    assert!(report.warns_of(damaged.file_name().unwrap().to_str().unwrap()), "{:?}", report.warnings());
    assert!(report.warns_of("waiting is estimated"));
    for format in FORMATS {
        let timeline = Timeline::of(&scratch, format, &[]);
        assert_eq!((timeline.tracks(), timeline.calls("MPI_Send")), (vec!["rank 0"], 50));
    }
}
