//! The lines that reports for a terminal share: titles, findings, warnings and aligned tables.

use std::ops::RangeInclusive;

use mprof_store::profile::{Finding, Profile};
use mprof_store::units::{counted, percent};
use unicode_width::UnicodeWidthStr;

use crate::layout::{Heading, Sheet};
use crate::names;
use crate::rank_states::RankGroup;
use crate::sentences::has_teams;
use crate::style::{Emphasis, Style};

const COMMAND_COLUMNS: usize = 72;
const NAME_COLUMNS: RangeInclusive<usize> = 16..=56;
const GAP: &str = "  ";
const PARAGRAPH_COLUMNS: usize = 100;
/// Sentences quote the program's names, and a C++ template's can run to pages.
const SENTENCE_COLUMNS: usize = 600;

pub(crate) fn title(profile: &Profile, style: &Style) -> String {
    format!(
        "{} {}",
        style.paint(Emphasis::Strong, "mprof:"),
        job_in_brief(profile, style).join(style.separator())
    )
}

pub(crate) fn job_in_brief(profile: &Profile, style: &Style) -> Vec<String> {
    let mut parts = names::job_facts(profile);
    let program = names::program(profile);
    if !program.is_empty() {
        parts.insert(0, style.fit(&program, COMMAND_COLUMNS));
    }
    parts
}

pub(crate) fn sentence(text: &str, style: &Style) -> String {
    style.fit(text, SENTENCE_COLUMNS)
}

pub(crate) fn finding(finding: &Finding, style: &Style) -> Vec<String> {
    let mut lines = vec![style.paint(Emphasis::Strong, &sentence(&finding.headline, style))];
    for (text, most_lines) in [(&finding.saving, 1), (&finding.evidence, 4), (&finding.advice, 1)] {
        lines.extend(paragraph(text, most_lines).iter().map(|line| sentence(line.trim_end(), style)));
    }
    lines
}

/// Breaks only between sentences, so that a search of a job's log finds each one whole.
fn paragraph(text: &str, most_lines: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for sentence in text.split_inclusive(". ") {
        let is_full = lines.len() == most_lines;
        match lines.last_mut() {
            Some(line) if is_full || line.len() + sentence.len() <= PARAGRAPH_COLUMNS => *line += sentence,
            _ => lines.push(sentence.to_owned()),
        }
    }
    lines
}

pub(crate) fn warning(text: &str, style: &Style) -> String {
    format!("{} {}", style.paint(Emphasis::Warning, "warning:"), sentence(text, style))
}

/// That of the ranks, and then those of their threads and their devices.
pub(crate) fn efficiency(profile: &Profile, style: &Style) -> Vec<String> {
    let (efficiency, totals, times) = (&profile.efficiency, &profile.account.totals, style.pick("×", "x"));
    let of_ranks = || {
        Some(format!(
            "Parallel efficiency {} = load balance {} {times} communication {}",
            percent(efficiency.parallel?),
            percent(efficiency.load_balance?),
            percent(efficiency.communication?)
        ))
    };
    let of_threads = || {
        Some(format!(
            "With threads {}; OpenMP {} = serialisation {} {times} load balance {} {times} scheduling {}",
            percent(totals.hybrid.filter(|_| has_teams(profile))?),
            percent(totals.openmp?),
            percent(totals.openmp_serialisation?),
            percent(totals.openmp_load_balance?),
            percent(totals.openmp_scheduling?)
        ))
    };
    let of_devices = || {
        let gpu = &profile.gpu.efficiency;
        Some(format!(
            "GPU efficiency {} = load balance {} {times} communication {} {times} orchestration {}",
            percent(gpu.parallel?),
            percent(gpu.load_balance?),
            percent(gpu.communication?),
            percent(gpu.orchestration?)
        ))
    };
    [of_ranks(), of_threads(), of_devices()].into_iter().flatten().collect()
}

/// At most `most` lines; the last then counts the ranks that were left out.
pub(crate) fn groups(groups: &[RankGroup], most: usize, style: &Style) -> Vec<String> {
    let (shown, rest) = groups.split_at(if groups.len() > most { most - 1 } else { groups.len() });
    let width = shown.iter().map(|group| group.ranks.len()).max().unwrap_or(0);
    let line =
        |group: &RankGroup| format!("  {:width$}  {}", group.ranks, sentence(&group.description, style));
    let mut lines: Vec<_> = shown.iter().map(line).collect();
    if !rest.is_empty() {
        let ranks = counted(rest.iter().map(|group| group.size as u64).sum(), "more rank");
        lines.push(format!("  {ranks} in {} other places, which `mprof status` lists", rest.len()));
    }
    lines
}

/// The headings, then the rows, in aligned columns.
pub(crate) fn columns(sheet: &Sheet, style: &Style) -> Vec<String> {
    let headings = sheet.headings.iter().map(|heading| heading.text.as_str()).collect();
    let cells = sheet.rows.iter().map(|row| row.iter().map(|cell| cell.text.as_str()).collect());
    let rows: Vec<Vec<&str>> = [headings].into_iter().chain(cells).collect();
    let widths = widths(sheet, &rows, style);
    let line = |row: &Vec<&str>| {
        let mut line = String::new();
        for ((text, width), heading) in row.iter().zip(&widths).zip(&sheet.headings) {
            let text = &*width.map_or_else(|| sentence(text, style), |width| style.fit_name(text, width));
            let padding = " ".repeat(width.map_or(0, |width| width.saturating_sub(text.width())));
            line.extend(if heading.is_figure { [&*padding, text, GAP] } else { [text, &*padding, GAP] });
        }
        line.trim_end().to_owned()
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    lines[0] = style.paint(Emphasis::Faint, &lines[0]);
    lines
}

/// `None` for a last column of words, which may run on. Names give way if the table then fits the terminal.
fn widths(sheet: &Sheet, rows: &[Vec<&str>], style: &Style) -> Vec<Option<usize>> {
    let widest = |index: usize| rows.iter().map(|row| style.safe(row[index]).width()).max().unwrap_or(0);
    let natural: Vec<_> = (0..sheet.headings.len()).map(widest).collect();
    let with_names_up_to = |most: usize| -> Vec<_> {
        let width = |(index, heading): (usize, &Heading)| match heading.is_figure {
            true => Some(natural[index]),
            false => (index + 1 < natural.len()).then_some(natural[index].min(most)),
        };
        sheet.headings.iter().enumerate().map(width).collect()
    };
    let fits = |widths: &Vec<Option<usize>>| {
        let needed: usize = widths.iter().flatten().map(|width| width + GAP.len()).sum();
        style.columns.is_none_or(|columns| needed <= columns + GAP.len())
    };
    let narrowed = NAME_COLUMNS.rev().map(with_names_up_to).find(fits);
    narrowed.unwrap_or_else(|| with_names_up_to(*NAME_COLUMNS.end()))
}

/// With its title, and a count of the rows that it leaves out.
pub(crate) fn titled(sheet: &Sheet, how_to_see_all: &str, style: &Style) -> Vec<String> {
    let mut lines = vec![String::new(), style.paint(Emphasis::Strong, &sheet.title)];
    lines.extend(columns(sheet, style));
    if sheet.total_rows > sheet.rows.len() {
        let more = counted((sheet.total_rows - sheet.rows.len()) as u64, "more row");
        lines.push(style.paint(Emphasis::Faint, &format!("and {more}; {how_to_see_all}")));
    }
    lines
}
