//! The report as one page that needs no network.

pub(crate) mod bars;
mod charts;
pub(crate) mod page;

use std::io::Write;

use mprof_store::profile::{Finding, Profile};
use mprof_store::units::{bytes, count, duration, percent};
use page::{Page, TABLE_ROWS, escape};
use serde::Serialize;

use crate::output::Error;
use crate::units::ratio;
use crate::view::View;
use crate::{account, layout, names, rank_states, sentences, tables};

const LISTED_FINDINGS: usize = 20;
const LISTED_GROUPS: usize = 20;

/// The page sorts and folds its own tables, and shows the whole job.
pub fn write(view: &View, out: impl Write) -> Result<(), Error> {
    if view.selection.ranks.is_some() || view.selection.table.is_some() {
        let message = "the page shows the whole job; drop --rank and --table, or choose another --format";
        return Err(Error::Request(message.to_owned()));
    }
    let profile = view.profile;
    let mut page = Page::new(&names::program(profile), &names::job_facts(profile));
    let tables = |keys: &[&str]| keys.iter().map(|key| table(view, key)).collect::<String>();

    page.section("verdict", "Verdict", "", &(tiles(profile) + &conclusions(profile)));

    let times = chart(&mut page, "times", Some(bars::of_ranks_and_nodes(profile)));
    let note = "Transfer is the time in MPI that was not spent waiting for another rank.";
    let nodes = if profile.nodes.len() > 1 { tables(&["nodes"]) } else { String::new() };
    page.section("ranks", "Ranks", note, &(times + &tables(&["ranks"]) + &nodes));

    let when = chart(&mut page, "when", filled(bars::over_time(profile)))
        + &tables(&["over_time", "hot_over_time", "rank_over_time"]);
    page.section("when", "When", "Seconds are counted from the first rank's end of MPI_Init.", &when);

    let grid = &profile.overview.grid;
    let (events, dropped) = (count(grid.events), count(grid.dropped_events));
    let note = format!("{events} events, {dropped} dropped. Drag over the picture to zoom in.");
    let overview = chart(&mut page, "overview", charts::overview(profile));
    page.section("timeline", "Timeline", &note, &overview);

    let paths = if sentences::has_paths(profile) { tables(&["paths"]) } else { String::new() };
    let calls = tables(&["functions"]) + &paths + &tables(&["sites", "communicators", "windows", "files"]);
    page.section("calls", "MPI calls", &sentences::scope(view), &calls);

    let mut matrices = chart(&mut page, "matrix", filled(charts::matrices(profile)));
    let pairs = tables(&["traffic", "one_sided_traffic"]);
    if !pairs.is_empty() {
        matrices = format!("<div class=\"beside\">{matrices}<div>{pairs}</div></div>");
    }
    let note = "Who sent how much to whom. Collectives are no part of it.";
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

    let mut flame = chart(&mut page, "flame", charts::flame(profile));
    if !flame.is_empty() {
        let note =
            page::note("Sampled CPU time, summed over ranks, with callers on top. Click a frame to zoom in.");
        flame = format!("<h3>Flame graph</h3>{note}{flame}");
    }
    let by_paths = if sentences::paths_tell_stretches_apart(profile) {
        tables(&["path_stretches"])
    } else {
        String::new()
    };
    let code = tables(&["work_kinds", "hotspots", "lines", "missing_symbols", "page_faults"])
        + &flame
        + &tables(&["regions", "stretches"])
        + &by_paths
        + &tables(&["threads"]);
    page.section("compute", "Compute", "Times are means per rank unless headed otherwise.", &code);

    let series = chart(&mut page, "series", filled(charts::series(profile)));
    page.section("resources", "Resources", "", &(series + &tables(&["counters"])));

    page.section("run", "Run", "", &facts(profile));
    page.write(out)
}

fn filled<T>(rows: Vec<T>) -> Option<Vec<T>> {
    (!rows.is_empty()).then_some(rows)
}

fn chart(page: &mut Page, name: &str, data: Option<impl Serialize>) -> String {
    let Some(data) = data else { return String::new() };
    page.data(name, data);
    page::chart(name)
}

