//! What the profile and the findings need to know of one rank, in a size that does not grow with its sites.

use mprof_store::profile::Holdup;
use mprof_store::rank::{Handles, Peer, RankFile};
use mprof_store::terms::{Class, Role, State};
use serde::{Deserialize, Serialize};

use super::last_call::{LastCall, holdup, memberships};
use super::plan::Plan;
use crate::keys::Keys;
use crate::waits::{Wait, class_of, is_point_to_point};

/// Under 1 KiB, a message costs what an empty one does.
const SMALL_CLASS: u8 = 10;

/// Times of MPI calls are those of the thread with most MPI time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RankSummary {
    pub row: u32,
    pub rank: u32,
    pub state: State,
    pub host: String,
    pub cpu_binding: String,
    pub abort_code: Option<i32>,
    pub exit_status: Option<i32>,
    pub started_unix_ns: u64,
    pub observed_unix_ns: u64,
    pub wall_ns: u64,
    pub paused_ns: u64,
    pub mpi_ns: u64,
    pub overhead_ns: u64,
    pub wait_ns: u64,
    pub wait_upper_ns: u64,
    /// Its time in stretches above the quickest passes of any rank.
    pub lateness_ns: u64,
    pub start_ns: u64,
    pub point_to_point: CallTime,
    pub barriers: CallTime,
    pub failed_polls: CallTime,
    /// `calls` counts only sends.
    pub small_messages: CallTime,
    /// Independent MPI-IO.
    pub file_ns: u64,
    pub file_bytes: u64,
    /// The peer on which it was blocked longest.
    pub blocker: Option<u32>,
    /// The peer that has nearly all of its dealings.
    pub partner: Option<u32>,
    /// Of the whole process, where the kernel tells.
    pub user_ns: Option<u64>,
    pub cpu_ns: Option<u64>,
    pub io_bytes: u64,
    pub busy_threads: u32,
    /// The time within its wall time for which a busy thread could run but had no core.
    pub delay_ns: u64,
    /// The part of its compute time that is owed to that.
    pub stretched_ns: u64,
    /// The kinds of handle that it made more of than it freed.
    pub leaks: Vec<Handles>,
    /// `None` once it has finalized.
    pub last_call: Option<Box<LastCall>>,
    pub holdup: Option<Box<Holdup>>,
    /// See [`memberships`].
    pub memberships: Vec<(u64, u64)>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CallTime {
    pub calls: u64,
    pub time_ns: u64,
    pub wait_ns: u64,
}

impl CallTime {
    fn add(&mut self, calls: u64, time_ns: u64, wait_ns: u64) {
        self.calls = self.calls.saturating_add(calls);
        self.time_ns = self.time_ns.saturating_add(time_ns);
        self.wait_ns = self.wait_ns.saturating_add(wait_ns);
    }

    pub fn transfer_ns(&self) -> u64 {
        self.time_ns.saturating_sub(self.wait_ns)
    }
}

impl RankSummary {
    pub fn new(plan: &Plan, row: u32, file: &RankFile, keys: &Keys, waits: &[Wait]) -> Self {
        let process = &file.process;
        let counter = |name| file.counters.iter().find(|counter| counter.name == name)?.value;
        let busiest_ns = file.threads.iter().map(|thread| thread.cpu_ns).max().unwrap_or(0);
        let is_busy = |cpu_ns: u64| cpu_ns > busiest_ns / 4 && cpu_ns > process.wall_ns / 50;
        let leaked = file.handles.iter().filter(|handles| handles.made > handles.freed);
        let mut summary = Self {
            row,
            rank: file.rank,
            state: process.state,
            host: process.host.clone(),
            cpu_binding: process.cpu_binding.clone(),
            abort_code: process.abort_code,
            exit_status: process.exit_status,
            started_unix_ns: process.started_unix_ns,
            observed_unix_ns: process.observed_unix_ns,
            wall_ns: process.wall_ns,
            paused_ns: process.paused_ns,
            mpi_ns: process.mpi_ns.min(process.wall_ns),
            overhead_ns: process.overhead_ns,
            blocker: others(file).map(|peer| (blocked_ns(peer), peer.rank)).max().map(|(_, peer)| peer),
            partner: partner(file),
            user_ns: counter("user_s"),
            io_bytes: counter("read_bytes")
                .unwrap_or(0)
                .saturating_add(counter("written_bytes").unwrap_or(0)),
            busy_threads: file.threads.iter().filter(|thread| is_busy(thread.cpu_ns)).count().max(1) as u32,
            leaks: leaked.cloned().collect(),
            holdup: holdup(plan, file, keys, row).map(Box::new),
            memberships: memberships(plan, file, keys),
            ..Self::default()
        };
        summary.add_calls(file, waits);
        let cpu_ns =
            summary.user_ns.zip(counter("system_s")).map(|(user, system)| user.saturating_add(system));
        if let Some((cpu_ns, runnable_ns)) = cpu_ns.zip(counter("runnable_s")) {
            summary.add_delay(cpu_ns as f64, runnable_ns as f64);
        }
        summary.cpu_ns = cpu_ns;
        summary.last_call =
            LastCall::of(plan, file, keys, summary.failed_polls.time_ns, cpu_ns).map(Box::new);
        summary
    }

