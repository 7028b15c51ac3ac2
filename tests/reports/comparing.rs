//! `mprof diff`: two runs across a rebuild, the gate for CI, and the scaling table.

use std::fs;

use mprof_store::profile::Profile;
use mprof_store::terms::Class;
use serde_json::{Value, json};

use super::browser::Browser;
use super::{STEPS, made_up, mprof, printed, row_of};
use crate::support::{Fields, Mpi, Report, Scratch, in_tests, line_of};

#[test]
fn sites_are_matched_across_a_rebuild() {
    let (mpi, scratch) = (Mpi::open_mpi(), Scratch::new());
    let added = "\n\nMPI_Send(buffer, 0, MPI_BYTE, MPI_PROC_NULL, 0, ring);\n";
    let edited =
        fs::read_to_string(in_tests(STEPS)).unwrap().replace("/* a later version adds a call here */", added);
    let rebuilt = mpi.compile(scratch.write("steps.c", edited)).named("steps-2").build();
    scratch.mprof(["-o", "a"]).launch(mpi, 2).arg(mpi.build(STEPS)).arg("0").succeeds();
    scratch.mprof(["-o", "b"]).launch(mpi, 2).arg(rebuilt).arg("3000").succeeds();

    let diff = Report(mprof(&scratch, "diff a b --format json").exited_with(0).json());
    let (payload, wait) = (line_of(STEPS, "the payload"), line_of(STEPS, "the wait"));
    let sends = diff.rows("sites", "name", "MPI_Send");
    let (new, moved): (Vec<&Value>, Vec<&Value>) = sends.iter().partition(|site| site["runs"][0].is_null());
    assert_eq!((new.len(), moved.len()), (1, 1), "{sends:?}");
    assert_eq!(new[0].at("runs.1").counted(), [2, 0, 0]);
    for (run, line) in moved[0].list("runs").iter().zip([payload, payload + 3]) {
        assert_eq!((run.counted(), &run["lines"]), ([3, 3000, 0], &json!([line])));
    }
    // One rank of the two waits 3 s more.
    let barrier = diff.row("functions", "name", "MPI_Barrier").float("change_s");
    assert!((1.2..1.8).contains(&barrier), "{barrier}");

    let text = mprof(&scratch, "diff a b --fail-above 10").exited_with(1).stdout;
    assert!(row_of(&text, "MPI_Barrier main").contains(&format!("steps.c:{wait} -> {}", wait + 3)), "{text}");
    mprof(&scratch, "diff b a --fail-above 10").exited_with(0);
}

/// The made-up job with another wall time, and another time at its first site.
fn taking(ranks: u32, wall_s: f64, site_s: f64) -> Profile {
    let mut profile = made_up::profile(ranks, 0, str::to_owned);
    (profile.job.wall_s.max, profile.sites[0].time_s.mean) = (wall_s, site_s);
    profile
}

#[test]
fn the_gate_closes_only_above_the_limit() {
    let scratch = Scratch::new();
    made_up::save(&scratch, "a.h5", &taking(2, 8.0, 1.0));
    made_up::save(&scratch, "b.h5", &taking(2, 10.0, 3.0));
    for format in ["text", "json", "html"] {
        let failed =
            mprof(&scratch, &format!("diff a.h5 b.h5 --format {format} --fail-above 24.9")).exited_with(1);
        assert!(failed.stderr.contains("25.0% more") && !failed.stdout.is_empty(), "{failed}");
    }
    let text = printed(&scratch, "diff a.h5 b.h5 --fail-above 25");
    assert!(text.contains("b.h5 took 25% more time than a.h5: 10.0 s against 8.00 s."), "{text}");
    assert!(text.contains("+2.00 s per rank in MPI_Send from exchange0 (halo.c:1)"), "{text}");
    assert!(printed(&scratch, "diff b.h5 a.h5 --fail-above 0").contains("a.h5 took 20% less time than b.h5"));
    mprof(&scratch, "diff a.h5 a.h5 --fail-above 0").exited_with(0);
}

#[test]
fn a_slow_start_of_mpi_explains_no_change_in_wall_time() {
    let scratch = Scratch::new();
    for (name, start_s, site_s) in [("a.h5", 1.0, 1.0), ("b.h5", 6.0, 3.0)] {
        let mut profile = taking(2, 7.0 + site_s, site_s);
        (profile.functions[1].name, profile.functions[1].class) = ("MPI_Init".into(), Class::Start);
        (profile.sites[1].function, profile.sites[1].time_s.mean) = ("MPI_Init".into(), start_s);
        made_up::save(&scratch, name, &profile);
    }
    let text = printed(&scratch, "diff a.h5 b.h5");
    assert!(row_of(&text, "Greatest change in MPI").contains("+2.00 s per rank in MPI_Send"), "{text}");
}

