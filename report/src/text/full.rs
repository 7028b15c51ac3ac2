//! The full report for a terminal: every finding, then the tables.

use std::io::Write;

use mprof_store::profile::Profile;

use super::{efficiency, finding, groups, healthy_verdict, overhead, sentence, title, titled, warning};
use crate::layout::Sheet;
use crate::style::{Ink, Style};
use crate::tables::Kind;
use crate::view::{View, kinds_for};
use crate::{Error, buffered, names, status};

const DEFAULT_ROWS: usize = 20;
/// Said in sentences, or long and of little use to the eye; `--table` still shows them.
const ON_REQUEST: [&str; 5] = ["findings", "warnings", "sizes", "series", "stacks"];

pub fn full(view: &View, style: &Style, out: impl Write) -> Result<(), Error> {
    let profile = view.profile;
    let one_table = view.selection.table.is_some();
    let mut lines = vec![title(profile, style)];
    if !one_table {
        lines.extend(conclusions(profile, style));
    }
    lines.push(String::new());
    lines.push(style.paint(Ink::Faint, &scope(view)));
    for kind in kinds_for(&view.selection) {
        if one_table || (view.has(kind) && !ON_REQUEST.contains(&kind.key)) {
            let sheet = sheet(view, kind, view.limit_or(DEFAULT_ROWS));
            if one_table || !sheet.rows.is_empty() {
                lines.extend(titled(&sheet, &format!("--table {} --limit 0 shows all", kind.key), style));
            }
        }
    }
    if !profile.warnings.is_empty() && view.selection.table.as_deref() != Some("warnings") {
        lines.push(String::new());
        lines.extend(profile.warnings.iter().map(|line| warning(&line.text, style)));
    }
    buffered(out, |out| lines.iter().try_for_each(|line| writeln!(out, "{line}")))
}

/// A table that is cut short keeps the rows that matter most.
pub(crate) fn sheet(view: &View, kind: &Kind, limit: usize) -> Sheet {
    let mut table = view.table(kind);
    let asked = view.sort_key(kind, &table);
    let instead = match kind.key {
        _ if asked.is_some() || table.rows.len() <= limit => None,
        "ranks" => Some(("compute_s", "most compute first")),
        "nodes" => Some(("compute_s.mean", "most compute first")),
        "traffic" => Some(("bytes", "most bytes first")),
        "one_sided_traffic" => Some(("calls", "most calls first")),
        "threads" => Some(("cpu_s", "most CPU time first")),
        _ => None,
    };
    if let Some((key, _)) = instead {
        table.sort(key);
    }
    let mut sheet = Sheet::of(kind, &table, limit, asked.as_deref());
    if let Some((_, order)) = instead {
        sheet.title += &format!(", {order}");
    }
    let block = view.profile.job.traffic_block;
    if kind.key.ends_with("traffic") && block > 1 {
        sheet.title += &format!(", between blocks of {block} ranks");
    }
    sheet
}

fn conclusions(profile: &Profile, style: &Style) -> Vec<String> {
    let job = &profile.job;
    let mut lines = Vec::new();
    let facts = [
        ("Command", names::command(profile)),
        ("MPI library", names::library(profile)),
        ("Job id", job.job_id.clone()),
        ("mprof's own overhead", overhead(profile).unwrap_or_default()),
    ];
    for (name, fact) in facts.iter().filter(|(_, fact)| !fact.is_empty()) {
        lines.push(format!("{name}: {}", sentence(fact, style)));
    }
    lines.extend(efficiency(profile, style));
    if !job.complete {
        lines.extend([String::new(), style.paint(Ink::Strong, &sentence(&status::ending(profile), style))]);
        lines.extend(groups(&status::groups(profile, DEFAULT_ROWS), DEFAULT_ROWS, style));
    }
    for each in &profile.findings {
        lines.push(String::new());
        lines.extend(finding(each, style));
    }
    if let Some(verdict) = healthy_verdict(profile).filter(|_| profile.findings.is_empty()) {
        lines.extend([String::new(), style.paint(Ink::Strong, &verdict)]);
    }
    lines
}

/// How to read the tables.
pub(crate) fn scope(view: &View) -> String {
    let ranks = view.chosen_ranks().map_or("all ranks".to_owned(), |ranks| names::rank_phrase(&ranks));
    let waiting = match view.profile.job.waits_measured {
        true => "Waiting was measured from the trace.",
        false => "Waiting is the low end of an estimate.",
    };
    format!(
        "Calls and bytes are sums over {ranks}; times are means per rank unless headed otherwise. {waiting}"
    )
}
