//! The figures of a comparison, in the shape of its JSON. Times are means per rank.

use std::collections::BTreeMap;

use mprof_store::profile::Hotspot;
use mprof_store::profile::{Profile, Site};
use mprof_store::terms::Volume;
use serde::Serialize;

use super::labels::labels;
use super::matching::{Match, match_sites};
use crate::hot_code;
use crate::time_split::has_parts;
use crate::units::ratio;
use crate::{json, names, sentences};

#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// As the user typed it.
    pub name: &'a str,
    pub profile: &'a Profile,
}

#[derive(Serialize)]
pub(super) struct Comparison<'a> {
    format_version: u32,
    /// Two as given; more in the order of their rank counts.
    pub runs: Vec<ComparedRun<'a>>,
    /// Of the last run against the first, as is each row's `change_s`.
    pub wall_change_percent: Option<f64>,
    pub functions: Vec<Row<'a>>,
    pub sites: Vec<Row<'a>>,
    /// One row for the paths that pass through one line of the user's code, and from there the same way down.
    pub paths: Vec<Row<'a>>,
    pub hotspots: Vec<Row<'a>>,
    pub regions: Vec<Row<'a>>,
    pub io_files: Vec<Row<'a>>,
    pub parallel_regions: Vec<Row<'a>>,
    pub work_kinds: Vec<Row<'a>>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct ComparedRun<'a> {
    pub name: &'a str,
    /// What sentences and headings call it.
    #[serde(skip)]
    pub label: String,
    #[serde(skip)]
    pub profile: &'a Profile,
    job: serde_json::Value,
    efficiency: serde_json::Value,
    /// Against the first run.
    pub speedup: Option<f64>,
    /// The speed-up over the growth in ranks.
    pub scaling_efficiency: Option<f64>,
}

#[derive(Serialize)]
pub(super) struct Row<'a> {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub via: &'a str,
    /// In words: the code that a hot function mostly works for, in the run where it takes longest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub called_from: Option<String>,
    pub change_s: f64,
    /// `None` for a run that has no such row.
    pub runs: Vec<Option<Figures<'a>>>,
}

#[derive(Clone, Default, Serialize)]
pub(super) struct Figures<'a> {
    pub time_s: f64,
    #[serde(flatten)]
    pub calls: Option<Calls>,
    #[serde(flatten)]
    pub source_lines: Option<SourceLines<'a>>,
}

#[derive(Clone, Default, Serialize)]
pub(super) struct Calls {
    #[serde(flatten)]
    pub volume: Volume,
    pub wait_s: f64,
}

#[derive(Clone, Serialize)]
pub(super) struct SourceLines<'a> {
    pub file: Option<&'a str>,
    /// Several where sites that could not be told apart were pooled.
    pub lines: Vec<u32>,
}

impl Comparison<'_> {
    /// Otherwise the paths only repeat the sites.
    pub fn shows_paths(&self) -> bool {
        let mut paths = self.runs.iter().flat_map(|run| &run.profile.paths);
        !self.paths.is_empty() && paths.any(|path| path.own_frame > 0 || path.site.is_none())
    }

    /// Otherwise the runs are versions of one job, and there is no scaling to speak of.
    pub fn shows_scaling(&self) -> bool {
        matches!(&self.runs[..], [first, _, .., last] if first.profile.job.ranks != last.profile.job.ranks)
    }
}

impl Row<'_> {
    /// From its least time to its greatest, over all runs.
    pub fn range_s(&self) -> f64 {
        let times = || (0..self.runs.len()).map(|run| self.time_s(run).unwrap_or(0.0));
        times().fold(0.0, f64::max) - times().fold(f64::INFINITY, f64::min)
    }

    pub fn time_s(&self, run: usize) -> Option<f64> {
        Some(self.runs.get(run)?.as_ref()?.time_s)
    }
}

