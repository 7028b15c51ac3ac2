//! Waiting without a trace: the time of a kind of call above what its transfer needs.
//! `docs/analysis.md` gives the reasoning behind each rule.

use mprof_store::rank::{RankFile, Slot, Stretch};
use mprof_store::terms::{Class, Role};
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use crate::keys::Keys;
use crate::link::Link;

/// A slow network: a call that takes longer than on this one has waited, even if all calls do.
const SLOW_LATENCY_NS: f64 = 100_000.0;
const SLOW_NS_PER_BYTE: f64 = 10.0;
/// Making a communicator or a window takes many rounds of messages.
const ROUNDS_TO_MANAGE: f64 = 20.0;
/// 20 GB/s. A call faster than this has not moved its bytes itself.
const FAST_NS_PER_BYTE: f64 = 0.05;
/// 1 GB/s. Polls drive the transfer that they ask about.
const POLLED_NS_PER_BYTE: f64 = 1.0;
/// From 256 KiB on, a library does not buffer a message, so both ends take as long as the transfer.
const LARGE_CLASS: u8 = 19;
/// Sizes within a class differ by this factor, and transfers take about so many times as long as their shortest.
const TRANSFERS_SPREAD: f64 = 2.0;
/// The family of all point-to-point calls. That of a rooted collective is its function's key.
const POINT_TO_POINT: u64 = 0;

/// The two ends of an estimate.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Wait {
    pub low_ns: u64,
    pub upper_ns: u64,
}

/// Calls that should take equally long to transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct CallKind {
    size_class: u8,
    function: u64,
    role: Role,
    /// The depth of a tree over a collective's ranks.
    rounds: u8,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Quickest {
    call_ns: u64,
    /// The smallest of the ranks' means.
    mean_ns: u64,
}

/// Holds only least and greatest values, so the order of ranks does not matter, nor does a repeated one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baselines {
    kinds: FxHashMap<CallKind, Quickest>,
    /// Over the calls at both ends of messages of one size class.
    families: FxHashMap<(u64, u8), Quickest>,
    most_one_sided_bytes: u64,
    pub link: Link,
}

/// One thread's calls of one kind.
struct CallGroup {
    kind: CallKind,
    class: Class,
    calls: u64,
    total_ns: u64,
    least_ns: u64,
    /// Whether these calls return before the other end has the message.
    is_buffered: bool,
}

impl Quickest {
    const UNKNOWN: Self = Self { call_ns: u64::MAX, mean_ns: u64::MAX };

    fn lower(&mut self, other: Self) {
        *self = Self { call_ns: self.call_ns.min(other.call_ns), mean_ns: self.mean_ns.min(other.mean_ns) };
    }
}

impl Baselines {
    pub fn add(&mut self, file: &RankFile, keys: &Keys) {
        self.link.add(file, keys);
        let (groups, _) = groups(file, keys);
        for group in groups.iter().filter(|group| group.calls > 0) {
            let quickest = Quickest { call_ns: group.least_ns, mean_ns: group.total_ns / group.calls };
            self.kinds.entry(group.kind).or_insert(quickest).lower(quickest);
            if let Some(family) = group.family() {
                let mean_ns = if group.shows_transfer(&groups) { quickest.mean_ns } else { u64::MAX };
                self.families
                    .entry(family)
                    .or_insert(Quickest::UNKNOWN)
                    .lower(Quickest { mean_ns, ..quickest });
            }
        }
        let moved =
            file.peers.iter().flat_map(|peer| [peer.one_sided.bytes_sent, peer.one_sided.bytes_received]);
        self.most_one_sided_bytes = self.most_one_sided_bytes.max(moved.fold(0, u64::saturating_add));
    }

    pub fn merge(&mut self, other: Self) {
        self.link.merge(other.link);
        for (kind, quickest) in other.kinds {
            self.kinds.entry(kind).or_insert(quickest).lower(quickest);
        }
        for (family, quickest) in other.families {
            self.families.entry(family).or_insert(quickest).lower(quickest);
        }
        self.most_one_sided_bytes = self.most_one_sided_bytes.max(other.most_one_sided_bytes);
    }

