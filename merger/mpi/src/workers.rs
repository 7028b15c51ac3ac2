//! The ranks of the job as the merger's workers. The leader takes the steps of a merge, and orders the others
//! to do their share of each.
//!
//! A failure travels to the leader like a result. So every worker makes the same MPI calls whatever goes wrong,
//! and nobody waits for one that has given up.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Error, Result};
use mprof_merger::{Inventory, Plan, RankSites, Request, Sums, Symbols, WorkerFiles, Workers};
use mprof_store::trace::{Measured, SiteWait};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::team::Team;

type Outcome<T> = std::result::Result<T, String>;
type Waits = BTreeMap<(String, u32), Vec<SiteWait>>;

/// The leader asks for so many rows of the profile's `rank_sites` at once.
const SITE_ROWS_AT_ONCE: usize = 1 << 18;

/// Paths travel as `OsString`, since they need not be UTF-8.
#[derive(Serialize, Deserialize)]
enum Order {
    Read {
        directories: Vec<OsString>,
        run_id: Option<String>,
    },
    /// The plan and the measured waits follow.
    Sum,
    SendRankSites(Range<u32>),
    Leave,
}

pub struct Worker<'a> {
    team: &'a Team,
    own_files: Option<WorkerFiles>,
}

impl<'a> Worker<'a> {
    pub fn new(team: &'a Team) -> Self {
        Self { team, own_files: None }
    }

    /// What all but the leader do, until it dismisses them.
    pub fn follow(mut self, threads: usize) {
        let mut request = Request { threads: Some(threads), ..Request::default() };
        loop {
            match self.team.hear() {
                Order::Read { directories, run_id } => {
                    request.directories = directories.into_iter().map(PathBuf::from).collect();
                    request.run_id = run_id;
                    self.read_share(Vec::new(), &request);
                }
                Order::Sum => {
                    let (plan, waits): (Plan, Option<Waits>) = self.team.hear();
                    request.measured = Some(Measured { waits, ..Measured::default() });
                    self.sum_share(&plan, &plan.symbols(), &request);
                }
                Order::SendRankSites(rows) => _ = self.send_rank_sites(rows),
                Order::Leave => return,
            }
        }
    }

    pub fn dismiss_the_others(team: &Team) {
        team.announce(&Order::Leave);
    }

    fn read_share(&mut self, files: Vec<OsString>, request: &Request) -> Option<Outcome<Inventory>> {
        self.own_files = None;
        let files: Vec<PathBuf> = self.team.share_out(files).into_iter().map(PathBuf::from).collect();
        let inventory = WorkerFiles::read(&files, request).map(|(own_files, inventory)| {
            self.own_files = Some(own_files);
            inventory
        });
        self.reduce(inventory, Inventory::merge)
    }

    fn sum_share(&mut self, plan: &Plan, symbols: &Symbols, request: &Request) -> Option<Outcome<Sums>> {
        let own_files = self.own_files.as_mut().context("no file has been read");
        let sums = own_files.and_then(|own_files| own_files.sum(plan, symbols, request));
        self.reduce(sums, Sums::merge)
    }

    /// A worker's files are consecutive, so few workers have any of these rows.
    fn send_rank_sites(&self, rows: Range<u32>) -> Vec<Outcome<Vec<RankSites>>> {
        let own = self.own_files.iter().flat_map(|own_files| own_files.rank_sites(rows.clone()));
        let own: Outcome<Vec<RankSites>> = outcome(own.collect());
        self.team.gather(Some(own).filter(|own| !own.as_ref().is_ok_and(Vec::is_empty)))
    }

    /// In order of rows, or the first failure alone.
    fn collect_rank_sites(&self, rows: Range<u32>) -> Vec<Result<RankSites>> {
        self.team.announce(&Order::SendRankSites(rows.clone()));
        match self.send_rank_sites(rows).into_iter().collect::<Outcome<Vec<_>>>() {
            Ok(parts) => {
                let mut ranks: Vec<RankSites> = parts.into_iter().flatten().collect();
                ranks.sort_unstable_by_key(|&(row, _)| row);
                ranks.into_iter().map(Ok).collect()
            }
            Err(cause) => vec![Err(Error::msg(cause))],
        }
    }

    fn reduce<T: Serialize + DeserializeOwned>(
        &self,
        own: Result<T>,
        merge: fn(&mut T, T),
    ) -> Option<Outcome<T>> {
        self.team.reduce(outcome(own), |first, second| {
            let mut merged = first?;
            merge(&mut merged, second?);
            Ok(merged)
        })
    }
}

/// The leader's side.
impl Workers for Worker<'_> {
    fn read(&mut self, files: &[PathBuf], request: &Request) -> Result<Inventory> {
        let portable = |paths: &[PathBuf]| paths.iter().map(OsString::from).collect();
        let (directories, run_id) = (portable(&request.directories), request.run_id.clone());
        self.team.announce(&Order::Read { directories, run_id });
        at_leader(self.read_share(portable(files), request))
    }

    fn sum(&mut self, plan: &Plan, symbols: &Symbols, request: &Request) -> Result<Sums> {
        let waits: Option<&Waits> = request.measured.as_ref().and_then(|measured| measured.waits.as_ref());
        self.team.announce(&Order::Sum);
        self.team.announce(&(plan, waits));
        at_leader(self.sum_share(plan, symbols, request))
    }

    fn rank_sites(&self, ranks: u32, sites: usize) -> impl Iterator<Item = Result<RankSites>> {
        let at_once = (SITE_ROWS_AT_ONCE / sites.max(1)).max(1);
        (0..ranks)
            .step_by(at_once)
            .flat_map(move |first| self.collect_rank_sites(first..first + at_once as u32))
    }
}

fn outcome<T>(result: Result<T>) -> Outcome<T> {
    result.map_err(|error| format!("{error:#}"))
}

fn at_leader<T>(reduced: Option<Outcome<T>>) -> Result<T> {
    reduced.expect("a reduction ends at the leader").map_err(Error::msg)
}
