//! The summary's table of ranks, with a bar for each.

use mprof_store::profile::Profile;
use mprof_store::terms::Part;

use super::lines::columns;
use crate::layout::{Cell, Sheet};
use crate::names;
use crate::style::{Emphasis, Style};
use crate::time_split::{PIECES, Split, has_parts};
use crate::units::{Unit, ratio};

const LISTED_RANKS: usize = 4;
const BAR_COLUMNS: f64 = 30.0;

/// Every rank of a small job; the extremes and the mean of a large one.
pub(super) fn ranks(profile: &Profile, style: &Style) -> Vec<String> {
    let ranks = profile.ranks.iter().enumerate();
    let recorded =
        Vec::from_iter(ranks.filter_map(|(row, rank)| Some((rank, Split::of_rank(profile, row)?))));
    let most = recorded.iter().rev().max_by(|one, other| one.0.compute_s.total_cmp(&other.0.compute_s));
    let least = recorded.iter().min_by(|one, other| one.0.compute_s.total_cmp(&other.0.compute_s));
    let rows: Vec<_> = match most.zip(least) {
        Some((most, least)) if recorded.len() > LISTED_RANKS => vec![
            (names::rank(most.0) + " (most compute)", most.1),
            ("mean".to_owned(), Split::of_job(profile)),
            (names::rank(least.0) + " (least compute)", least.1),
        ],
        Some(_) => recorded.iter().map(|(rank, split)| (names::rank(rank), *split)).collect(),
        None => return Vec::new(),
    };
    let mut sheet =
        Sheet::new("", usize::from(recorded.len() > LISTED_RANKS), ["rank", "compute", "in MPI", "waiting"]);
    for (label, split) in &rows {
        let times = [split.compute_s(), split.mpi_s(), split.wait_s()]
            .map(|time_s| Cell::figure(Unit::Seconds, time_s));
        sheet.push([Cell::text(label)].into_iter().chain(times).collect());
    }
    let bars =
        bars(&Vec::from_iter(rows.iter().map(|row| widths(&row.1, profile.job.wall_s.max))), profile, style);
    columns(&sheet, style).into_iter().zip(bars).map(|(line, bar)| format!("{line}  {bar}")).collect()
}

fn widths(split: &Split, longest_s: f64) -> [usize; PIECES] {
    let column = |time_s| (ratio(time_s, longest_s).unwrap_or(0.0).min(1.0) * BAR_COLUMNS).round() as usize;
    let mut end_s = 0.0;
    split.0.map(|time_s| {
        let start = column(end_s);
        end_s += time_s;
        column(end_s).saturating_sub(start)
    })
}

/// The legend, which leaves out the parts that no bar has, and then the bars.
fn bars(all: &[[usize; PIECES]], profile: &Profile, style: &Style) -> Vec<String> {
    let marks: [_; PIECES] = [
        (Emphasis::Compute, style.pick("█", "#")),
        (Emphasis::Held, "k"),
        (Emphasis::Held, "f"),
        (Emphasis::Held, "t"),
        (Emphasis::Held, "g"),
        (Emphasis::Held, "b"),
        (Emphasis::Held, "n"),
        (Emphasis::Transfer, style.pick("▒", "=")),
        (Emphasis::Waiting, style.pick("░", ".")),
    ];
    let piece = |piece: usize, width: usize| style.paint(marks[piece].0, &marks[piece].1.repeat(width));
    let names = Split::names(has_parts(profile));
    let is_shown = |&at: &usize| !(1..Part::COUNT).contains(&at) || all.iter().any(|widths| widths[at] > 0);
    let legend = (0..PIECES)
        .filter(is_shown)
        .map(|at| format!("{} {}", piece(at, 1), style.paint(Emphasis::Faint, names[at])));
    let bar = |widths: &[usize; PIECES]| (0..PIECES).map(|at| piece(at, widths[at])).collect();
    [Vec::from_iter(legend).join(" ")].into_iter().chain(all.iter().map(bar)).collect()
}
