//! The page with a keyboard, on a phone and on paper; its tables; and the page of a hung job.

use std::path::PathBuf;

use mprof_store::profile::{Counter, Finding, Profile, Spread};
use serde_json::json;

use super::browser::{Browser, ENTER, RIGHT, TAB};
use super::{made_up, printed};
use crate::support::Scratch;

fn page_of(scratch: &Scratch, profile: &Profile) -> PathBuf {
    made_up::save(scratch, "p.h5", profile);
    scratch.write("page.html", printed(scratch, "report p.h5 --format html"))
}

fn usual_page(scratch: &Scratch) -> PathBuf {
    page_of(scratch, &made_up::profile(128, 1, str::to_owned))
}

#[test]
fn tables_filter_sort_and_fold_and_the_view_survives() {
    let (scratch, mut profile) = (Scratch::new(), made_up::profile(128, 1, str::to_owned));
    let counter = |name: &str, total| Counter {
        name: name.into(),
        ranks: 1,
        over_ranks: Spread { total, ..Spread::default() },
        ..Counter::default()
    };
    profile.activity.counters = vec![counter("switches", 4839.0), counter("faults", 2_021_252.0)];
    for mut browser in Browser::both(&page_of(&scratch, &profile)) {
        assert_eq!(browser.evaluate("[...document.querySelectorAll('[data-name]')].filter(e => !e.previousSibling.querySelector('input')).length"), 0);
        browser.click("#counters-table th button", "total");
        assert_eq!(browser.texts("#counters-table td:nth-child(2)"), ["2,021,252", "4,839"]);

        assert_eq!(browser.texts("#ranks-table td")[0], made_up::SLOW_RANK.to_string());
        browser.click("#ranks-table .unfold", "Show 128 rows");
        browser.click("#ranks-table .unfold", "Show 10 rows");
        assert_eq!(browser.evaluate("(box => box.top > 0 && box.bottom < innerHeight)(document.querySelector('#ranks-table tbody').getBoundingClientRect())"), true);

        browser.click("#theme", "");
        browser.click("#sites-table input", "");
        browser.type_text("EXCHANGE19");
        assert_eq!(browser.texts("#sites-table output"), ["11 of 200 rows match. "]);
        browser.click("#flame-chart input", "");
        browser.type_text("re");
        browser.resize(900);
        browser.type_text("lax");
        assert_eq!(browser.evaluate("document.activeElement.value"), "relax");

        browser.reload();
        assert_eq!(browser.evaluate("document.documentElement.dataset.theme"), "dark");
        assert_eq!(
            (browser.texts("#sites-table tbody tr").len(), browser.texts(".flame .found")),
            (11, vec!["relax".into()])
        );
        assert_eq!(browser.texts("#counters-table td:nth-child(2)")[0], "2,021,252");

        let nonsense = "#rank=constructor&from=9&to=-1&tree=7&flame.zoom=x&timeline.from=1e9&sites.sort=up99&matrix=-1&tree.toggled=-&at=%22";
        browser.load(&format!("file://{}{nonsense}", scratch.join("page.html").display()));
        assert_eq!(
            (browser.texts("#course-chart output"), browser.texts("#series-chart h4").len()),
            (vec!["0 s to 10 s".into()], 2)
        );
        browser.assert_quiet();
    }
}

#[test]
fn the_keyboard_reaches_every_value() {
    let scratch = Scratch::new();
    for mut browser in Browser::both(&usual_page(&scratch)) {
        for (before, second) in [
            ("#verdict article:last-of-type summary", "1 s to 2 s\nwork 100%"),
            ("#times-chart .controls button:last-child", "rank 1\nwork 3 s"),
            ("#matrix-chart .controls span:last-of-type button:last-child", "rank 0 to rank 1\n1,000 B"),
            ("#flame-chart input", "main\n10 s"),
        ] {
            browser.evaluate(&format!("document.querySelector({}).focus()", json!(before)));
            browser.press(TAB);
            assert_ne!(browser.tooltip(), "", "after {before}");
            browser.press(RIGHT);
            assert!(browser.tooltip().starts_with(second), "{:?} for {second:?}", browser.tooltip());
        }
        browser.press(ENTER);
        assert_eq!(
            (
                browser.texts("#flame-chart .zoom").len(),
                browser.evaluate("document.activeElement.textContent")
            ),
            (1, json!("main"))
        );
        browser.assert_quiet();
    }
}

