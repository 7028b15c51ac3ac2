//! The HTML report in a real browser.

use serde_json::json;

use super::browser::Browser;
use super::{STEPS, made_up, printed};
use crate::support::{Mpi, Scratch};

#[test]
fn the_page_of_a_real_job_answers_clicks_and_hovers() {
    let (mpi, scratch) = (Mpi::open_mpi(), Scratch::new());
    scratch.mprof(["--trace", "-o", "out"]).launch(mpi, 3).arg(mpi.build(STEPS)).arg("2000").succeeds();
    let mut browser = Browser::open(&scratch.join("out/report.html"));
    assert!(browser.texts(".finding h3")[0].starts_with("Sleep: rank 0 spent"));
    assert!(browser.texts("#sites-table code").contains(&"MPI_Barrier(ring); /* the wait */".to_owned()));

    let first_function = |browser: &mut Browser| browser.texts("#functions-table tbody td")[..3].to_vec();
    browser.click("#functions-table th button", "sent");
    assert_eq!(first_function(&mut browser), ["MPI_Send", "6", "5.86 KiB"]);
    browser.click("#functions-table th button", "function");
    assert_eq!(first_function(&mut browser)[0], "MPI_Barrier");
    browser.click("#functions-table th button", "function");
    assert_eq!(first_function(&mut browser)[0], "MPI_Send");

    assert_eq!(browser.hover("#matrix-chart canvas", [0.1, 0.9]), "rank 2 to rank 0\n2.93 KiB\n3 messages");
    assert_eq!(browser.hover("#matrix-chart canvas", [0.9, 0.1]), "rank 0 to rank 2\nnothing");
    let bin = browser.hover("#sizes-chart .target", [0.5, 0.5]);
    assert!(bin.contains("512 B to under 1 KiB\n6 calls"), "{bin}");
    assert!(browser.hover("#overview-chart canvas", [0.5, 0.1]).contains("compute 100%"));
    assert!(browser.hover("#overview-chart canvas", [0.5, 0.9]).contains("waiting 100%"));

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = browser.evaluate(background);
    browser.click("#theme", "");
    let dark = browser.evaluate(background);
    assert_ne!(light, dark);
    browser.call(
        "Emulation.setEmulatedMedia",
        json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]}),
    );
    browser.go_to(&scratch.join("out/report.html"));
    assert_eq!(browser.evaluate(background), dark);
    browser.assert_quiet();
}

#[test]
fn the_page_of_100_000_ranks_is_small_and_hides_no_straggler() {
    let scratch = Scratch::new();
    let mut profile = made_up::profile(100_000, 2, |text| text.replace("exchange", &"Solver::".repeat(20)));
    profile.sites.iter_mut().for_each(|site| site.caller.file = "a_long_name_".repeat(5));
    // Every cell of the heat map is then in use.
    for (index, pair) in profile.traffic.iter_mut().enumerate().skip(2000) {
        pair.to = index as u32 % 128 * 782;
    }
    let mut page = Vec::new();
    mprof_report::html::write(&mprof_report::View::whole(&profile), |_| None, &mut page).unwrap();
    assert!(page.len() < 5_000_000, "{} bytes", page.len());
    let mut browser = Browser::open(&scratch.write("page.html", page));

    let bar = browser.hover("#times-chart .target", [0.5, 0.5]);
    assert!(
        bar.starts_with("mean of ranks 0 to 390\n") && bar.ends_with("most compute: 10 s on rank 77"),
        "{bar}"
    );
    browser.click("#times-chart button", "by node");
    let bar = browser.hover("#times-chart .target", [0.5, 0.5]);
    assert!(
        bar.contains("node0 to node7\nwork 3.02 s (30.1%)\nfiles 1 s (10%)\ntransfer 998 ms (9.98%)\nwaiting 4.99 s (49.9%)"),
        "{bar}"
    );
    assert_eq!(browser.texts("#ranks-table tbody td")[0], "77");
    assert_eq!(browser.texts("#sites-table tbody tr").len(), 10);
    let hidden =
        "(table => table.scrollWidth - table.clientWidth)(document.querySelector('#sites-table .table'))";
    assert_eq!(browser.evaluate(hidden), 0, "long names push the figures out of view");
    browser.click("#sites-table .unfold", "");
    assert_eq!(browser.texts("#sites-table tbody tr").len(), made_up::SITES as usize);

    browser.click("#ranks-table tbody tr", "77");
    assert_eq!(browser.rows("#rank-parts-table tbody tr")[0], ["work", "9 s", "3 s", "+6 s"]);
    browser.click_at("#matrix-chart canvas", [0.5, 0.5]);
    assert_eq!(browser.texts("#rank-chart .panel > h3"), [format!("Rank {}", 64 * 782)]);
    browser.load(&format!("file://{}#rank=50001", scratch.join("page.html").display()));
    assert!(browser.texts("#rank-chart .note")[0].contains("lacks that rank's detail"));
    assert_eq!(browser.texts("#rank-chart code"), ["mprof report --rank 50001"]);
    // All but three of the 2 x 782 pairs of the first block stay within it.
    let cell = browser.hover("#matrix-chart canvas", [0.004, 0.004]);
    assert_eq!(cell, "ranks 0-781 to ranks 0-781\n1.49 MiB\n15,610 messages");
    browser.click("#matrix-chart button", "one-sided");
    assert!(browser.hover("#matrix-chart canvas", [0.004, 0.004]).ends_with("24 B\n3 calls"));
    browser.assert_quiet();
}