    pub fn compute_ns(&self) -> u64 {
        self.wall_ns - self.mpi_ns
    }

    /// The kernel's figures cover all threads and the start of MPI too. A rank is awake in MPI calls;
    /// in its compute time it may also sleep, and then loses nothing to other processes.
    fn add_delay(&mut self, cpu_ns: f64, runnable_ns: f64) {
        let delayed_share = runnable_ns / (cpu_ns + runnable_ns);
        let awake_ns = (cpu_ns + runnable_ns) / f64::from(self.busy_threads) - self.start_ns as f64;
        let awake_ns = (awake_ns as u64).clamp(self.mpi_ns, self.wall_ns);
        self.delay_ns = (awake_ns as f64 * delayed_share) as u64;
        self.stretched_ns = ((awake_ns - self.mpi_ns) as f64 * delayed_share) as u64;
    }

    fn add_calls(&mut self, file: &RankFile, waits: &[Wait]) {
        for (slot, wait) in file.slots.iter().zip(waits) {
            let class = class_of(file, slot.function);
            if class == Class::Start {
                self.start_ns = self.start_ns.saturating_add(slot.total_ns);
            }
            if slot.thread != file.process.busiest_thread {
                continue;
            }
            self.wait_ns = self.wait_ns.saturating_add(wait.low_ns).min(self.mpi_ns);
            self.wait_upper_ns = self.wait_upper_ns.saturating_add(wait.upper_ns).min(self.mpi_ns);
            let spend = |spent: &mut CallTime| spent.add(slot.volume.calls, slot.total_ns, wait.low_ns);
            if slot.role == Role::FailedPoll {
                spend(&mut self.failed_polls);
            }
            if class == Class::Barrier {
                spend(&mut self.barriers);
            } else if class == Class::File {
                self.file_ns = self.file_ns.saturating_add(slot.total_ns);
                self.file_bytes = self.file_bytes.saturating_add(slot.volume.bytes());
            } else if is_point_to_point(class) || matches!(class, Class::Begin | Class::Poll) {
                spend(&mut self.point_to_point);
                if slot.size_class <= SMALL_CLASS && slot.role != Role::Idle {
                    let is_send =
                        matches!(class, Class::Send | Class::SendReceive) || slot.volume.bytes_sent > 0;
                    self.small_messages.add(
                        if is_send { slot.volume.calls } else { 0 },
                        slot.total_ns,
                        wait.low_ns,
                    );
                }
            }
        }
    }
}

pub fn others(file: &RankFile) -> impl Iterator<Item = &Peer> {
    file.peers.iter().filter(|peer| peer.rank != file.rank && peer.rank < file.world_size)
}

pub fn blocked_ns(peer: &Peer) -> u64 {
    peer.blocked_ns.saturating_add(peer.jointly_blocked_ns)
}

/// By the messages that it sends or, if it only receives, by its time.
fn partner(file: &RankFile) -> Option<u32> {
    let sends = others(file).any(|peer| peer.messages > 0);
    let weight = |peer: &Peer| u128::from(if sends { peer.messages } else { blocked_ns(peer) });
    let all: u128 = others(file).map(weight).sum();
    others(file).find(|peer| 5 * weight(peer) > 4 * all).map(|peer| peer.rank)
}
