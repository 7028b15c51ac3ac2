//! Exploring a real job's page by time, by rank and by code, with its figures held to the JSON.

use super::browser::Browser;
use super::printed;
use crate::support::{Fields, Mpi, Report, line_of};

const PHASES: &str = "reports/programs/phases.c";

/// To the three digits that the page shows.
#[track_caller]
fn assert_shows(text: &str, expected_s: f64) {
    let (number, unit) = text.split_once(' ').unwrap_or(("0", "s"));
    let shown_s = number.parse::<f64>().unwrap()
        * [("s", 1.0), ("ms", 1e-3), ("us", 1e-6)].iter().find(|known| known.0 == unit).unwrap().1;
    assert!((shown_s - expected_s).abs() <= 0.006 * expected_s, "{text:?} for {expected_s} s");
}

/// The cell under a heading, in the first row that has a cell which begins with `name`.
#[track_caller]
fn cell(browser: &mut Browser, table: &str, name: &str, heading: &str) -> String {
    let rows = browser.rows(&format!("{table} tr"));
    let row = rows.iter().find(|row| row.iter().any(|cell| cell.trim_start().starts_with(name)));
    let column = rows[0].iter().position(|cell| cell == heading);
    row.zip(column)
        .map(|(row, column)| row[column].clone())
        .unwrap_or_else(|| panic!("no {heading} of {name} in {rows:?}"))
}

#[test]
fn a_real_page_leads_from_a_finding_to_its_time_its_rank_and_its_line() {
    let job = Mpi::open_mpi().profile(3, Mpi::open_mpi().build(PHASES), &[]);
    for mut browser in Browser::both(&job.scratch.join("out/report.html")) {
        by_time(&mut browser, &job.report);
        by_rank(&mut browser, &job.report);
        by_code(&mut browser, &job.report);

        let view = "[...document.querySelectorAll('#course-chart, #rank-chart, #tree-chart, #source-chart')].map(e => e.innerText).join()";
        let before = browser.evaluate(view);
        browser.reload();
        assert_eq!(browser.evaluate(view), before, "the address has lost the view");

        assert!(!browser.texts("#functions-table td").contains(&"MPI_Init".to_owned()));
        assert!(browser.texts("#calls > .note")[0].contains("outside the wall time: MPI_"));
        assert_eq!(browser.texts("#hotspots-table td")[0], "relax");
        browser.click(".finding summary", "What this means");
        assert!(browser.texts(".finding details[open] p").concat().contains("Usual cures:"));
        browser.assert_quiet();
    }
    let passed_on = printed(&job.scratch, "report out --format html --no-source");
    for text in ["a remark beside", "BURN(seconds)", "the long wait"] {
        assert!(job.scratch.read("out/report.html").contains(text) && !passed_on.contains(text), "{text}");
    }
    assert!(passed_on.contains(&format!("phases.c:{}", line_of(PHASES, "the loop"))));
}

fn by_time(browser: &mut Browser, report: &Report) {
    browser.drag("#course-chart .area", 0.01, 0.1);
    assert_eq!(browser.rows("#range-functions-table tbody tr")[0][0], "relax");
    assert!(!browser.texts("#range-calls-table td").concat().contains("usleep"));

    let sleep = report.findings("blocked")[0];
    browser.click(".finding a[href*='from=']", "Show");
    let within = |row: &&serde_json::Value| {
        row.float("from_s") >= sleep.float("from_s") - 1e-6 && row.float("to_s") <= sleep.float("to_s") + 1e-6
    };
    let sleeps_s: f64 = report
        .rows("hot_over_time", "call", "usleep")
        .into_iter()
        .filter(within)
        .map(|row| row.float("time_s"))
        .sum();
    assert!(sleeps_s > 2.5, "{sleep}");
    assert_shows(&cell(browser, "#range-calls-table", "usleep from save", "time"), sleeps_s / 3.0);

    // One rank of the three sleeps, and two wait for it.
    let tooltip = browser.hover("#course-chart .area", [0.85, 0.5]);
    let share = |part: &str| {
        tooltip.split(part).nth(1).and_then(|rest| rest.split('%').next()?.parse::<f64>().ok()).unwrap_or(0.0)
    };
    assert!(
        (share("\nblocked ") - 33.3).abs() < 8.0 && (share("\nwaiting ") - 66.7).abs() < 8.0,
        "{tooltip}"
    );
    assert!(tooltip.contains("most on rank 0)"), "{tooltip}");
}

