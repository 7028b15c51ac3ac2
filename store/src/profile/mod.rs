//! What a merged profile holds. Times are seconds, and rows refer to each other by position.
//! Ranks and traffic are in rank order, other tables costliest first.

mod account;
mod activity;
mod analysis;
mod communication;
mod devices;
mod file;
mod overview;
mod spread;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use account::*;
pub use activity::*;
pub use analysis::*;
pub use communication::*;
pub use devices::*;
pub use file::*;
pub use overview::*;
pub use spread::*;

use crate::terms::{Class, Line, State};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub job: Job,
    /// The launcher and its arguments; without a launcher of ours, the same as `program`.
    pub command: Vec<Line>,
    /// The program of the lowest rank, and its arguments.
    pub program: Vec<Line>,
    pub warnings: Vec<Line>,
    pub ranks: Vec<Rank>,
    pub nodes: Vec<Node>,
    pub positions: Vec<Position>,
    pub functions: Vec<Function>,
    pub sites: Vec<Site>,
    /// Of all layers. `functions`, `sites`, `sizes` and `resources` hold only those whose time is MPI time.
    pub paths: Vec<Path>,
    pub frames: Vec<Frame>,
    pub sizes: Vec<SizeClass>,
    #[serde(rename = "channels")]
    pub resources: Vec<Resource>,
    /// Those of the layers whose time is a part of compute, unless they have a table of their own.
    pub compute_resources: Vec<Resource>,
    pub traffic: Vec<Traffic>,
    pub one_sided_traffic: Vec<OneSidedTraffic>,
    pub efficiency: Efficiency,
    pub findings: Vec<Finding>,
    pub stretches: Vec<Stretch>,
    pub path_stretches: Vec<PathStretch>,
    pub regions: Vec<Region>,
    pub activity: Activity,
    pub overview: Overview,
    pub symbols: Vec<Symbol>,
    pub account: Account,
    pub holdups: Vec<Holdup>,
    pub gpu: Gpu,
    pub library_calls: Vec<LibraryCalls>,
    /// In the order of files and lines.
    pub excerpts: Vec<Excerpt>,
}

impl Profile {
    pub fn drop_source_text(&mut self) {
        let calls = self
            .sites
            .iter_mut()
            .chain(self.paths.iter_mut().map(|path| &mut path.own))
            .map(|site| &mut site.source);
        let lines = self.activity.lines.iter_mut().map(|line| &mut line.source);
        let regions = self.account.parallel_regions.iter_mut().map(|region| &mut region.source);
        calls.chain(lines).chain(regions).for_each(String::clear);
        self.excerpts.clear();
    }

    /// The paths within the wall time, without the sleep of helper threads, which costs their ranks nothing. A helper
    /// is told by its outermost function, from which no call of MPI comes.
    pub fn costly_paths(&self) -> impl Iterator<Item = &Path> {
        let root = |path: &Path| {
            let outermost = Frame::chain(&self.frames, path.frame).last().filter(|_| !path.is_cut_short);
            outermost.map(|frame| (&frame.function, &frame.object))
        };
        let with_mpi = BTreeSet::from_iter(self.paths.iter().filter(|path| path.site.is_some()).map(root));
        self.paths.iter().filter(move |path| {
            let may_be_idle = path.site.is_none() && matches!(path.class, Class::Sleep | Class::Rendezvous);
            path.class.is_within_wall_time() && (!may_be_idle || with_mpi.contains(&root(path)))
        })
    }

    /// Many paths may lead to one line of the user's code, and from there the same way down. These are the paths of
    /// MPI time through the line whose figures have the greatest sum above 0, with the greatest first.
    pub fn top_paths(&self, figure: impl Fn(&Path) -> f64) -> Vec<u32> {
        self.top_paths_among(|path| path.site.is_some(), figure)
    }

    /// The same, among paths of any layer.
    pub fn top_paths_among(
        &self,
        is_wanted: impl Fn(&Path) -> bool,
        figure: impl Fn(&Path) -> f64,
    ) -> Vec<u32> {
        let mut places = BTreeMap::<_, Vec<(u32, f64)>>::new();
        for (row, path) in (0..).zip(&self.paths).filter(|(_, path)| is_wanted(path)) {
            let place = (&path.own.function, &path.own.caller, &path.own.via);
            places.entry(place).or_default().push((row, figure(path)));
        }
        let sums = places.into_values().map(|paths| (paths.iter().map(|path| path.1).sum::<f64>(), paths));
        let top = sums
            .filter(|&(sum, _)| sum > 0.0)
            .min_by(|one, other| other.0.total_cmp(&one.0).then(one.1[0].0.cmp(&other.1[0].0)));
        let mut paths = top.unwrap_or_default().1;
        paths.sort_by(|one, other| other.1.total_cmp(&one.1));
        paths.into_iter().map(|(row, _)| row).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub run_id: String,
    pub job_id: String,
    pub mpi_library: String,
    /// Over all worlds.
    pub ranks: u32,
    pub ranks_recorded: u32,
    pub complete: bool,
    pub exit_status: Option<i32>,
    pub started_unix_s: f64,
    /// Over ranks; the job's wall time is `wall_s.max`.
    pub wall_s: Spread,
    pub compute_s: Spread,
    pub mpi_s: Spread,
    pub wait_s: Spread,
    pub wait_upper_s: Spread,
    /// Waiting was measured from a trace, not estimated.
    pub waits_measured: bool,
    /// mprof's own estimated cost to the rank that it cost most.
    pub overhead_s: f64,
    /// 1, or the number of consecutive ranks that each end of a row of `traffic` stands for.
    pub traffic_block: u32,
    /// The row of `ranks` that ended first without finalizing.
    pub first_ended: Option<u32>,
}

/// A missing rank has only `world`, `rank` and `state`; its other fields mean nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rank {
    pub world: u32,
    pub rank: u32,
    pub state: State,
    pub node: u32,
    pub cpu_binding: String,
    pub abort_code: Option<i32>,
    pub exit_status: Option<i32>,
    /// For a snapshot, how old it was at the merge.
    pub age_s: Option<f64>,
    pub wall_s: f64,
    pub compute_s: f64,
    pub mpi_s: f64,
    /// The low end of the estimate.
    pub wait_s: f64,
    pub wait_upper_s: f64,
    pub paused_s: f64,
    /// Its rows in the table of [`RankSite`]s.
    pub first_site_row: u64,
    pub site_rows: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub host: String,
    pub ranks: u32,
    pub compute_s: Spread,
    pub mpi_s: Spread,
    pub wait_s: Spread,
}

/// Where a rank that has not finalized was: its thread that has been longest in a call, if any is in one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// A row of `ranks`.
    pub rank_row: u32,
    /// In the call, or polling with it; else computing after it.
    pub in_call: bool,
    pub for_s: f64,
    pub site: u32,
    /// Set where there is exactly one.
    pub peer: Option<u32>,
    /// Whom it waits for, as ranges such as `0-6,8`; empty if unknown.
    pub waits_for: String,
    pub path: Option<u32>,
}

/// The call on a file, or the wait, that a rank was in when it was last seen outside MPI.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Holdup {
    /// A row of `ranks`.
    pub rank_row: u32,
    pub path: u32,
    pub for_s: f64,
    /// The file or the lock, in words; or empty.
    pub subject: String,
}