pub(super) fn wall_change(runs: &[Run]) -> Option<f64> {
    let (first, last) = (runs.first()?.profile.job.wall_s.max, runs.last()?.profile.job.wall_s.max);
    ratio(last - first, first)
}

pub(super) fn compare<'a>(runs: &[Run<'a>]) -> Comparison<'a> {
    let mut runs = runs.to_vec();
    if runs.len() > 2 {
        runs.sort_by_key(|run| run.profile.job.ranks);
    }
    let sites: Vec<_> = runs.iter().map(|run| run.profile.sites.as_slice()).collect();
    let time = |time_s| Figures { time_s, ..Figures::default() };
    let sampled = runs.iter().filter(|run| !run.profile.activity.stacks.is_empty()).count();
    let mut warnings: Vec<_> = runs.iter().filter_map(incompleteness).collect();
    let mut hotspots = by_name(&runs, |profile| {
        profile
            .activity
            .hotspots
            .iter()
            .map(move |hotspot| (hotspot_name(hotspot).to_owned(), time(hotspot.self_s.mean)))
    });
    let mut hottest: Vec<_> = runs.iter().flat_map(|run| &run.profile.activity.hotspots).collect();
    hottest.sort_by(|one, other| one.self_s.mean.total_cmp(&other.self_s.mean));
    let hottest: BTreeMap<_, _> =
        hottest.into_iter().map(|hotspot| (hotspot_name(hotspot), hotspot)).collect();
    for row in &mut hotspots {
        row.called_from = hottest.get(row.name.as_str()).and_then(|hotspot| hot_code::caller(hotspot));
    }
    // A function that only calls others has no time of its own to compare.
    hotspots.retain(|row| row.runs.iter().flatten().any(|figures| figures.time_s > 0.0));
    if sampled > 0 && sampled < runs.len() {
        hotspots.clear();
        warnings.push("hot functions are not compared, since not every run has samples".to_owned());
    }
    if runs.iter().any(|run| run.profile.job.waits_measured != runs[0].profile.job.waits_measured) {
        warnings.push(
            "waiting was measured from a trace in some of these runs, and estimated in others".to_owned(),
        );
    }
    let with_paths = runs.iter().filter(|run| sentences::has_paths(run.profile)).count();
    let mut paths: Vec<_> = runs.iter().map(|run| run.profile.paths.iter().map(|path| &path.own)).collect();
    if with_paths < runs.len() {
        paths.clear();
        warnings.extend(
            (with_paths > 0).then(|| "call paths are not compared, since not every run has them".to_owned()),
        );
    }
    let if_all_have = |layer| {
        let has = |run: &Run| has_parts(run.profile) && run.profile.account.totals.has_layer(layer);
        if runs.iter().all(has) { &runs[..] } else { &[] }
    };
    let are_all_sampled = runs.iter().all(|run| !run.profile.account.work_kinds.is_empty());
    Comparison {
        format_version: json::FORMAT_VERSION,
        runs: runs
            .iter()
            .zip(labels(&Vec::from_iter(runs.iter().map(|run| run.name))))
            .map(|(run, label)| compared_run(run, label, runs[0].profile))
            .collect(),
        wall_change_percent: wall_change(&runs).map(|change| change * 100.0),
        functions: by_name(&runs, |profile| {
            profile.functions.iter().map(|function| {
                let calls = Calls { volume: function.volume, wait_s: function.wait_s.mean };
                (
                    function.name.clone(),
                    Figures { time_s: function.time_s.mean, calls: Some(calls), source_lines: None },
                )
            })
        }),
        sites: greatest_change_first(match_sites(&sites).into_iter().filter_map(site_row)),
        paths: greatest_change_first(match_sites(&paths).into_iter().filter_map(site_row)),
        hotspots,
        regions: by_name(&runs, |profile| {
            let regions = &profile.regions;
            regions.iter().map(move |region| (names::region_path(regions, region), time(region.time_s.mean)))
        }),
        io_files: by_name(if_all_have("files"), |profile| {
            let files = profile.account.io_files.iter();
            files.map(move |file| (names::file_name(&file.path).to_owned(), time(file.time_s.mean)))
        }),
        parallel_regions: by_name(if_all_have("openmp"), |profile| {
            let regions = profile.account.parallel_regions.iter();
            regions.map(move |region| (names::code(&region.location), time(region.time_s.mean)))
        }),
        work_kinds: by_name(if are_all_sampled { &runs } else { &[] }, |profile| {
            profile.account.work_kinds.iter().map(move |row| (row.kind.clone(), time(row.time_s.mean)))
        }),
        warnings,
    }
}

