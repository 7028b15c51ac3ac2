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
/// A longer table is aligned and headed in parts, so that it need not all be in memory as text.
const SHEET_ROWS: usize = 10_000;
/// Said in sentences, or long and of little use to the eye; `--table` still shows them.
const ON_REQUEST: [&str; 5] = ["findings", "warnings", "sizes", "series", "stacks"];

pub fn full(view: &View, style: &Style, out: impl Write) -> Result<(), Error> {
    let profile = view.profile;
    let one_table = view.selection.table.as_deref();
    buffered(out, |out| {
        let mut print = |lines: Vec<String>| lines.iter().try_for_each(|line| writeln!(out, "{line}"));
        print(vec![title(profile, style)])?;
        if one_table.is_none() {
            print(conclusions(profile, style))?;
        }
        print(vec![String::new(), style.paint(Ink::Faint, &scope(view))])?;
        let is_shown =
            |kind: &&Kind| one_table.is_some() || (view.has(kind) && !ON_REQUEST.contains(&kind.key));
        for kind in kinds_for(&view.selection).iter().filter(is_shown) {
            let mut sheets = sheets(view, kind, view.limit_or(DEFAULT_ROWS)).peekable();
            if one_table.is_some() && sheets.peek().is_none() {
                print(vec![String::new(), format!("{}: none in this run", kind.title)])?;
            }
            for sheet in sheets {
                print(titled(&sheet, &format!("--table {} --limit 0 shows all", kind.key), style))?;
            }
        }
        if !profile.warnings.is_empty() && one_table != Some("warnings") {
            print(vec![String::new()])?;
            print(profile.warnings.iter().map(|line| warning(&line.text, style)).collect())?;
        }
        Ok(())
    })
}

/// The first `limit` rows of a table, a sheet at a time. A table that is cut short keeps what matters most.
pub(crate) fn sheets<'a>(view: &'a View, kind: &'a Kind, limit: usize) -> impl Iterator<Item = Sheet> + 'a {
    let mut table = view.table(kind, limit);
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
    let mut title = kind.title.to_owned();
    if let Some((key, order)) = instead {
        table.sort(key, limit);
        title += &format!(", {order}");
    }
    let block = view.profile.job.traffic_block;
    if kind.key.ends_with("traffic") && block > 1 {
        title += &format!(", between blocks of {block} ranks");
    }
    let shown = table.rows.len().min(limit);
    (0..shown).step_by(SHEET_ROWS).map(move |first| {
        let rows = &table.rows[first..shown.min(first + SHEET_ROWS)];
        let total_rows = if first + rows.len() == shown { table.rows.len() - first } else { rows.len() };
        Sheet { title: title.clone(), total_rows, ..Sheet::of(kind, &table, rows, asked.as_deref()) }
    })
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

    if let Some(verdict) = healthy_verdict(profile) {
        lines.extend([String::new(), style.paint(Ink::Strong, &verdict)]);
    }
    for each in &profile.findings {
        lines.push(String::new());
        lines.extend(finding(each, style));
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
