//! The summary: its order, its length, and what it asks of the terminal.

use std::path::Path;

use mprof_report::{Style, status, text};
use mprof_store::terms::{Line, State};

use super::{STEPS, made_up, row_of};
use crate::support::{MPROF, Mpi, Scratch};

const UNICODE: Style = Style { colour: false, unicode: true, columns: None };

#[test]
fn a_summary_leads_with_the_verdict_and_ends_with_the_results() {
    let (mpi, scratch) = (Mpi::open_mpi(), Scratch::new());
    let job = scratch.mprof(["-o", "out"]).env("LC_ALL", "C.UTF-8").launch(mpi, 2);
    let summary = job.arg(mpi.build(STEPS)).arg("2000").succeeds().stderr;
    let lines: Vec<_> = summary.lines().skip_while(|line| !line.starts_with("mprof: ")).collect();
    assert!(lines[0].contains(" · 2 ranks on 1 node · ") && lines[0].ends_with(" · exit 0"), "{summary}");
    assert!(
        lines[2].starts_with("Sleep: rank 0 spent") && summary.contains("rank 1 waited for rank 0"),
        "{summary}"
    );
    assert!(
        row_of(&summary, "0 ").contains("bbbbbbbbbb") && row_of(&summary, "1 ").contains("░░░░░░░░░░"),
        "{summary}"
    );
    assert!(row_of(&summary, "Most waiting:").contains("MPI_Barrier from main (steps.c:"), "{summary}");
    assert!(row_of(&summary, "mprof's own overhead: about").ends_with("of the run)"), "{summary}");
    assert!(lines.last().unwrap().ends_with("out") && lines.len() <= 27, "{summary}");
}

#[test]
fn colour_needs_a_terminal_and_other_locales_get_ascii() {
    let scratch = Scratch::new();
    made_up::save(&scratch, "p.h5", &made_up::profile(100, 1, |text| format!("{text}é")));
    let on_terminal = |variables: &[(&str, &str)]| {
        let script = "import pty, sys; pty.spawn(sys.argv[1:])";
        let command = scratch.python(script).args([MPROF, "report", "p.h5"]).env_remove("NO_COLOR");
        variables
            .iter()
            .fold(command.env("TERM", "xterm"), |c, (name, value)| c.env(name, value))
            .succeeds()
            .stdout
    };
    let coloured = on_terminal(&[("LC_ALL", "C.UTF-8")]);
    assert!(coloured.contains("\x1b[1mMPI functions\x1b[0m") && coloured.contains("solveré"), "{coloured}");
    let plain = on_terminal(&[("LC_ALL", "C"), ("NO_COLOR", "1")]);
    assert!(plain.is_ascii() && !plain.contains('\x1b') && plain.contains(r"solver\u00e9"), "{plain}");
    assert!(!super::printed(&scratch, "report p.h5").contains('\x1b'));
}

#[test]
fn names_give_way_to_a_narrow_terminal_and_keep_both_ends() {
    let scratch = Scratch::new();
    let profile = made_up::profile(2, 1, |text| text.replace("exchange", &"Solver::".repeat(6)));
    made_up::save(&scratch, "p.h5", &profile);
    let script =
        "import pty, sys; pty.spawn(['sh', '-c', 'stty cols 100 rows 24; exec \"$@\"', 'sh'] + sys.argv[1:])";
    let command = scratch.python(script).args([MPROF, "report", "p.h5", "--table", "sites"]);
    let text = command.env("NO_COLOR", "1").env("LC_ALL", "C").succeeds().stdout;
    let rows: Vec<_> = text.lines().filter(|line| line.starts_with("MPI_Send")).collect();
    assert!(rows.len() == 20 && rows.iter().all(|row| row.len() == 100), "{text}");
    assert!(rows[7].contains(" Solver:") && rows[7].contains("...") && rows[7].contains("::7 "), "{text}");
}

