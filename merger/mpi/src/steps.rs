//! The merger's own steps, shared out among the workers.
//!
//! A failure travels to the leader like a result, and the leader calls off the next step for all. So every
//! worker makes the same MPI calls whatever goes wrong, and nobody waits for one that has given up.

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Error, Result};
use mprof_merger::{DraftProfile, Inputs, Inventory, Plan, RankSites, Request, Sums, WorkerFiles};
use mprof_store::profile::Profile;
use mprof_store::trace::Measured;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::team::Team;

type Outcome<T> = std::result::Result<T, String>;

/// The leader asks for so many rows of the profile's `rank_sites` at once.
const SITE_ROWS_AT_ONCE: usize = 1 << 18;

/// Writes the profile, and returns it or the failure.
pub fn lead(team: &Team, mut request: Request) -> Result<Profile> {
    let inputs = Inputs::list(&request);
    let files = inputs.iter().flat_map(|inputs| &inputs.files).map(|path| path.clone().into_os_string());
    let (own_files, inventory) = read(team, files.collect(), &request);

    let plan = inputs.and_then(|inputs| Plan::new(at_leader(inventory)?, inputs, &request));
    let measure = |_| mprof_timeline::measure(&request.directories, request.run_id.as_deref());
    request.measured = plan.as_ref().ok().and_then(measure);
    let waits = request.measured.as_ref().and_then(|measured| measured.waits.as_ref());
    team.announce(&plan.as_ref().ok().map(|plan| (plan, waits)));
    let (plan, mut own_files) = (plan?, own_files.map_err(Error::msg)?);

    let symbols = plan.symbols();
    let sums = at_leader(reduce(team, outcome(own_files.sum(&plan, &symbols, &request)), Sums::merge));
    let profile = sums.and_then(|sums| {
        let draft = DraftProfile::new(&plan, sums, &symbols, &request);
        let at_once = (SITE_ROWS_AT_ONCE / draft.profile.sites.len().max(1)).max(1);
        let firsts = (0..plan.row_count()).step_by(at_once);
        let rank_sites =
            firsts.flat_map(|first| collect_rank_sites(team, &own_files, first..first + at_once as u32));
        draft.write(&request.profile_path()?, rank_sites)
    });
    team.announce(&None::<Range<u32>>);
    profile
}

pub fn follow(team: &Team, mut request: Request) {
    let (own_files, _) = read(team, Vec::new(), &request);
    // There is a plan only if every worker has its share.
    let (Some((plan, waits)), Ok(mut own_files)) = (team.hear::<Option<(Plan, _)>>(), own_files) else {
        return;
    };
    request.measured = Some(Measured { waits, ..Default::default() });
    reduce(team, outcome(own_files.sum(&plan, &plan.symbols(), &request)), Sums::merge);
    while let Some(rows) = team.hear() {
        rank_sites(team, &own_files, rows);
    }
}

/// Paths travel as `OsString`, since they need not be UTF-8.
fn read(
    team: &Team,
    files: Vec<OsString>,
    request: &Request,
) -> (Outcome<WorkerFiles>, Option<Outcome<Inventory>>) {
    let files: Vec<PathBuf> = team.share_out(files).into_iter().map(PathBuf::from).collect();
    let (own_files, inventory) = match outcome(WorkerFiles::read(&files, request)) {
        Ok((own_files, inventory)) => (Ok(own_files), Ok(inventory)),
        Err(cause) => (Err(cause.clone()), Err(cause)),
    };
    (own_files, reduce(team, inventory, Inventory::merge))
}

/// In order of rows, or the first failure alone.
fn collect_rank_sites(team: &Team, own_files: &WorkerFiles, rows: Range<u32>) -> Vec<Result<RankSites>> {
    team.announce(&Some(&rows));
    match rank_sites(team, own_files, rows).into_iter().collect::<Outcome<Vec<_>>>() {
        Ok(parts) => {
            let mut ranks: Vec<RankSites> = parts.into_iter().flatten().collect();
            ranks.sort_unstable_by_key(|&(row, _)| row);
            ranks.into_iter().map(Ok).collect()
        }
        Err(cause) => vec![Err(Error::msg(cause))],
    }
}

/// A worker's files are consecutive, so few workers have any of these rows.
fn rank_sites(team: &Team, own_files: &WorkerFiles, rows: Range<u32>) -> Vec<Outcome<Vec<RankSites>>> {
    let own: Outcome<Vec<RankSites>> = outcome(own_files.rank_sites(rows).collect());
    team.gather(Some(own).filter(|own| !own.as_ref().is_ok_and(Vec::is_empty)))
}

fn reduce<T: Serialize + DeserializeOwned>(
    team: &Team,
    own: Outcome<T>,
    merge: fn(&mut T, T),
) -> Option<Outcome<T>> {
    team.reduce(own, |first, second| {
        let mut merged = first?;
        merge(&mut merged, second?);
        Ok(merged)
    })
}

fn outcome<T>(result: Result<T>) -> Outcome<T> {
    result.map_err(|error| format!("{error:#}"))
}

fn at_leader<T>(reduced: Option<Outcome<T>>) -> Result<T> {
    reduced.expect("a reduction ends at the leader").map_err(Error::msg)
}
