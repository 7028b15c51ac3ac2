//! The list of a run's launches, a line for each.

use std::path::Path;

use mprof_store::profile::Profile;
use mprof_store::units::count;

use super::lines::columns;
use crate::layout::{Cell, Sheet};
use crate::sentences::{has_bottleneck, plain_verdict};
use crate::style::{Emphasis, Style};
use crate::units::{Unit, ratio};
use crate::{names, rank_states};

/// All that the list shows of one launch. A run may have too many to keep their profiles in memory.
pub struct LaunchRow {
    directory: String,
    program: String,
    /// Ranks, wall time, and the share of MPI.
    figures: [Option<f64>; 3],
    verdict: String,
}

impl LaunchRow {
    pub fn new(directory: &Path, profile: &Profile) -> Self {
        let job = &profile.job;
        let verdict = match profile.findings.first() {
            _ if !job.complete => rank_states::ending(profile),
            Some(finding) if has_bottleneck(profile) => finding.headline.clone(),
            _ => plain_verdict(profile).unwrap_or_default(),
        };
        let figures =
            [Some(job.ranks.into()), Some(job.wall_s.max), ratio(job.mpi_s.total, job.wall_s.total)];
        Self { program: names::program(profile), figures, verdict, ..Self::failed(directory, "") }
    }

    pub fn failed(directory: &Path, cause: &str) -> Self {
        Self {
            directory: directory.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            program: String::new(),
            figures: [None; 3],
            verdict: format!("No profile: {cause}"),
        }
    }
}

/// `results` is the run directory, which holds those of the launches.
pub fn launches<'a>(rows: impl IntoIterator<Item = &'a LaunchRow>, style: &Style, results: &Path) -> String {
    let mut sheet = Sheet::new("", 2, ["directory", "program", "ranks", "wall", "in MPI", "verdict"]);
    sheet.headings[5].is_figure = false;
    for LaunchRow { directory, program, figures: [ranks, wall_s, share], verdict } in rows {
        sheet.push(vec![
            Cell::text(directory),
            Cell::text(program),
            Cell::figure(Unit::Count, *ranks),
            Cell::figure(Unit::Seconds, *wall_s),
            Cell::figure(Unit::Share, *share),
            Cell::text(verdict),
        ]);
    }
    let example = names::quoted(&results.join("launch-1").to_string_lossy());
    let title = format!(
        "{} {} launches, each with its own profile, as in `mprof report {}`",
        style.paint(Emphasis::Strong, "mprof:"),
        count(sheet.rows.len() as u64),
        style.safe(&example)
    );
    format!("{title}\n\n{}\n\n", columns(&sheet, style).join("\n"))
}
