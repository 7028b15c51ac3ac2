//! A comparison as people read it: a verdict and tables, for a terminal or a page.

use mprof_store::profile::Profile;
use mprof_store::terms::Part;
use mprof_store::units::{counted, duration, percent};

use super::comparison::{Calls, Comparison, Row};
use crate::layout::{Cell, Sheet};
use crate::names;
use crate::sentences::has_teams;
use crate::time_split::{has_parts, part_name};
use crate::units::Unit;

pub(super) const HOW_TO_READ: &str = "Times are means per rank; calls and bytes are sums over ranks.";

pub(super) fn verdict(comparison: &Comparison) -> Vec<String> {
    let (Some(first), Some(last)) = (comparison.runs.first(), comparison.runs.last()) else {
        return Vec::new();
    };
    let (from, to) = (&first.profile.job, &last.profile.job);
    let (before, after) = (duration(from.wall_s.max), duration(to.wall_s.max));
    let (base, name) = (&first.label, &last.label);
    let headline = match (last.speedup.zip(last.scaling_efficiency), comparison.wall_change_percent) {
        (Some((speedup, efficiency)), _) if comparison.shows_scaling() => format!(
            "From {} to {}, the speed-up is {}: a scaling efficiency of {}.",
            from.ranks,
            counted(to.ranks.into(), "rank"),
            Unit::Factor.show(speedup),
            percent(efficiency)
        ),
        (_, Some(change)) if change.abs() >= 0.05 => {
            let direction = if change > 0.0 { "more" } else { "less" };
            format!(
                "{name} took {} {direction} time than {base}: {after} against {before}.",
                percent(change.abs() / 100.0)
            )
        }
        _ => format!("{name} took {after}, and {base} {before}."),
    };
    let matters = |row: &&Row| row.change_s.abs() > 0.01 * from.wall_s.max.max(to.wall_s.max);
    let change = |row: &Row| Unit::Seconds.show_change(row.change_s);
    // MPI_Init and MPI_Finalize lie outside the wall time, so they explain no change in it.
    let is_mpi_time = |row: &&Row| {
        let mut functions = comparison.runs.iter().flat_map(|run| &run.profile.functions);
        functions
            .find(|function| function.name == row.name)
            .is_some_and(|function| function.class.is_within_wall_time())
    };
    let calls = if comparison.shows_paths() { &comparison.paths } else { &comparison.sites };
    let site = calls.iter().find(is_mpi_time).filter(matters).map(|row| {
        let caller = row.caller.as_deref().unwrap_or_default();
        let at = lines(row).map(|lines| format!(" ({lines})")).unwrap_or_default();
        format!(
            "Greatest change in MPI: {} per rank in {} from {caller}{at}{}.",
            change(row),
            row.name,
            names::via(row.via)
        )
    });
    let hotspot = comparison.hotspots.first().filter(matters);
    let hotspot = hotspot.map(|row| {
        let from = row.called_from.as_ref().map(|caller| format!(" from {caller}")).unwrap_or_default();
        format!("Greatest change in compute: {} per rank in {}{from}.", change(row), row.name)
    });
    let file = comparison.io_files.first().filter(matters);
    let file =
        file.map(|row| format!("Greatest change in files: {} per rank for {}.", change(row), row.name));
    [headline].into_iter().chain(site).chain(file).chain(hotspot).chain(quickest(comparison)).collect()
}

/// Where it is neither the first run nor the last, of which alone the headline speaks.
fn quickest(comparison: &Comparison) -> Option<String> {
    let walls = comparison.runs.iter().map(|run| run.profile.job.wall_s.max);
    let (run, wall_s) = walls.enumerate().min_by(|a, b| a.1.total_cmp(&b.1))?;
    let is_between = 0 < run && run < comparison.runs.len() - 1;
    is_between
        .then(|| format!("The quickest run is {}, at {}.", comparison.runs[run].label, duration(wall_s)))
}