#[test]
fn three_runs_of_one_size_stand_side_by_side() {
    let scratch = Scratch::new();
    for (name, wall_s, site_s) in [("a.h5", 12.0, 5.0), ("b.h5", 8.0, 1.0), ("c.h5", 11.0, 5.0)] {
        made_up::save(&scratch, name, &taking(2, wall_s, site_s));
    }
    let text = printed(&scratch, "diff a.h5 b.h5 c.h5");
    assert!(text.contains("The quickest run is b.h5, at 8.00 s.") && !text.contains("caling"), "{text}");
    assert_eq!(row_of(&text, "wall time"), "wall time 12.0 s 8.00 s 11.0 s -1.00 s");
    assert_eq!(row_of(&text, "MPI_Send exchange"), "MPI_Send exchange0 halo.c:1 5.00 s 1.00 s 5.00 s 0 s");
}

#[test]
fn three_runs_give_a_scaling_table() {
    let scratch = Scratch::new();
    for (name, ranks, wall_s, site_s) in
        [("s.h5", 2, 12.0, 1.0), ("m.h5", 4, 8.0, 2.0), ("l.h5", 16, 6.0, 4.0)]
    {
        made_up::save(&scratch, name, &taking(ranks, wall_s, site_s));
    }
    // A shell's `*` gives them in the order of their names.
    let text = printed(&scratch, "diff l.h5 m.h5 s.h5");
    assert!(row_of(&text, "m.h5 4").starts_with("m.h5 4 8.00 s 1.50x 75%"), "{text}");
    assert!(row_of(&text, "l.h5 16").starts_with("l.h5 16 6.00 s 2.00x 25%"), "{text}");
    assert_eq!(row_of(&text, "MPI_Send"), "MPI_Send exchange0 halo.c:1 1.00 s 2.00 s 4.00 s +3.00 s");
    assert!(!text.contains("exchange1"), "{text}");
    let diff = mprof(&scratch, "diff l.h5 m.h5 s.h5 --format json").json();
    assert_eq!((diff.float("runs.2.speedup"), diff.float("runs.2.scaling_efficiency")), (2.0, 0.25));

    let page = scratch.write("page.html", printed(&scratch, "diff l.h5 m.h5 s.h5 --format html"));
    let mut browser = Browser::open(&page);
    assert_eq!(
        browser.texts("h3")[0],
        "From 2 to 16 ranks, the speed-up is 2.00x: a scaling efficiency of 25%."
    );
    browser.click("#table-0 th button", "speed-up");
    assert_eq!(browser.texts("#table-0 td:first-child"), ["l.h5", "m.h5", "s.h5"]);
    browser.assert_quiet();
}

#[test]
fn the_page_of_a_comparison_has_the_parts_and_a_flame_graph_of_the_change() {
    let (scratch, mut after) = (Scratch::new(), taking(2, 12.0, 1.0));
    made_up::save(&scratch, "before.h5", &taking(2, 10.0, 1.0));
    (after.activity.stacks[1].self_s, after.activity.stacks[2].mpi_s) = (7.0, 2.0);
    after.account.totals.compute.io_s.mean = 3.0;
    made_up::save(&scratch, "after.h5", &after);
    for mut browser in
        Browser::both(&scratch.write("page.html", printed(&scratch, "diff before.h5 after.h5 --format html")))
    {
        assert_eq!(browser.texts("#table-0 th"), ["figure", "before.h5", "after.h5", "change"]);
        assert!(
            browser
                .rows("#table-0 tr")
                .contains(&["of it files", "1.00 s", "3.00 s", "+2.00 s"].map(String::from).into())
        );
        assert_eq!(
            browser.hover(".flame .mpi", [0.5, 0.5]),
            "[MPI]\nbefore.h5: 3 s\nafter.h5: 1 s\nchange: -2 s"
        );
        let tints = browser.evaluate("[...document.querySelectorAll('.flame button')].filter(e => e.style.cssText.includes('slower')).map(e => e.textContent)");
        assert_eq!(tints, json!(["relax"]));
        browser.assert_quiet();
    }
}
