//! What the profile and the findings need to know of one rank, in a size that does not grow with its sites.

use mprof_store::profile::Holdup;
use mprof_store::rank::{Handles, MemoryLimit, Peer, RankFile, Slot};
use mprof_store::terms::{Class, Part, Role, State};
use serde::{Deserialize, Serialize};

use super::account::parts_of;
use super::device_use::{self, DeviceUse};
use super::keyed_file::KeyedFile;
use super::last_call::{LastCall, holdup, memberships};
use super::plan::Plan;
use crate::link::SMALL_CLASS;
use crate::waits::{Wait, class_of, is_collective, is_point_to_point};

const MANY_WAITS: u64 = 3;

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
    /// Without barriers.
    pub small_collectives: CallTime,
    /// The calls in which a rank may wait for work that comes before its own, as in a pipeline.
    pub directed_ns: u64,
    /// The calls that need a message from another rank.
    pub steps: u64,
    /// It has written about as much as it has sent, and not to files, as a library that uses sockets does.
    pub has_unseen_writes: bool,
    pub collective_files: CallTime,
    /// Reading and writing pipes, and waiting for their other ends to finish.
    pub pipes_ns: u64,
    /// Waiting for locks, summed over its threads.
    pub locks_ns: u64,
    /// In its largest parallel region, or among those that have waited for a lock; at least 1.
    pub team: u32,
    pub memory: MemoryLimit,
    pub devices: Vec<DeviceUse>,
    /// Resident memory half-way, at three quarters of its life, and at the end.
    pub resident_bytes: [u64; 3],
    /// Independent MPI-IO.
    pub file_ns: u64,
    /// The peer on which it was blocked longest.
    pub blocker: Option<u32>,
    /// The peer that has nearly all of its dealings.
    pub partner: Option<u32>,
    /// Of the whole process, where the kernel tells.
    pub user_ns: Option<u64>,
    pub cpu_ns: Option<u64>,
    pub busy_threads: u32,
    /// With those that want a CPU all the time, but hardly get one since they yield it.
    pub runnable_threads: u32,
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
    pub(super) fn new(plan: &Plan, row: u32, keyed: &KeyedFile, waits: &[Wait]) -> Self {
        let KeyedFile { file, keys, compute_slots } = keyed;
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

            busy_threads: file.threads.iter().filter(|thread| is_busy(thread.cpu_ns)).count().max(1) as u32,
            memory: process.memory,
            devices: device_use::of_rank(keyed),
            resident_bytes: [2, 3, 4].map(|quarters| resident_bytes(file, quarters)),
            leaks: leaked.cloned().collect(),
            holdup: holdup(plan, file, keys, row).map(Box::new),
            memberships: memberships(plan, file, keys),
            ..Self::default()
        };
        summary.runnable_threads = summary.busy_threads;
        summary.add_calls(file, waits);
        summary.add_other_calls(file, compute_slots, counter("written_bytes").unwrap_or(0));
        let cpu_ns =
            summary.user_ns.zip(counter("system_s")).map(|(user, system)| user.saturating_add(system));
        if let Some((cpu_ns, runnable_ns)) = cpu_ns.zip(counter("runnable_s")) {
            let life_ns =
                process.wall_ns as f64 + summary.start_ns as f64 + process.before_init_ns.unwrap_or(0) as f64;
            let wanted = ((cpu_ns as f64 + runnable_ns as f64) / life_ns).round() as u32;
            summary.runnable_threads = wanted.min(file.threads.len() as u32).max(summary.busy_threads);
            summary.add_delay(cpu_ns as f64, runnable_ns as f64);
        }
        if let Some(parts) = parts_of(file) {
            summary.stretched_ns = parts[Part::NoCpu as usize];
            summary.delay_ns = summary.delay_ns.max(summary.stretched_ns);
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
        let awake_ns = (cpu_ns + runnable_ns) / f64::from(self.runnable_threads) - self.start_ns as f64;
        let awake_ns = (awake_ns as u64).clamp(self.mpi_ns, self.wall_ns);
        self.delay_ns = (awake_ns as f64 * delayed_share) as u64;
        self.stretched_ns = ((awake_ns - self.mpi_ns) as f64 * delayed_share) as u64;
    }

    fn add_other_calls(&mut self, file: &RankFile, slots: &[Slot], written_bytes: u64) {
        let mut locking = Vec::new();
        for slot in slots {
            match class_of(file, slot.function) {
                // A helper may be parked at a lock all its life.
                Class::Lock
                    if slot.thread != file.process.busiest_thread && slot.volume.calls < MANY_WAITS => {}
                Class::Lock | Class::TeamLock => {
                    self.locks_ns = self.locks_ns.saturating_add(slot.total_ns);
                    locking.push(slot.thread);
                }
                Class::Sleep if slot.thread == file.process.busiest_thread && slot.volume.bytes() > 0 => {
                    self.pipes_ns = self.pipes_ns.saturating_add(slot.total_ns);
                }
                _ => {}
            }
        }
        locking.sort_unstable();
        locking.dedup();
        let teams = file.parallel_regions.iter().map(|region| region.threads);
        self.team = teams.fold(self.busy_threads.max(locking.len() as u32), u32::max);

        let sent = |slot: &Slot| u128::from(slot.volume.bytes_sent);
        let (to_files, to_ranks): (Vec<_>, Vec<_>) = file
            .slots
            .iter()
            .partition(|slot| matches!(class_of(file, slot.function), Class::File | Class::CollectiveFile));
        let unexplained =
            u128::from(written_bytes).saturating_sub(slots.iter().chain(to_files).map(sent).sum());
        self.has_unseen_writes = file.process.layers_off.split(',').all(|layer| layer != "files")
            && unexplained > (to_ranks.into_iter().map(sent).sum::<u128>() / 2).max(1 << 20);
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
            if slot.role != Role::Idle {
                let receives = matches!(class, Class::Receive | Class::SendReceive | Class::Wait)
                    && slot.role != Role::SendsOnly;
                self.steps = self.steps.saturating_add(if receives || is_collective(class) {
                    slot.volume.calls
                } else {
                    0
                });
                let is_mutual =
                    matches!(class, Class::Barrier | Class::AllToAll | Class::SendReceive | Class::Manage);
                let is_directed = !is_mutual && class.is_within_wall_time();
                self.directed_ns =
                    self.directed_ns.saturating_add(if is_directed { slot.total_ns } else { 0 });
            }
            if class == Class::Barrier {
                spend(&mut self.barriers);
            } else if class == Class::CollectiveFile {
                spend(&mut self.collective_files);
            } else if is_collective(class) && class != Class::Manage && slot.size_class <= SMALL_CLASS {
                spend(&mut self.small_collectives);
            } else if class == Class::File {
                self.file_ns = self.file_ns.saturating_add(slot.total_ns);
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

fn resident_bytes(file: &RankFile, quarters: u64) -> u64 {
    let at_ns = file.series.last().map_or(0, |last| last.at_ns / 4 * quarters);
    file.series.iter().find(|point| point.at_ns >= at_ns).map_or(0, |point| point.rss_bytes)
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