pub(super) fn sheets(comparison: &Comparison, limit: usize) -> Vec<Sheet> {
    let shows_scaling = comparison.shows_scaling();
    let mut sheets = vec![if shows_scaling { scaling(comparison) } else { overall(comparison) }];
    let titles = match shows_scaling {
        false => [
            "MPI functions",
            "Call paths",
            "Call sites",
            "Hot functions outside MPI",
            "Regions",
            "Files",
            "Parallel regions, by function",
            "Kinds of work",
        ],
        true => [
            "MPI functions that grow",
            "Call paths that grow",
            "Call sites that grow",
            "Hot functions that grow",
            "Regions that grow",
            "Files that grow",
            "Parallel regions that grow",
            "Kinds of work that grow",
        ],
    };
    let paths = if comparison.shows_paths() { &comparison.paths[..] } else { &[] };
    let tables = [
        &comparison.functions[..],
        paths,
        &comparison.sites,
        &comparison.hotspots,
        &comparison.regions,
        &comparison.io_files,
        &comparison.parallel_regions,
        &comparison.work_kinds,
    ];
    for (title, rows) in titles.into_iter().zip(tables) {
        let mut rows: Vec<_> = rows.iter().collect();
        if shows_scaling {
            rows.retain(|row| row.change_s > 0.0);
        } else {
            rows.sort_by(|a, b| b.range_s().total_cmp(&a.range_s()));
        }
        if !rows.is_empty() {
            sheets.push(changes(title, &rows, comparison, limit));
        }
    }
    sheets
}

fn overall(comparison: &Comparison) -> Sheet {
    type Figure = fn(&Profile) -> Option<f64>;
    let figures: [(&str, Unit, Figure); 8] = [
        ("wall time", Unit::Seconds, |profile| Some(profile.job.wall_s.max)),
        ("compute", Unit::Seconds, |profile| Some(profile.job.compute_s.mean)),
        ("in MPI", Unit::Seconds, |profile| Some(profile.job.mpi_s.mean)),
        ("waiting", Unit::Seconds, |profile| Some(profile.job.wait_s.mean)),
        ("parallel efficiency", Unit::Share, |profile| profile.efficiency.parallel),
        ("load balance", Unit::Share, |profile| profile.efficiency.load_balance),
        ("communication efficiency", Unit::Share, |profile| profile.efficiency.communication),
        ("efficiency with threads", Unit::Share, |profile| {
            profile.account.totals.hybrid.filter(|_| has_teams(profile))
        }),
    ];
    let labels = comparison.runs.iter().map(|run| run.label.clone());
    let headings = ["figure".to_owned()].into_iter().chain(labels).chain([change_heading(comparison)]);
    let mut sheet = Sheet::new("Overall", 1, headings);
    let of_runs = |get: &dyn Fn(&Profile) -> Option<f64>| {
        Vec::from_iter(comparison.runs.iter().map(|run| get(run.profile)))
    };
    let mut rows = Vec::from(figures.map(|(name, unit, get)| (name.to_owned(), unit, of_runs(&get))));
    rows.pop_if(|(.., hybrid)| hybrid.iter().all(Option::is_none));
    let parts = Part::ALL.map(|part| {
        let mean = |profile: &Profile| {
            let totals = &profile.account.totals;
            (has_parts(profile) && totals.measures(part)).then(|| totals.compute.get(part).mean)
        };
        (format!("of it {}", part_name(part)), Unit::Seconds, of_runs(&mean))
    });
    rows.splice(
        2..2,
        parts.into_iter().filter(|(.., times)| times.iter().flatten().any(|&time_s| time_s > 0.0)),
    );
    for (name, unit, values) in rows {
        let difference = values[0].zip(values[values.len() - 1]).map(|(first, last)| last - first);
        let mut change = Cell::change(unit, difference);
        if let (Unit::Share, Some(difference)) = (unit, difference) {
            change.text = format!("{:+.1} points", difference * 100.0);
        }
        let figures = values.into_iter().map(|value| Cell::figure(unit, value));
        sheet.push([Cell::text(name)].into_iter().chain(figures).chain([change]).collect());
    }
    sheet
}

fn change_heading(comparison: &Comparison) -> String {
    match comparison.runs.len() {
        2 => "change".to_owned(),
        _ => "first to last".to_owned(),
    }
}