    /// The waiting in each of a rank's slots.
    pub fn estimate(&self, file: &RankFile, keys: &Keys) -> Vec<Wait> {
        let (groups, members) = groups(file, keys);
        let others_bursts_ns = file.stretches.iter().map(|stretch| burst_ns(stretch) as f64).sum::<f64>()
            * f64::from(file.world_size - 1);
        let latency_ns = self.link.latency_ns().unwrap_or(0) as f64;
        let mut estimates: Vec<_> =
            groups.iter().map(|group| self.estimate_group(group, others_bursts_ns, latency_ns)).collect();
        self.add_turns(file, &groups, latency_ns, &mut estimates);

        // A group's waiting goes to its slots as far as each exceeds the transfer.
        let excess = |&Member { slot, group }: &Member| {
            let (slot, (_, _, transfer_ns)) = (&file.slots[slot], estimates[group]);
            (slot.total_ns as f64 - slot.volume.calls as f64 * transfer_ns).max(0.0)
        };
        let mut all_excess = vec![0.0; groups.len()];
        members.iter().for_each(|member| all_excess[member.group] += excess(member));
        let mut waits = vec![Wait::default(); file.slots.len()];
        for member @ &Member { slot, group } in &members {
            let (low_ns, upper_ns, _) = estimates[group];
            let part = |whole_ns: f64| {
                ((whole_ns * excess(member) / all_excess[group]) as u64).min(file.slots[slot].total_ns)
            };
            waits[slot] = Wait { low_ns: part(low_ns), upper_ns: part(upper_ns) };
        }
        count_failed_polls(file, &mut waits);
        waits
    }

    /// Ranks that are late in turn raise every rank's mean alike. That shows in calls which take far longer than their
    /// shortest, and counts as waiting as far as the compute between them varies.
    fn add_turns(
        &self,
        file: &RankFile,
        groups: &[CallGroup],
        latency_ns: f64,
        estimates: &mut [(f64, f64, f64)],
    ) {
        let unexplained = |(group, &(low_ns, upper_ns, _)): (&CallGroup, &(f64, f64, f64))| {
            let shortest_ns = self.kinds.get(&group.kind).map_or(u64::MAX, |quickest| quickest.call_ns);
            let is_whole_transfer = group.class != Class::CollectiveFile && group.moved_bytes_in(shortest_ns);
            let transfer_ns = TRANSFERS_SPREAD * (shortest_ns as f64).max(latency_ns) * group.calls as f64;
            if is_whole_transfer {
                ((group.total_ns as f64 - transfer_ns).min(upper_ns) - low_ns).max(0.0)
            } else {
                0.0
            }
        };
        let excess = Vec::from_iter(groups.iter().zip(&*estimates).map(unexplained));
        let lateness_ns =
            file.stretches.iter().map(scatter_ns).sum::<f64>() * f64::from(file.world_size).log2().sqrt();
        let share = (lateness_ns / excess.iter().sum::<f64>().max(1.0)).min(1.0);
        estimates.iter_mut().zip(excess).for_each(|((low_ns, ..), excess_ns)| *low_ns += share * excess_ns);
    }

    /// The low and the upper end of a group's waiting, and the least that one call's transfer takes.
    fn estimate_group(&self, group: &CallGroup, others_bursts_ns: f64, latency_ns: f64) -> (f64, f64, f64) {
        let (calls, total_ns) = (group.calls.max(1) as f64, group.total_ns as f64);
        let above = |each_ns: f64| (total_ns - calls * each_ns).max(0.0);
        let own = self.kinds.get(&group.kind).copied().unwrap_or(Quickest::UNKNOWN);
        let family = group.family().and_then(|family| self.families.get(&family).copied()).unwrap_or(own);
        let link_ns = latency_ns * f64::from(group.kind.rounds.max(1));
        // A large message takes three trips.
        let slow_ns = self.slow_network_ns(group, own).max(3.0 * link_ns);

        // Sizes within a class differ by up to twice, so twice the quickest mean is still no waiting.
        let usual_ns = (own.mean_ns.min(family.mean_ns) as f64).max(link_ns);
        let mut low_ns = above(usual_ns).min(2.0 * above(2.0 * usual_ns)).max(above(slow_ns));
        if group.kind.size_class >= LARGE_CLASS
            && group.moved_bytes_in(own.call_ns)
            && above(8.0 * own.call_ns as f64) > 0.0
        {
            low_ns = low_ns.max(above(2.0 * own.call_ns as f64).min(others_bursts_ns));
        }

        let transfer_ns = Some(family.call_ns as f64).filter(|&shortest| shortest <= slow_ns).unwrap_or(0.0);
        (low_ns, above(transfer_ns).max(low_ns), transfer_ns)
    }

