//! Where a rank that has not finalized was, and which collectives it had passed: what tells a hang.

use mprof_store::profile::Holdup;
use mprof_store::rank::{Doing, Position, RankFile};
use mprof_store::terms::{Class, State};
use mprof_store::units::seconds;
use serde::{Deserialize, Serialize};

use super::plan::Plan;
use crate::keys::Keys;
use crate::waits::{class_of, is_collective};

/// Beside an MPI call, another thread's call is of interest once it has lasted this long.
const LONG_CALL_NS: u64 = 1_000_000_000;

/// The MPI call that the rank was in or, if it was computing, the last one that it made.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LastCall {
    pub doing: Doing,
    pub for_ns: u64,
    /// As the plan numbers them.
    pub site: u32,
    pub path: u32,
    pub function: u64,
    pub class: Class,
    pub resource: Option<u64>,
    pub tag: i32,
    /// Ascending, each once.
    pub peers: Vec<i32>,
    pub has_more_peers: bool,
    /// Another thread may yet make a call, or the rank does real work between its polls.
    pub may_go_on: bool,
}

impl LastCall {
    /// `polled_ns` is the rank's time in failed polls, and `cpu_ns` its CPU time.
    pub fn of(
        plan: &Plan,
        file: &RankFile,
        keys: &Keys,
        polled_ns: u64,
        cpu_ns: Option<u64>,
    ) -> Option<Self> {
        let longest_in_call = |position: &&Position| match position.doing {
            Doing::Computing => (false, u64::MAX - position.for_ns),
            _ => (true, position.for_ns),
        };
        let position = positions(file, false).max_by_key(longest_in_call)?;
        let awaited = file.awaited.iter().filter(|awaited| awaited.thread == position.thread);
        let mut peers: Vec<i32> = awaited.map(|awaited| awaited.peer).collect();
        peers.sort_unstable();
        peers.dedup();
        let half_ns = position.for_ns / 2;
        let works_between_polls = position.doing == Doing::Polling
            && polled_ns < half_ns
            && cpu_ns.is_none_or(|cpu_ns| cpu_ns > half_ns);
        Some(Self {
            doing: position.doing,
            for_ns: position.for_ns,
            site: plan.sites.number(keys.site(position.site, position.function))?,
            path: plan.tree.number(keys.path(position.path, position.site, position.function))?,
            function: keys.function(position.function),
            class: class_of(file, position.function),
            resource: keys
                .resource(position.resource)
                .filter(|_| (position.resource as usize) < file.resources.len()),
            tag: position.tag,
            peers,
            has_more_peers: position.has_more_peers,
            may_go_on: positions(file, false).count() > 1 || works_between_polls,
        })
    }
}

/// Those in the layers of compute, or those in MPI.
fn positions(file: &RankFile, is_compute: bool) -> impl Iterator<Item = &Position> {
    let is_wanted = move |position: &&Position| {
        file.functions.get(position.function as usize).is_some_and(|row| row.is_compute) == is_compute
    };
    file.positions.iter().filter(is_wanted).filter(|_| file.process.state != State::Finalized)
}

/// That of the thread which stands for the rank, or else the longest. Its path is numbered as in the plan.
pub fn holdup(plan: &Plan, file: &RankFile, keys: &Keys, rank_row: u32) -> Option<Holdup> {
    let is_in_mpi = positions(file, false).any(|position| position.doing != Doing::Computing);
    let position = positions(file, true)
        .filter(|position| !is_in_mpi || position.for_ns >= LONG_CALL_NS)
        .max_by_key(|position| (position.thread == file.process.busiest_thread, position.for_ns))?;
    let path = plan.tree.number(keys.path(position.path, position.site, position.function))?;
    Some(Holdup { rank_row, path, for_s: seconds(position.for_ns), subject: position.subject.clone() })
}

/// The resources on which some rank is in a call and to which this one belongs, with its finished collectives.
pub fn memberships(plan: &Plan, file: &RankFile, keys: &Keys) -> Vec<(u64, u64)> {
    if plan.open_resources.is_empty() {
        return Vec::new();
    }
    let mut finished = vec![0u64; file.resources.len()];
    for slot in file.slots.iter().filter(|slot| is_collective(class_of(file, slot.function))) {
        if let Some(finished) = finished.get_mut(slot.resource as usize) {
            *finished = finished.saturating_add(slot.volume.calls);
        }
    }
    let resources = (0..).zip(finished).filter_map(|(row, finished)| Some((keys.resource(row)?, finished)));
    resources.filter(|(key, _)| plan.open_resources.contains(key)).collect()
}
