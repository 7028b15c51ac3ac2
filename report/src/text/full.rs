//! The full report for a terminal: every finding, then the tables.

use std::io::Write;

use mprof_store::profile::Profile;

use super::lines::{efficiency, finding, groups, sentence, title, titled, warning};
use crate::layout::{Medium, sheets};
use crate::output::{Error, buffered};
use crate::rank_states;
use crate::selection::kinds_for;
use crate::sentences::{facts, has_paths, paths_tell_stretches_apart, plain_verdict, scope};
use crate::style::{Emphasis, Style};
use crate::tables::TableKind;
use crate::view::View;

const DEFAULT_ROWS: usize = 20;
/// Said in sentences, or long and of little use to the eye; `--table` still shows them.
const ON_REQUEST: [&str; 9] = [
    "findings",
    "warnings",
    "sizes",
    "series",
    "stacks",
    "over_time",
    "rank_over_time",
    "hot_over_time",
    "io_sizes",
];

pub fn full(view: &View, style: &Style, out: impl Write) -> Result<(), Error> {
    let profile = view.profile;
    let one_table = view.selection.table.as_deref();
    buffered(out, |out| {
        let mut print = |lines: Vec<String>| lines.iter().try_for_each(|line| writeln!(out, "{line}"));
        print(vec![title(profile, style)])?;
        if one_table.is_none() {
            print(conclusions(profile, style))?;
        }
        print(vec![String::new(), style.paint(Emphasis::Faint, &scope(view))])?;
        let says_more = |kind: &TableKind| match kind.key {
            "nodes" => profile.nodes.len() > 1,
            "paths" => has_paths(profile),
            "path_stretches" => paths_tell_stretches_apart(profile),
            _ => true,
        };
        let is_shown = |kind: &&TableKind| {
            one_table.is_some() || (view.has(kind) && says_more(kind) && !ON_REQUEST.contains(&kind.key))
        };
        for kind in kinds_for(&view.selection).iter().filter(is_shown) {
            // The run's end matters as much as its start, and its intervals are few.
            let rows = if kind.key == "over_time" { usize::MAX } else { DEFAULT_ROWS };
            let mut sheets = sheets(view, kind, view.limit_or(rows), Medium::Terminal).peekable();
            if one_table.is_some() && sheets.peek().is_none() {
                print(vec![String::new(), format!("{}: no rows for this run", kind.title)])?;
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

fn conclusions(profile: &Profile, style: &Style) -> Vec<String> {
    let job = &profile.job;
    let mut lines: Vec<_> =
        facts(profile).map(|(name, fact)| format!("{name}: {}", sentence(&fact, style))).collect();
    lines.extend(efficiency(profile, style));
    if !job.complete {
        lines.extend([
            String::new(),
            style.paint(Emphasis::Strong, &sentence(&rank_states::ending(profile), style)),
        ]);
        lines.extend(groups(&rank_states::groups(profile, DEFAULT_ROWS), DEFAULT_ROWS, style));
    }

    if let Some(verdict) = plain_verdict(profile) {
        lines.extend([String::new(), style.paint(Emphasis::Strong, &sentence(&verdict, style))]);
    }
    for each in &profile.findings {
        lines.push(String::new());
        lines.extend(finding(each, style));
    }
    lines
}