#[test]
fn the_flame_graph_and_the_timeline_zoom() {
    let scratch = Scratch::new();
    made_up::save(&scratch, "p.h5", &made_up::profile(8, 1, str::to_owned));
    let page = scratch.write("page.html", printed(&scratch, "report p.h5 --format html"));
    Browser::both(&page).for_each(zoom_and_search);
}

fn zoom_and_search(mut browser: Browser) {
    assert_eq!(browser.hover(".flame .mpi", [0.5, 0.5]), "[MPI]\n6 s (60% of all)");
    browser.click(".flame button", "relax");
    assert_eq!(browser.texts(".flame button"), ["all", "main", "relax"]);
    assert_eq!(browser.texts("#flame-chart .zoom"), ["Zoomed in on relax, which has 30% of all."]);
    browser.click("#flame-chart input", "");
    browser.type_text("EXCH");
    assert_eq!(browser.texts("#flame-chart .tally"), ["1 found, with 70% of all; 1 outside the zoom."]);
    browser.click("#flame-chart button", "Zoom out");
    assert_eq!(browser.texts(".flame .found"), ["exchange"]);

    browser.drag("#overview-chart canvas", 0.2, 0.6);
    assert_eq!(browser.texts("#overview-chart output"), ["2 s to 6 s"]);
    assert!(browser.hover("#overview-chart canvas", [0.45, 0.05]).contains("compute 100%"));
    assert!(browser.hover("#overview-chart canvas", [0.55, 0.05]).contains("waiting 100%"));
    browser.click("#overview-chart button", "Later");
    browser.click("#overview-chart button", "Zoom in");
    assert_eq!(browser.texts("#overview-chart output"), ["5 s to 7 s"]);
    browser.click("#overview-chart button", "Whole run");
    assert_eq!(browser.texts("#overview-chart output"), ["0 s to 10 s"]);

    assert_eq!(browser.hover("#series-chart .area", [0.3, 0.5]), "at 3 s\nmean 3 MiB\ngreatest 6 MiB");
    let sampled = ["hotspots", "lines", "missing_symbols", "threads"];
    for table in sampled.iter().chain(&["regions", "communicators", "windows", "files", "stretches"]) {
        assert_eq!(browser.texts(&format!("#{table}-table tbody tr")).len(), 1, "{table}");
    }
    browser.assert_quiet();
}

#[test]
fn a_stripped_programs_work_and_mpi_share_one_tree() {
    let (scratch, input) = (Scratch::new(), crate::support::in_tests("inputs/in.balanced"));
    scratch
        .mprof(["-o", "out"])
        .launch(Mpi::open_mpi(), 2)
        .args(["lmp", "-screen", "none", "-in"])
        .arg(input)
        .succeeds();
    let mut browser = Browser::open(&scratch.join("out/report.html"));
    let rows = browser.rows("#tree-chart tbody tr");
    let runs = Vec::from_iter(rows.iter().filter(|row| row[0] == "LAMMPS_NS::Verlet::run"));
    assert!(runs.len() == 1 && runs[0][1..3].iter().all(|time| time.ends_with('s')), "{rows:?}");
}
