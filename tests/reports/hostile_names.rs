//! Users' text stays text in a terminal, in JSON, in a spreadsheet and on a page.

use std::path::Path;

use mprof_report::{Style, View, html, text};

use super::browser::Browser;
use super::{STEPS, made_up, printed};
use crate::support::{Fields, Mpi, Scratch};

/// Short enough for a communicator's name.
const NAME: &str = "=1,\"'</script><img src=x onerror=hit=1>\x1b[2J\n\u{9b}\u{202e}é";
const SPELLED: &str = r#"=1,"'</script><img src=x onerror=hit=1>\x1b[2J\n\u009b\u202eé"#;

#[track_caller]
fn assert_harmless(text: &str) {
    let obeyed = text.chars().find(|&c| (c.is_control() && c != '\n') || c == '\u{202e}');
    assert_eq!(obeyed, None, "{text}");
}

#[track_caller]
fn assert_inert(browser: &mut Browser) {
    assert_eq!(
        browser.evaluate("[typeof hit, document.images.length, document.scripts.length].join()"),
        "undefined,0,2"
    );
    assert!(browser.texts("h1, dd").concat().contains("</script><img src=x onerror=hit=1>"));
    browser.assert_quiet();
}

#[test]
fn a_jobs_own_names_reach_every_report_as_text() {
    let (mpi, scratch) = (Mpi::open_mpi(), Scratch::new());
    let job = scratch.mprof(["-o", "out"]).launch(mpi, 2).arg(mpi.build(STEPS)).args(["0", NAME]).succeeds();
    assert_harmless(&job.stderr);
    let report = scratch.report("out");
    assert_eq!(report.list("job.command").last().unwrap(), NAME);
    assert_eq!(report.row("communicators", "name", NAME).int("size"), 2);

    scratch.write("names.csv", printed(&scratch, "report out --format csv --table communicators"));
    let script = "import csv; print(*(row['name'] for row in csv.DictReader(open('names.csv'))), sep='\\n')";
    let names = scratch.python(script).env("LC_ALL", "C.UTF-8").succeeds().stdout;
    assert!(names.lines().any(|name| name == format!("'{SPELLED}")), "{names}");

    let mut browser = Browser::open(&scratch.join("out/report.html"));
    assert!(browser.texts("#communicators-table td").contains(&SPELLED.to_owned()));
    assert_inert(&mut browser);
}

#[test]
fn no_field_of_a_profile_escapes() {
    let scratch = Scratch::new();
    let mut profile = made_up::profile(100, 1, |text| format!("{NAME}{}", text.replace('/', "")));
    made_up::add_devices(&mut profile, |text| format!("{NAME}{text}"));
    let style = Style { unicode: true, ..Style::default() };
    assert_harmless(&text::summary(&profile, &style, Path::new(NAME)));
    made_up::abort(&mut profile, 2);
    assert_harmless(&text::summary(&profile, &style, Path::new(NAME)));
    assert_harmless(&mprof_report::status::text(&profile, &style));
    made_up::save(&scratch, "p.h5", &profile);

    for arguments in ["report p.h5", "report p.h5 --format folded", "diff p.h5 p.h5", "diff p.h5 p.h5 p.h5"] {
        let text = printed(&scratch, arguments);
        assert_harmless(&text);
        assert!(text.contains(r"hit=1>\x1b[2J\n"), "{arguments}: {text}");
    }
    for arguments in ["report p.h5 --format json", "diff p.h5 p.h5 --format json"] {
        let text = printed(&scratch, arguments);
        assert!(text.is_ascii() && !text.contains("</script>"), "{arguments}");
        assert_harmless(&text);
    }
    let report = scratch.report("p.h5");
    assert_eq!(report.text("regions.0.name"), format!("{NAME}solve"));
    for (table, _) in report.as_object().unwrap().iter().filter(|(_, rows)| rows.is_array()) {
        let csv = printed(&scratch, &format!("report p.h5 --format csv --table {table}"));
        assert_harmless(&csv);
        assert_eq!(csv.lines().count(), 1 + report.list(table).len(), "{table}");
        assert!(![",=", "\n=", ",\"=", "\n\"="].iter().any(|formula| csv.contains(formula)), "{csv}");
        assert_harmless(&printed(&scratch, &format!("report p.h5 --table {table}")));
    }

    let mut browser =
        Browser::open(&scratch.write("page.html", printed(&scratch, "report p.h5 --format html")));
    browser.click("#times-chart button", "by node");
    assert!(browser.hover("#times-chart .target", [0.5, 0.5]).contains("</script><img"));
    assert!(browser.hover(".flame button:nth-child(2)", [0.5, 0.5]).starts_with(&format!("{SPELLED}main")));
    browser.click(".finding a", "Show rank");
    browser.drag("#course-chart .area", 0.1, 0.9);
    for place in [
        "#tree-chart td",
        "#source-chart .text",
        "#rank-chart .controls",
        "#range-calls-table td",
        "#kernels-table td",
    ] {
        assert!(browser.texts(place).concat().contains("</script><img"), "{place}");
    }
    assert_inert(&mut browser);
    browser.go_to(&scratch.write("diff.html", printed(&scratch, "diff p.h5 p.h5 --format html")));
    assert_inert(&mut browser);
}

#[test]
fn endless_names_leave_the_page_and_the_summary_small() {
    let mut profile = made_up::profile(1000, 1, |text| text.to_owned() + &"<&".repeat(3000));
    profile.activity.stacks = vec![profile.activity.stacks[1].clone(); 3000];
    profile.activity.stacks[0].parent = None;
    profile
        .activity
        .stacks
        .iter_mut()
        .zip(0..)
        .for_each(|(stack, number)| stack.function.insert_str(0, &format!("{number}")));
    let mut page = Vec::new();
    html::write(&View::whole(&profile), |_| None, &mut page).unwrap();
    assert!(page.len() < 5_000_000, "{} bytes", page.len());
    let summary = text::summary(&profile, &Style::default(), Path::new("out"));
    assert!(summary.lines().all(|line| line.len() < 700), "{summary}");
}