fn by_rank(browser: &mut Browser, report: &Report) {
    assert_eq!(browser.texts("#ranks-table tr.slowest td")[0], "0");
    browser.click("#times-chart .target[aria-label='rank 1']", "");
    assert_eq!(browser.texts("#rank-chart .panel > h3"), ["Rank 1"]);
    assert_shows(
        &cell(browser, "#rank-parts-table", "work", "this rank"),
        report.float("ranks.1.compute_parts.work_s"),
    );
    assert_shows(
        &cell(browser, "#rank-parts-table", "work", "mean"),
        report.float("job.compute_parts.work_s.mean"),
    );
    assert_eq!(cell(browser, "#rank-calls-table", "MPI_Sendrecv", "calls"), "4");
    assert_shows(
        &cell(browser, "#rank-calls-table", "MPI_Sendrecv", "mean time"),
        report.function("MPI_Sendrecv").float("time_s.mean"),
    );
    assert_eq!(
        browser.rows("#rank-partners-table tbody tr"),
        [["2", "3.91 KiB", "0 B", "3.91 KiB"], ["0", "0 B", "1.95 KiB", "3.91 KiB"]]
    );

    browser.click_at("#matrix-chart canvas", [0.1, 0.9]);
    assert_eq!(browser.texts("#rank-chart .panel > h3"), ["Rank 2"]);
    browser.click("#ranks-table tbody tr:first-child td:nth-child(4)", "");
    assert_eq!(browser.texts("#rank-chart .panel > h3"), ["Rank 0"]);
    browser.click("#rank-chart a", "Show it over time");
    assert!(!browser.hover("#course-chart .area", [0.85, 0.5]).contains("MPI"));
}

fn by_code(browser: &mut Browser, report: &Report) {
    let relax_s = report.row("hotspots", "function", "relax").float("total_s.mean");
    assert_shows(&cell(browser, "#tree-chart", "main", "MPI"), report.float("job.mpi_s.mean"));
    assert_shows(&cell(browser, "#tree-chart", "relax", "work"), relax_s);
    assert_shows(
        &cell(browser, "#tree-chart", "save", "files"),
        report.list("io_files").iter().map(|file| file.float("time_s.mean")).sum(),
    );

    browser.click("#tree-chart button", "bottom up");
    browser.click("#tree-chart input", "");
    browser.type_text("sendrecv");
    browser.click("#tree-chart td button", "MPI_Sendrecv");
    browser.click("#tree-chart td button", "exchange");
    assert_eq!(browser.texts("#tree-chart td.name"), ["MPI_Sendrecv", "exchange", "main"]);
    assert_shows(
        &cell(browser, "#tree-chart", "main", "MPI"),
        report.function("MPI_Sendrecv").float("time_s.mean"),
    );

    browser.click(".finding a", &format!("Show phases.c:{}", line_of(PHASES, "the sleep")));
    assert!(browser.texts("#source-chart .found .text")[0].ends_with("// the sleep"));
    let hottest = &report.list("lines")[0];
    assert_eq!(hottest.int("line"), line_of(PHASES, "the loop"));
    assert_shows(&cell(browser, "#source-chart", "BURN(seconds)", "work"), hottest.float("self_s.mean"));
    assert!(browser.texts("#source-chart .text").contains(&"    // a remark beside it".to_owned()));
}
