//! Writes a chosen part of a trace in a viewer's format.

mod call_paths;
mod otf2;
mod output;
mod perfetto;
mod walk;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use mprof_store::profile;
use mprof_store::ranges;
use mprof_store::run::RunDirectory;

use crate::marks::{Marks, Selection};
use crate::replay;
use crate::traces::Traces;
use call_paths::CallPaths;
use output::folder_of;
use walk::Timeline;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Perfetto,
    Otf2,
}

#[derive(Clone, Debug)]
pub struct Export {
    pub directories: Vec<PathBuf>,
    pub run_id: Option<String>,
    pub format: Format,
    /// For Perfetto a file. For OTF2 a directory, or the name of the anchor file if it ends in `.otf2`.
    pub output: PathBuf,
    pub selection: Selection,
}

#[derive(Clone, Debug, Default)]
pub struct Exported {
    pub calls: u64,
    /// Those with both ends in the selection.
    pub messages: u64,
    /// The file to hand to the viewer.
    pub open_with: PathBuf,
    pub warnings: Vec<String>,
}

enum Target {
    Perfetto(perfetto::Target),
    Otf2(Box<otf2::Target>),
}

pub fn export(request: &Export) -> Result<Exported> {
    let run = RunDirectory::new(request.directories.first().context("no run directory was named")?);
    let Some(mut traces) = Traces::open(&request.directories, request.run_id.as_deref())? else {
        bail!("{} holds no trace; run the job again with mprof --trace", run.path().display());
    };
    check(&request.selection, &traces)?;
    let target = match request.format {
        Format::Perfetto => Target::Perfetto(perfetto::Target::create(&request.output)?),
        Format::Otf2 => Target::Otf2(Box::new(otf2::Target::create(&request.output)?)),
    };
    let mut marks = Marks::new(request.selection.clone(), folder_of(&request.output))?;
    let outcome = replay::aligned(&mut traces, Some(&mut marks))?;
    marks.finish()?;

    let mut warnings = outcome.warnings(&traces);
    let mut profile = profile::read(&run.profile()).ok();
    if let Some(foreign) = profile.take_if(|profile| profile.job.run_id != traces.run_id()) {
        let (path, run_id) = (run.profile(), foreign.job.run_id);
        warnings.push(format!(
            "{} is of run {run_id}, not of this trace, so calls have no names",
            path.display()
        ));
    }
    let paths = CallPaths::new(&traces.call_tree, &profile.unwrap_or_default());
    let timeline = Timeline::new(&traces, &marks, paths, outcome.earliest);
    let open_with = match target {
        Target::Perfetto(target) => target.write(&timeline)?,
        Target::Otf2(target) => target.write(&timeline)?,
    };
    Ok(Exported { calls: timeline.calls(), messages: marks.messages, open_with, warnings })
}

fn check(selection: &Selection, traces: &Traces) -> Result<()> {
    let numbers = || traces.ranks.iter().map(|rank| rank.file.identity.rank);
    if let Some(wanted) = &selection.ranks {
        let traced = ranges::fold(numbers());
        ensure!(
            numbers().any(|rank| wanted.contains(rank)),
            "none of these ranks has a trace; choose among {traced}"
        );
    }
    let (from, to) = (selection.from_s.unwrap_or(0.0), selection.to_s.unwrap_or(f64::INFINITY));
    ensure!(0.0 <= from && from < to, "the time range is empty; give seconds, with 0 <= --from < --to");
    let length = (traces.end() - traces.start()) as f64 / 1e9;
    ensure!(from <= length, "the job ran for only {length:.3} s; choose an earlier --from");
    Ok(())
}