fn hotspot_name(Hotspot { location, .. }: &Hotspot) -> &str {
    names::without_parameters(if location.function.is_empty() {
        &location.object
    } else {
        &location.function
    })
}

fn compared_run<'a>(run: &Run<'a>, label: String, base: &Profile) -> ComparedRun<'a> {
    let job = &run.profile.job;
    let speedup = ratio(base.job.wall_s.max, job.wall_s.max);
    ComparedRun {
        name: run.name,
        label,
        profile: run.profile,
        job: json::job(run.profile),
        efficiency: json::efficiency(run.profile),
        speedup,
        scaling_efficiency: speedup.and_then(|by| ratio(by * f64::from(base.job.ranks), job.ranks.into())),
    }
}

fn incompleteness(run: &Run) -> Option<String> {
    let warning = || format!("{} is incomplete, so its times cover only a part of the job", run.name);
    (!run.profile.job.complete).then(warning)
}

fn row<'a>(name: String, caller: Option<String>, runs: Vec<Option<Figures<'a>>>) -> Row<'a> {
    let time_s = |run: Option<&Option<Figures>>| run.and_then(Option::as_ref).map_or(0.0, |run| run.time_s);
    Row {
        name,
        caller,
        via: "",
        called_from: None,
        change_s: time_s(runs.last()) - time_s(runs.first()),
        runs,
    }
}

fn greatest_change_first<'a>(rows: impl Iterator<Item = Row<'a>>) -> Vec<Row<'a>> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by(|a, b| b.change_s.abs().total_cmp(&a.change_s.abs()));
    rows
}

fn by_name<'a, I: Iterator<Item = (String, Figures<'a>)>>(
    runs: &[Run<'a>],
    rows_of: impl Fn(&'a Profile) -> I,
) -> Vec<Row<'a>> {
    let mut rows = BTreeMap::<String, Vec<Option<Figures>>>::new();
    for (index, run) in runs.iter().enumerate() {
        for (name, figures) in rows_of(run.profile) {
            match &mut rows.entry(name).or_insert_with(|| vec![None; runs.len()])[index] {
                Some(overload) => overload.time_s += figures.time_s,
                empty => *empty = Some(figures),
            }
        }
    }
    greatest_change_first(rows.into_iter().map(|(name, runs)| row(name, None, runs)))
}

fn site_row(runs: Match) -> Option<Row> {
    let latest = runs.iter().rev().find_map(|sites| sites.first())?;
    let figures = runs.iter().map(|sites| site_figures(sites)).collect();
    Some(Row { via: &latest.via, ..row(latest.function.clone(), Some(names::code(&latest.caller)), figures) })
}

fn site_figures<'a>(sites: &[&'a Site]) -> Option<Figures<'a>> {
    let file = Some(sites.first()?.caller.file.as_str()).filter(|file| !file.is_empty());
    let mut lines: Vec<_> = sites.iter().map(|site| site.caller.line).filter(|&line| line != 0).collect();
    lines.dedup();
    let calls = Calls {
        volume: sites.iter().map(|site| site.volume).sum(),
        wait_s: sites.iter().map(|site| site.wait_s.mean).sum(),
    };
    let time_s = sites.iter().map(|site| site.time_s.mean).sum();
    Some(Figures { time_s, calls: Some(calls), source_lines: Some(SourceLines { file, lines }) })
}
