//! Compares runs: by what changed or, for three or more of different sizes, by how they scale.

mod comparison;
mod labels;
mod matching;
mod sheets;

use std::io::Write;

use mprof_store::units::{counted, duration};

use crate::html::bars::Bars;
use crate::html::flame;
use crate::html::page::{self, Page, escape};
use crate::names;
use crate::output::{Error, buffered};
use crate::style::{Emphasis, Style, plain};
use crate::text::lines;
use crate::time_split::{Split, has_parts};
use comparison::compare;
use sheets::{HOW_TO_READ, sheets, verdict};

pub use comparison::Run;

const TEXT_ROWS: usize = 12;

pub fn text(runs: &[Run], style: &Style) -> String {
    let comparison = compare(runs);
    let mut lines = Vec::new();
    for run in &comparison.runs {
        let facts = Vec::from_iter(lines::job_in_brief(run.profile, style)).join(style.separator());
        lines.push(format!("{}: {facts}", style.paint(Emphasis::Strong, &style.safe(&run.label))));
    }
    lines.push(String::new());
    for (index, sentence) in verdict(&comparison).iter().enumerate() {
        let sentence = lines::sentence(sentence, style);
        lines.push(if index == 0 { style.paint(Emphasis::Strong, &sentence) } else { sentence });
    }
    for sheet in sheets(&comparison, TEXT_ROWS) {
        lines.extend(lines::titled(&sheet, "--format json shows all", style));
    }
    lines.extend([String::new(), style.paint(Emphasis::Faint, HOW_TO_READ)]);
    lines.extend(comparison.warnings.iter().map(|warning| lines::warning(warning, style)));
    lines.join("\n") + "\n"
}

pub fn json(runs: &[Run], out: impl Write) -> Result<(), Error> {
    buffered(out, |out| {
        crate::json::serialize(&compare(runs), out)?;
        writeln!(out)
    })
}

pub fn html(runs: &[Run], out: impl Write) -> Result<(), Error> {
    let comparison = compare(runs);
    let title = comparison.runs.iter().map(|run| run.name).collect::<Vec<_>>().join(" against ");
    let mut page = Page::new(&title, &["comparison".to_owned()]);
    let mut body = String::from("<article class=\"finding first\">");
    for (index, sentence) in verdict(&comparison).iter().enumerate() {
        let tag = if index == 0 { "h3" } else { "p" };
        body += &format!("<{tag}>{}</{tag}>", escape(sentence));
    }
    body += "</article>";
    body += &page::warnings(comparison.warnings.iter().map(String::as_str));
    body += "<dl>";
    for run in &comparison.runs {
        let (command, facts) = (names::command(run.profile), names::job_facts(run.profile).join(" · "));
        let (name, command) = (escape(run.name), escape(&command));
        body += &format!("<dt>{name}</dt><dd><code>{command}</code> · {facts}</dd>");
    }
    page.section("verdict", "Verdict", "", &(body + "</dl>"));
    let are_parts_known = comparison.runs.iter().all(|run| has_parts(run.profile));
    let bar = |run: &comparison::ComparedRun| {
        let label = format!("{}, {}", run.label, counted(run.profile.job.ranks.into(), "rank"));
        let split = Split::of_job(run.profile);
        (label, Some(if are_parts_known { split } else { split.without_parts() }))
    };
    let bars = Vec::from_iter(comparison.runs.iter().map(bar));
    page.data("times", [Bars::new("run", are_parts_known, &bars)]);
    page.section("time", "Time", HOW_TO_READ, &page::chart("times"));
    let ends = comparison.runs.first().zip(comparison.runs.last());
    if let Some(change) = ends.and_then(|(first, last)| {
        flame::of_change([first, last].map(|run| (run.label.as_str(), run.profile)))
    }) {
        page.data("flame", change);
        let note = "Sampled CPU time per rank. A frame is as wide as its time in both runs together, and coloured by its change.";
        page.section("code", "Flame graph", note, &page::chart("flame"));
    }
    let spent = page::Spent::default();
    for (index, sheet) in sheets(&comparison, page::TABLE_ROWS).iter().enumerate() {
        page.section(
            &format!("table-{index}"),
            &sheet.title,
            "",
            &page::table(&format!("table-{index}"), sheet, "--format json", &spent),
        );
    }
    page.write(out)
}

/// A message if the last run's wall time is more than `percent` above the first's.
pub fn regression(runs: &[Run], percent: f64) -> Option<String> {
    let (first, last) = (runs.first()?, runs.last()?);
    let (before, after) = (first.profile.job.wall_s.max, last.profile.job.wall_s.max);
    (after - before > before * percent / 100.0).then(|| {
        let growth = comparison::wall_change(runs).map(|change| format!("{:.1}% ", change * 100.0));
        format!(
            "{} took {}, {}more than the {} of {}; the limit is {percent}%",
            plain(last.name),
            duration(after),
            growth.unwrap_or_default(),
            duration(before),
            plain(first.name)
        )
    })
}