    fn slow_network_ns(&self, group: &CallGroup, quickest: Quickest) -> f64 {
        let greatest_bytes = 2.0 * group.least_bytes();
        let rounds = f64::from(group.kind.rounds.max(1));
        let network_ns = rounds * (SLOW_LATENCY_NS + greatest_bytes * SLOW_NS_PER_BYTE);
        // The last rank to reach a collective waits for nobody, so its shortest call is all transfer.
        let last_arrival_ns = if quickest.call_ns == u64::MAX { 0.0 } else { 2.0 * quickest.call_ns as f64 };
        match group.class {
            Class::Barrier | Class::AllToAll => network_ns.max(last_arrival_ns),
            Class::Manage => (ROUNDS_TO_MANAGE * network_ns).max(last_arrival_ns),
            Class::Synchronise => {
                network_ns + self.most_one_sided_bytes as f64 * SLOW_NS_PER_BYTE / group.calls.max(1) as f64
            }
            Class::CollectiveFile => f64::from(u32::MAX).powi(2),
            _ => network_ns,
        }
    }
}

impl CallGroup {
    fn add(&mut self, slot: &Slot) {
        if slot.volume.calls > 0 && (self.calls == 0 || slot.least_ns < self.least_ns) {
            self.least_ns = slot.least_ns;
        }
        self.calls = self.calls.saturating_add(slot.volume.calls);
        self.total_ns = self.total_ns.saturating_add(slot.total_ns);
    }

    fn least_bytes(&self) -> f64 {
        self.kind.size_class.checked_sub(1).map_or(0.0, |power| (1u64 << power) as f64)
    }

    fn moved_bytes_in(&self, call_ns: u64) -> bool {
        call_ns as f64 >= self.least_bytes() * FAST_NS_PER_BYTE
    }

    fn family(&self) -> Option<(u64, u8)> {
        match self.class {
            class if is_point_to_point(class) => Some((POINT_TO_POINT, self.kind.size_class)),
            Class::OneToAll | Class::AllToOne => {
                Some((self.kind.function ^ u64::from(self.kind.rounds), self.kind.size_class))
            }
            _ => None,
        }
    }

    /// Whether each of these calls lasted for a whole transfer, so that they show how long the other end needs.
    fn shows_transfer(&self, all: &[Self]) -> bool {
        // A completion call may find part of its work done by the rank's other calls.
        let is_alone = || all.iter().filter(|other| other.family() == self.family()).count() == 1;
        self.kind.size_class >= LARGE_CLASS
            && !self.is_buffered
            && self.moved_bytes_in(self.least_ns)
            && (self.class != Class::Wait || is_alone())
    }
}

pub fn is_point_to_point(class: Class) -> bool {
    matches!(class, Class::Send | Class::Receive | Class::SendReceive | Class::Wait)
}

/// Whether a call of this class involves all ranks of its resource.
pub fn is_collective(class: Class) -> bool {
    use Class::*;
    matches!(class, Barrier | AllToAll | OneToAll | AllToOne | Partial | Manage | CollectiveFile)
}

pub fn class_of(file: &RankFile, function: u32) -> Class {
    file.functions.get(function as usize).map_or(Class::Local, |function| function.class)
}

/// A slot that can hold waiting, and its group.
struct Member {
    slot: usize,
    group: usize,
}