fn scaling(comparison: &Comparison) -> Sheet {
    let headings = [
        "run",
        "ranks",
        "wall",
        "speed-up",
        "scaling efficiency",
        "parallel",
        "load balance",
        "communication",
    ];
    let mut sheet = Sheet::new("Scaling", 1, headings);
    for run in &comparison.runs {
        let (job, efficiency) = (&run.profile.job, &run.profile.efficiency);
        let mut row = vec![
            Cell::text(&run.label),
            Cell::figure(Unit::Count, f64::from(job.ranks)),
            Cell::figure(Unit::Seconds, job.wall_s.max),
            Cell::figure(Unit::Factor, run.speedup),
        ];
        let shares =
            [run.scaling_efficiency, efficiency.parallel, efficiency.load_balance, efficiency.communication];
        row.extend(shares.map(|share| Cell::figure(Unit::Share, share)));
        sheet.push(row);
    }
    sheet
}

fn calls<'r>(row: &'r Row, run: usize) -> Option<&'r Calls> {
    row.runs[run].as_ref()?.calls.as_ref()
}

fn changes(title: &str, rows: &[&Row], comparison: &Comparison, limit: usize) -> Sheet {
    let runs = 0..comparison.runs.len();
    let has_callers = rows[0].caller.is_some();
    let has_lines = rows.iter().any(|row| lines(row).is_some());
    let has_ways = rows.iter().any(|row| !row.via.is_empty());
    let has_calls = runs.len() == 2 && runs.clone().any(|run| calls(rows[0], run).is_some());
    let mut headings = vec!["name".to_owned()];
    headings.extend(has_callers.then(|| "caller".to_owned()));
    headings.extend(has_lines.then(|| "at".to_owned()));
    headings.extend(has_ways.then(|| "via".to_owned()));
    let has_main_callers = rows.iter().take(limit).any(|row| row.called_from.is_some());
    headings.extend(has_main_callers.then(|| "called from".to_owned()));
    let names = headings.len();
    headings.extend(runs.clone().map(|run| match comparison.shows_scaling() {
        false => comparison.runs[run].label.clone(),
        true => {
            format!(
                "{} ({})",
                comparison.runs[run].label,
                counted(comparison.runs[run].profile.job.ranks.into(), "rank")
            )
        }
    }));
    headings.push(change_heading(comparison));
    if has_calls {
        let [before, after] = [0, 1].map(|run| format!("calls in {}", comparison.runs[run].label));
        headings.extend(["of it waiting".into(), before, after, "bytes change".into()]);
    }
    let mut sheet = Sheet::new(title, names, headings);
    for row in rows.iter().take(limit) {
        let mut cells = vec![Cell::text(&row.name)];
        cells.extend(row.caller.as_ref().map(Cell::text));
        cells.extend(has_lines.then(|| Cell::text(lines(row).unwrap_or_else(|| "-".to_owned()))));
        cells.extend(has_ways.then(|| Cell::text(if row.via.is_empty() { "-" } else { row.via })));
        cells.extend(has_main_callers.then(|| Cell::text(row.called_from.as_deref().unwrap_or("-"))));
        cells.extend(runs.clone().map(|run| Cell::figure(Unit::Seconds, row.time_s(run))));
        cells.push(Cell::change(Unit::Seconds, row.change_s));
        if has_calls {
            let change =
                |get: fn(&Calls) -> f64| calls(row, 1).map_or(0.0, get) - calls(row, 0).map_or(0.0, get);
            cells.push(Cell::change(Unit::Seconds, change(|calls| calls.wait_s)));
            cells.extend([0, 1].map(|run| {
                Cell::figure(Unit::Count, calls(row, run).map(|calls| calls.volume.calls as f64))
            }));
            cells.push(Cell::change(Unit::Bytes, change(|calls| calls.volume.bytes() as f64)));
        }
        sheet.push(cells);
    }
    sheet.total_rows = rows.len();
    sheet
}

/// Such as `halo.c:42`, or `halo.c:42 -> 47` for a site that moved.
fn lines(row: &Row) -> Option<String> {
    let mut places = row.runs.iter().flatten().filter_map(|figures| figures.source_lines.as_ref());
    let first = places.next()?;
    let last = places.next_back().unwrap_or(first);
    let list = |lines: &[u32]| lines.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    let file = names::file_name(last.file?);
    Some(match first.lines == last.lines || first.lines.is_empty() {
        true => format!("{file}:{}", list(&last.lines)),
        false => format!("{file}:{} -> {}", list(&first.lines), list(&last.lines)),
    })
}