#[test]
fn a_phone_shows_axes_values_and_names() {
    let scratch = Scratch::new();
    let mut browser = Browser::open(&usual_page(&scratch));
    browser.resize(390);
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 390);
    assert!(
        browser.evaluate("document.querySelector('#matrix-chart canvas').clientWidth").as_u64() > Some(280)
    );
    for chart in ["overview", "course"] {
        assert!(
            browser.texts(&format!("#{chart}-chart text")).iter().filter(|text| text.ends_with(" s")).count()
                >= 3,
            "{chart}"
        );
    }
    let at = browser.point("#matrix-chart canvas", "", [0.012, 0.004]);
    for (kind, points) in [("touchStart", json!([{"x": at[0], "y": at[1]}])), ("touchEnd", json!([]))] {
        browser.call("Input.dispatchTouchEvent", json!({"type": kind, "touchPoints": points}));
    }
    assert_eq!(browser.tooltip(), "rank 0 to rank 1\n1,000 B\n10 messages");
    let name_after_scrolling = "(table => (table.scrollLeft = 500, [table.scrollLeft > 0, table.querySelector('td').getBoundingClientRect().left > 0]))";
    assert_eq!(
        browser.evaluate(&format!("{name_after_scrolling}(document.querySelector('#sites-table .table'))")),
        json!([true, true])
    );
    browser.assert_quiet();
}

#[test]
fn paper_holds_all_of_the_page_or_says_what_is_missing() {
    let scratch = Scratch::new();
    let mut browser = Browser::open(&usual_page(&scratch));
    browser.click("#theme", "");
    let widest = "Math.max(...[...document.querySelectorAll('main svg, main table, main canvas')].map(e => e.getBoundingClientRect().right))";
    browser.evaluate(&format!("addEventListener('beforeprint', () => window.printed = [{widest} < 692, getComputedStyle(document.body).color])"));
    let pdf = browser.call("Page.printToPDF", json!({"paperWidth": 8.27, "paperHeight": 11.69}));
    assert_eq!(browser.evaluate("printed"), json!([true, "rgb(27, 32, 39)"]));
    assert_eq!(browser.evaluate("document.documentElement.dataset.theme"), "dark");
    let text = scratch
        .command("sh")
        .args(["-c", "base64 -d | pdftotext -layout - -"])
        .stdin(pdf["data"].as_str().unwrap())
        .succeeds()
        .stdout;
    for words in ["10 of 128 rows are shown", "waiting at most", "relax", "inside MPI"] {
        assert!(text.contains(words), "{words}: {text}");
    }
}

#[test]
fn a_deadlock_is_the_headline_and_unfinished_calls_are_explained() {
    let (scratch, mut profile) = (Scratch::new(), made_up::profile(8, 1, str::to_owned));
    made_up::abort(&mut profile, 1);
    profile.findings.push(Finding {
        kind: "deadlock".into(),
        headline: "Deadlock: ranks 0-1 wait for each other.".into(),
        ..Finding::default()
    });
    let mut browser = Browser::open(&page_of(&scratch, &profile));
    let headlines = browser.texts(".finding h3");
    assert!(
        headlines[0].starts_with("Deadlock") && headlines[1].starts_with("The job did not finish"),
        "{headlines:?}"
    );
    assert!(browser.texts("#calls > .note")[0].contains("is not counted as a call: MPI_Send on "));
}

#[test]
fn the_manual_explains_every_kind_of_finding_that_it_lists() {
    let read = |name| std::fs::read_to_string(crate::support::in_repository(name)).unwrap();
    let (thresholds, entries) = (read("docs/analysis.md"), read("docs/findings.md"));
    let rows = thresholds.lines().filter(|line| line.starts_with("| `") && line.matches('|').count() == 4);
    let kinds = Vec::from_iter(rows.flat_map(|row| row.split('|').nth(1).unwrap().split(',')).map(str::trim));
    assert!(kinds.len() > 25, "{kinds:?}");
    for kind in kinds {
        assert!(entries.lines().any(|line| line.starts_with("### ") && line.contains(kind)), "{kind}");
    }
}