#[test]
fn a_summary_of_100_000_ranks_is_as_short_and_names_the_slow_one() {
    let mut profile = made_up::profile(100_000, 0, str::to_owned);
    let summary = text::summary(&profile, &UNICODE, Path::new("out"));
    assert!(summary.lines().count() <= 27, "{summary}");
    assert!(
        summary.starts_with("mprof: solver · 100,000 ranks on 2,000 nodes · 10.0 s · exit 0\n"),
        "{summary}"
    );
    assert_eq!(row_of(&summary, "77 "), format!("77 (most compute) 10.0 s 0 s 0 s {}fff", "█".repeat(27)));
    let bar = "█".repeat(9) + "fff" + &"▒".repeat(3) + &"░".repeat(15);
    assert_eq!(row_of(&summary, "mean"), format!("mean 4.00 s 6.00 s 5.00 s {bar}"));

    made_up::abort(&mut profile, made_up::SITES);
    profile.warnings = vec![Line { text: "something was lost".into() }; 1000];
    let summary = text::summary(&profile, &Style::default(), Path::new("out"));
    assert!(summary.lines().count() <= 27 && summary.is_ascii(), "{summary}");
    let ending =
        "The job did not finish: rank 5 ended first on node0, after 10.0 s; it called MPI_Abort with code 3.";
    assert_eq!(summary.lines().nth(2), Some(ending));
    assert!(
        summary.contains("98,999 more ranks in 198 other places") && summary.contains("996 more"),
        "{summary}"
    );
}

#[test]
fn status_folds_like_ranks_into_ranges() {
    let mut profile = made_up::profile(64, 0, str::to_owned);
    made_up::abort(&mut profile, 1);
    let text = status::text(&profile, &UNICODE);
    assert_eq!(row_of(&text, "rank 5"), "rank 5 aborted");
    let others =
        "ranks 0-4,6-63 died in MPI_Send from exchange0 (halo.c:1) after 2.00 s there, waiting for rank 5";
    assert_eq!(row_of(&text, "ranks"), others);
}

#[test]
fn status_keeps_passing_waits_from_reading_as_a_deadlock() {
    let mut profile = made_up::profile(8, 0, str::to_owned);
    profile.ranks.iter_mut().for_each(|rank| rank.state = State::Snapshot);
    assert!(status::text(&profile, &UNICODE).contains("not all at one moment"));
    profile.findings[0].kind = "deadlock".into();
    assert!(!status::text(&profile, &UNICODE).contains("not all at one moment"));
}

#[test]
fn a_finding_that_costs_nothing_is_not_the_verdict() {
    let mut profile = made_up::profile(2, 0, str::to_owned);
    profile.findings.iter_mut().for_each(|finding| finding.cost_s = 0.0);
    let summary = text::summary(&profile, &UNICODE, Path::new("out"));
    let verdict = "No single cause was found. The time went to: work 30% (30% in relax), MPI 60%, files 10%.";
    assert_eq!(summary.lines().nth(2), Some(verdict));
    assert!(
        summary.contains(&profile.findings[0].headline) && !summary.contains("Most waiting"),
        "{summary}"
    );
}

#[test]
fn long_evidence_breaks_between_sentences_and_stays_whole() {
    let mut profile = made_up::profile(2, 0, str::to_owned);
    let sentences =
        ["One", "Two", "Three", "Four", "Five"].map(|word| format!("{word}{}.", " word".repeat(15)));
    profile.findings[0].evidence = sentences.join(" ");
    let summary = text::summary(&profile, &UNICODE, Path::new("out"));
    assert!(summary.contains(&format!("{} {}\n", sentences[..4].join("\n"), sentences[4])), "{summary}");
    assert!(summary.lines().count() <= 27, "{summary}");
}

#[test]
fn the_summary_says_how_long_and_where_profiling_was_paused() {
    let mpi = crate::support::Mpi::open_mpi();
    for (ranks, whom) in [(1, ""), (2, " on rank 1")] {
        let job = mpi.profile(ranks, mpi.build("reports/programs/paused.c"), &[]);
        let paused_s = job.report["ranks"][ranks as usize - 1]["paused_s"].as_f64().unwrap();
        let sentence = format!("paused profiling{whom} for {paused_s:.2} s");
        assert!(paused_s > 0.99 && job.output.stderr.contains(&sentence), "{paused_s}: {}", job.output);
        assert!(job.scratch.mprof(["report", "out"]).succeeds().stdout.contains(&sentence));
        assert!(job.scratch.read("out/report.html").contains(&sentence));
    }
}