fn groups(file: &RankFile, keys: &Keys) -> (Vec<CallGroup>, Vec<Member>) {
    let (mut groups, mut members) = (Vec::new(), Vec::with_capacity(file.slots.len()));
    let mut numbers = FxHashMap::with_capacity_and_hasher(file.slots.len(), FxBuildHasher);
    for (at, slot) in file.slots.iter().enumerate() {
        let Some(kind) = kind_of(slot, file, keys) else { continue };
        let number = *numbers.entry((slot.thread, kind)).or_insert_with(|| {
            let function = &file.functions[slot.function as usize];
            let (class, is_buffered) = (function.class, function.name == "MPI_Bsend");
            groups.push(CallGroup { kind, class, calls: 0, total_ns: 0, least_ns: 0, is_buffered });
            groups.len() - 1
        });
        groups[number].add(slot);
        members.push(Member { slot: at, group: number });
    }
    (groups, members)
}

/// `None` for a slot that can hold no waiting.
fn kind_of(slot: &Slot, file: &RankFile, keys: &Keys) -> Option<CallKind> {
    let class = class_of(file, slot.function);
    let rounds = if is_collective(class) || class == Class::Synchronise {
        let resource = file.resources.get(slot.resource as usize);
        let size =
            resource.map_or(file.world_size, |resource| resource.size.saturating_add(resource.remote_size));
        // Alone, a rank has nobody to wait for.
        (size.checked_sub(1)?.checked_ilog2()? + 1) as u8
    } else if is_point_to_point(class) {
        0
    } else {
        return None;
    };
    let kind = CallKind {
        size_class: slot.size_class,
        function: keys.function(slot.function),
        role: slot.role,
        rounds,
    };
    (slot.role != Role::Idle).then_some(kind)
}

fn count_failed_polls(file: &RankFile, waits: &mut [Wait]) {
    let is_failed = |slot: &Slot| slot.role == Role::FailedPoll;
    let failed_ns: f64 =
        file.slots.iter().filter(|slot| is_failed(slot)).map(|slot| slot.total_ns as f64).sum();
    let completing = file.slots.iter().filter(|slot| {
        slot.size_class >= LARGE_CLASS && !is_failed(slot) && class_of(file, slot.function) == Class::Poll
    });
    let polled_bytes: f64 =
        completing.map(|slot| slot.volume.calls as f64 * 2f64.powi(slot.size_class.into())).sum();
    let waiting_share = (1.0 - polled_bytes * POLLED_NS_PER_BYTE / failed_ns).max(0.0);
    for (slot, wait) in file.slots.iter().zip(waits).filter(|(slot, _)| is_failed(slot)) {
        let low_ns = ((slot.total_ns as f64 * waiting_share) as u64).min(slot.total_ns);
        *wait = Wait { low_ns, upper_ns: slot.total_ns };
    }
}

/// How long a rank would wait in all passes through a stretch for another whose passes vary as its own do. Where
/// they vary normally, that is their deviation over the root of pi for each.
fn scatter_ns(stretch: &Stretch) -> f64 {
    let (count, total) = (stretch.count as f64, stretch.total_ns as f64);
    let normal_ns = ((count * stretch.squared_ns - total * total).max(0.0) / std::f64::consts::PI).sqrt();
    // A few very slow passes make the deviation large, and cost only themselves.
    normal_ns.min(count.sqrt() * burst_ns(stretch) as f64).min(total)
}

/// The least time by which a rank's passes through a stretch exceed its quickest pass, given their mean,
/// variance and maximum (the Bhatia-Davis inequality). It is exact where passes are either quick or slow.
pub fn burst_ns(stretch: &Stretch) -> u64 {
    let (count, total) = (stretch.count as f64, stretch.total_ns as f64);
    let headroom = stretch.greatest_ns as f64 - total / count;
    let scatter = stretch.squared_ns - total * total / count;
    // Below this, the rounding of the sums is all that there is to see.
    if headroom > 1e-4 * stretch.greatest_ns as f64 {
        ((scatter / headroom) as u64).min(stretch.total_ns)
    } else {
        0
    }
}
