//! The merger's own steps, shared out among the workers.
//!
//! A failure travels to the leader like a result, and the leader calls off the next step for all. So every
//! worker makes the same MPI calls whatever goes wrong, and nobody waits for one that has given up.

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Error, Result};
use mprof_merger::{Census, Draft, Inputs, Plan, Request, Share, Sums};
use mprof_store::profile::{Profile, RankSite};
use mprof_store::trace::Measured;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::team::Team;

type Outcome<T> = std::result::Result<T, String>;
type RankSites = Vec<(u32, Vec<RankSite>)>;

/// Writes the profile, and returns it or the failure.
pub fn lead(team: &Team, mut request: Request) -> Result<Profile> {
    let inputs = Inputs::list(&request);
    let files = inputs.iter().flat_map(|inputs| &inputs.files).map(|path| path.clone().into_os_string());
    let (share, census) = read(team, files.collect(), &request);

    let plan = inputs.and_then(|inputs| Plan::new(at_leader(census)?, inputs, &request));
    let measure = |_| mprof_timeline::measure(&request.directories, request.run_id.as_deref());
    request.measured = plan.as_ref().ok().and_then(measure);
    let waits = request.measured.as_ref().and_then(|measured| measured.waits.as_ref());
    team.announce(&plan.as_ref().ok().map(|plan| (plan, waits)));
    let (plan, mut share) = (plan?, share.map_err(Error::msg)?);

    let symbols = plan.symbols();
    let sums = at_leader(reduce(team, outcome(share.sum(&plan, &symbols, &request)), Sums::merge));
    let profile = sums.and_then(|sums| {
        Draft::new(&plan, sums, &symbols, &request).write(&request.profile_path()?, |rows| {
            team.announce(&Some(&rows));
            let parts: Outcome<Vec<RankSites>> = rank_sites(team, &share, rows).into_iter().collect();
            Ok(parts.map_err(Error::msg)?.into_iter().flatten().collect())
        })
    });
    team.announce(&None::<Range<u32>>);
    profile
}

pub fn follow(team: &Team, mut request: Request) {
    let (share, _) = read(team, Vec::new(), &request);
    // There is a plan only if every worker has its share.
    let (Some((plan, waits)), Ok(mut share)) = (team.hear::<Option<(Plan, _)>>(), share) else { return };
    request.measured = Some(Measured { waits, ..Default::default() });
    reduce(team, outcome(share.sum(&plan, &plan.symbols(), &request)), Sums::merge);
    while let Some(rows) = team.hear() {
        rank_sites(team, &share, rows);
    }
}

/// Paths travel as `OsString`, since they need not be UTF-8.
fn read(team: &Team, files: Vec<OsString>, request: &Request) -> (Outcome<Share>, Option<Outcome<Census>>) {
    let files: Vec<PathBuf> = team.share_out(files).into_iter().map(PathBuf::from).collect();
    let (share, census) = match outcome(Share::read(&files, request)) {
        Ok((share, census)) => (Ok(share), Ok(census)),
        Err(cause) => (Err(cause.clone()), Err(cause)),
    };
    (share, reduce(team, census, Census::merge))
}

/// Shares are consecutive, so few workers have any of these rows.
fn rank_sites(team: &Team, share: &Share, rows: Range<u32>) -> Vec<Outcome<RankSites>> {
    team.gather(Some(outcome(share.rank_sites(rows))).filter(|own| !own.as_ref().is_ok_and(Vec::is_empty)))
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