fn table(view: &View, key: &str) -> String {
    let limit = view.limit_or(TABLE_ROWS).min(TABLE_ROWS);
    let sheet = tables::kind(key).and_then(|kind| layout::sheets(view, kind, limit).next());
    let Some(sheet) = sheet else { return String::new() };
    let table = page::table(&sheet, &format!("mprof report --format csv --table {key}"));
    format!("<div id=\"{key}-table\"><h3>{}</h3>{table}</div>", escape(&sheet.title))
}

fn tiles(profile: &Profile) -> String {
    let (job, efficiency, totals) = (&profile.job, &profile.efficiency, &profile.account.totals);
    let outside = |time_s| (time_s > account::least_outside_s(profile)).then(|| duration(time_s));
    let peak =
        profile.activity.counters.iter().find(|counter| counter.name == "max_rss_bytes" && counter.ranks > 0);
    let tiles = [
        ("wall time", "The longest time from MPI_Init to MPI_Finalize", Some(duration(job.wall_s.max))),
        (
            "before MPI_Init",
            "The longest time from the start of a process to MPI_Init",
            outside(totals.before_init_s.max),
        ),
        (
            "after MPI_Finalize",
            "The longest time from MPI_Finalize to the end of a process",
            outside(totals.after_finalize_s.max),
        ),
        ("parallel efficiency", "Mean compute time over wall time", efficiency.parallel.map(percent)),
        ("load balance", "Mean over greatest compute time", efficiency.load_balance.map(percent)),
        (
            "communication efficiency",
            "Greatest compute time over wall time",
            efficiency.communication.map(percent),
        ),
        (
            "efficiency with threads",
            "The work of all threads over their time",
            totals.hybrid.filter(|_| sentences::has_teams(profile)).map(percent),
        ),
        ("waiting", "The share of all ranks' time", ratio(job.wait_s.total, job.wall_s.total).map(percent)),
        ("peak memory", "Of the largest rank", peak.map(|counter| bytes(counter.over_ranks.max))),
    ];
    let tile = |(name, meaning, value): (&str, &str, Option<String>)| {
        Some(format!("<div title=\"{meaning}\"><b>{}</b>{name}</div>", escape(&value?)))
    };
    format!("<div class=\"tiles\">{}</div>", tiles.into_iter().filter_map(tile).collect::<String>())
}

fn conclusions(profile: &Profile) -> String {
    let mut html = String::new();
    if !profile.job.complete {
        html += &format!(
            "<article class=\"finding first\"><h3>{}</h3><dl>",
            escape(&rank_states::ending(profile))
        );
        let groups = rank_states::groups(profile, LISTED_GROUPS);
        for group in groups.iter().take(LISTED_GROUPS) {
            html += &format!("<dt>{}</dt><dd>{}</dd>", escape(&group.ranks), escape(&group.description));
        }
        html += "</dl>";
        if groups.len() > LISTED_GROUPS {
            html += &page::note(&format!("mprof status lists {} more places.", groups.len() - LISTED_GROUPS));
        }
        html += "</article>";
    }
    if let Some(verdict) = sentences::plain_verdict(profile) {
        html += &format!("<article class=\"finding healthy\"><h3>{}</h3></article>", escape(&verdict));
    }
    for each in profile.findings.iter().take(LISTED_FINDINGS) {
        html += &finding(each, html.is_empty());
    }
    if profile.findings.len() > LISTED_FINDINGS {
        html += &page::note(&format!(
            "mprof report lists {} more findings.",
            profile.findings.len() - LISTED_FINDINGS
        ));
    }
    html + &page::warnings(profile.warnings.iter().map(|warning| warning.text.as_str()))
}

fn finding(finding: &Finding, is_first: bool) -> String {
    let class = if is_first { "finding first" } else { "finding" };
    let mut html = format!("<article class=\"{class}\"><h3>{}</h3><dl>", escape(&finding.headline));
    for (name, text) in
        [("Saving", &finding.saving), ("Evidence", &finding.evidence), ("Next", &finding.advice)]
    {
        if !text.is_empty() {
            html += &format!("<dt>{name}</dt><dd>{}</dd>", escape(text));
        }
    }
    html + "</dl></article>"
}

fn facts(profile: &Profile) -> String {
    let maker = ("Report made by", format!("mprof {}", env!("CARGO_PKG_VERSION")));
    let item = |(name, fact): (&str, String)| format!("<dt>{name}</dt><dd>{}</dd>", escape(&fact));
    format!("<dl>{}</dl>", sentences::facts(profile).chain([maker]).map(item).collect::<String>())
}
