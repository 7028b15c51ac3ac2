//! The report as one page that needs no network.

pub(crate) mod bars;
mod call_tree;
mod charts;
mod course;
mod explanations;
pub(crate) mod flame;
mod function_tree;
pub(crate) mod page;
mod rank_details;
mod source;
mod verdict;

use std::io::Write;

use mprof_store::profile::{Profile, Rank, RankSite};
use mprof_store::units::count;
use page::{Page, TABLE_ROWS, escape};
use serde::Serialize;

use crate::layout::{self, Medium};
use crate::output::Error;
use crate::view::View;
use crate::{names, sentences, tables};

/// The page sorts and folds its own tables, and shows the whole job. `rank_sites` is asked for a few hundred ranks at most.
pub fn write(
    view: &View,
    rank_sites: impl FnMut(&Rank) -> Option<Vec<RankSite>>,
    out: impl Write,
) -> Result<(), Error> {
    if view.selection.ranks.is_some() || view.selection.table.is_some() {
        let message = "the page shows the whole job; drop --rank and --table, or choose another --format";
        return Err(Error::Request(message.to_owned()));
    }
    let profile = view.profile;
    let mut page = Page::new(&names::program(profile), &names::job_facts(profile));
    let spent = page::Spent::default();
    let tables = |keys: &[&str]| keys.iter().map(|key| table(view, key, &spent)).collect::<String>();

    let listings = source::Listings::of(profile);
    page.section(
        "verdict",
        "Verdict",
        "",
        &(verdict::tiles(profile) + &verdict::conclusions(profile, &listings)),
    );

    let mut when = chart(&mut page, "course", course::of(profile));
    if !when.is_empty() {
        when +=
            &format!("<details><summary>The chart's figures</summary>{}</details>", tables(&["over_time"]));
    }
    let note = "Seconds are counted from the first rank's end of MPI_Init. Drag over the chart to see what ran in that range.";
    page.section("when", "When", note, &when);

    let times = chart(&mut page, "times", Some(bars::of_ranks_and_nodes(profile)));
    let details = chart(&mut page, "rank", Some(rank_details::of(profile, rank_sites)));
    let note = "Transfer is the time in MPI that was not spent waiting for another rank. Click a rank to compare it with the mean.";
    let nodes = if profile.nodes.len() > 1 { tables(&["nodes"]) } else { String::new() };
    let worlds = if verdict::has_worlds(profile) { "<div data-has-worlds></div>" } else { "" };
    page.section("ranks", "Ranks", note, &(times + &details + &tables(&["ranks"]) + &nodes + worlds));

    let note = "Work is sampled CPU time; the rest is timed call by call. All are means per rank, summed over its threads.";
    let mut code = titled("Call tree", note, chart(&mut page, "tree", call_tree::of(profile)));
    let note = "The hottest lines and the costliest calls, with their mean times per rank.";
    code += &titled("Source", note, chart(&mut page, "source", filled(listings.blocks)));
    let note = "Sampled CPU time, summed over ranks, with callers on top. Click a frame to zoom in.";
    code += &titled("Flame graph", note, chart(&mut page, "flame", flame::of_run(profile)));
    page.section("code", "Code", "", &(code + &tables(&["hotspots", "lines", "missing_symbols"])));

    let grid = &profile.overview.grid;
    let (events, dropped) = (count(grid.events), count(grid.dropped_events));
    let note = format!("{events} events, {dropped} dropped. Drag over the picture to zoom in.");
    let overview = chart(&mut page, "overview", charts::overview(profile));
    page.section("timeline", "Timeline", &note, &overview);

    let paths = if sentences::has_paths(profile) { tables(&["paths"]) } else { String::new() };
    let calls = tables(&["functions"]) + &paths + &tables(&["sites", "communicators", "windows", "files"]);
    let notes = [
        Some(sentences::scope(view)),
        sentences::unfinished_calls(profile),
        sentences::start_and_end(profile),
    ];
    page.section("calls", "Calls", &Vec::from_iter(notes.into_iter().flatten()).join(" "), &calls);

    let mut matrices = chart(&mut page, "matrix", filled(charts::matrices(profile)));
    let pairs = tables(&["traffic", "one_sided_traffic"]);
    if !pairs.is_empty() {
        matrices = format!("<div class=\"beside\">{matrices}<div>{pairs}</div></div>");
    }
    let note = "Who sent how much to whom. Collectives are no part of it. Click a cell to see its sender.";
    page.section("traffic", "Traffic", note, &matrices);

    let histograms = chart(&mut page, "sizes", filled(charts::histograms(profile)));
    let note = "Calls by their bytes, summed over ranks. A wait has the size of what it completed.";
    page.section("sizes", "Message sizes", note, &histograms);

    let note = "Through the C library, and so without MPI-IO. Calls and bytes are sums over ranks.";
    page.section("io", "Files", note, &tables(&["io_files", "io_sizes"]));
    let note = "Idle time is summed over a rank's threads.";
    page.section("openmp", "OpenMP", note, &tables(&["parallel_regions"]));
    let note = "Times are the devices' own. The host's waiting is among the call paths.";
    page.section("devices", "Devices", note, &tables(&["devices", "kernels", "gpu_copies", "gpu_errors"]));
    let note = "The functions that --wrap named, each with all that it calls.";
    page.section("libraries", "Libraries", note, &tables(&["library_calls"]));

    let by_paths = if sentences::paths_tell_stretches_apart(profile) {
        tables(&["path_stretches"])
    } else {
        String::new()
    };
    let compute =
        tables(&["work_kinds", "page_faults", "regions", "stretches"]) + &by_paths + &tables(&["threads"]);
    page.section("compute", "Compute", "Times are means per rank unless headed otherwise.", &compute);

    let series = chart(&mut page, "series", filled(charts::series(profile)));
    page.section("resources", "Resources", "", &(series + &tables(&["counters"])));

    page.section("run", "Run", "", &facts(profile));
    page.write(out)
}

fn filled<T>(rows: Vec<T>) -> Option<Vec<T>> {
    (!rows.is_empty()).then_some(rows)
}

fn titled(title: &str, note: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("<h3>{title}</h3>{}{body}", page::note(note)) }
}

fn chart(page: &mut Page, name: &str, data: Option<impl Serialize>) -> String {
    let Some(data) = data else { return String::new() };
    page.data(name, data);
    page::chart(name)
}

fn table(view: &View, key: &str, spent: &page::Spent) -> String {
    let limit = view.limit_or(TABLE_ROWS).min(TABLE_ROWS);
    let sheet = tables::kind(key).and_then(|kind| layout::sheets(view, kind, limit, Medium::Page).next());
    let Some(sheet) = sheet else { return String::new() };
    let table = page::table(key, &sheet, &format!("mprof report --format csv --table {key}"), spent);
    format!("<div id=\"{key}-table\"><h3>{}</h3>{table}</div>", escape(&sheet.title))
}

fn facts(profile: &Profile) -> String {
    let maker = ("Report made by", format!("mprof {}", env!("CARGO_PKG_VERSION")));
    let item = |(name, fact): (&str, String)| format!("<dt>{name}</dt><dd>{}</dd>", escape(&fact));
    format!("<dl>{}</dl>", sentences::facts(profile).chain([maker]).map(item).collect::<String>())
}
