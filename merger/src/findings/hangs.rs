//! Where the ranks of an unfinished job are, whom each waits for, and whether they ever can go on.

use std::collections::BTreeMap;

use mprof_store::profile::{Finding, Position};
use mprof_store::ranges;
use mprof_store::rank::Doing;
use mprof_store::terms::{ANY_PEER, Class, State};
use mprof_store::units::{duration, seconds};

use super::graph::{Needs, WaitGraph};
use super::job::Evidence;
use crate::reduction::{LastCall, RankSummary};
use crate::waits::is_collective;
use crate::wording::{self, by_number, capitalised, of_world};

/// A rank that has been in one call for this long is stuck.
const STUCK_NS: u64 = 1_000_000_000;
/// With nobody to blame, it takes this long.
const LONG_STUCK_NS: u64 = 10 * STUCK_NS;
/// A keeper reports a wait this long, and reports its end at once in a job of up to this many ranks.
const REPORTED_NS: u64 = 2_000_000_000;
const PROMPT_RANKS: usize = 256;
/// Each waiting rank repeats its list of ranges.
const MOST_RANGES: usize = 64;

/// One world. In its graph, the first nodes are its ranks, missing ones too.
struct World<'a> {
    evidence: Evidence<'a>,
    number: u32,
    ranks: Vec<Option<&'a RankSummary>>,
    graph: WaitGraph,
    /// By resource and function: the gate of a collective, and the ranks that have not reached it.
    gates: BTreeMap<(u64, u64), (usize, String)>,
}

pub fn find(evidence: Evidence) -> (Vec<Finding>, Vec<Position>) {
    let (mut findings, mut positions) = (Vec::new(), Vec::new());
    let world_of = |rank: &RankSummary| evidence.plan.locate(rank.row).0;
    for recorded in evidence.sums.summaries.chunk_by(|one, other| world_of(one) == world_of(other)) {
        if recorded.iter().any(|rank| rank.last_call.is_some()) {
            let world = World::new(evidence, world_of(&recorded[0]), recorded);
            positions.extend(recorded.iter().filter_map(|rank| world.position(rank)));
            findings.extend(world.cycle().or_else(|| world.stall()));
        }
    }
    (findings, positions)
}

/// The call that it is in, if that can wait for another rank.
fn blocking_call(rank: &RankSummary) -> Option<&LastCall> {
    let call = rank.last_call.as_deref()?;
    (call.doing != Doing::Computing && call.class.is_within_wall_time()).then_some(call)
}

/// The resource and the function of a call that waits for a resource's members, not for named peers.
fn collective(call: &LastCall) -> Option<(u64, u64)> {
    let function = match call.class {
        // A non-blocking collective can be completed by any of these.
        Class::Wait | Class::Poll => 0,
        class if is_collective(class) || class == Class::Synchronise => call.function,
        _ => return None,
    };
    call.resource.filter(|_| call.peers.is_empty()).map(|resource| (resource, function))
}

impl<'a> World<'a> {
    fn new(evidence: Evidence<'a>, number: u32, recorded: &'a [RankSummary]) -> Self {
        let mut ranks = vec![None; evidence.plan.worlds[number as usize].size as usize];
        recorded.iter().for_each(|rank| ranks[rank.rank as usize] = Some(rank));
        let mut graph = WaitGraph::default();
        for rank in &ranks {
            let has_ended = rank.is_some_and(|rank| {
                rank.state == State::Finalized
                    || rank.last_call.as_ref().is_some_and(|call| call.class == Class::End)
            });
            graph.add(if has_ended { Needs::Gone } else { Needs::Nothing }, Vec::new());
        }
        let anyone = graph.add(Needs::AnyOne, (0..ranks.len()).collect());
        let mut world = Self { evidence, number, ranks, graph, gates: BTreeMap::new() };
        world.add_gates(recorded);
        for (rank, call) in world.stuck() {
            world.link(rank, call, anyone);
        }
        world
    }

    fn add_gates(&mut self, recorded: &[RankSummary]) {
        let mut members = BTreeMap::<u64, Vec<(&RankSummary, u64)>>::new();
        for rank in recorded {
            rank.memberships
                .iter()
                .for_each(|&(resource, done)| members.entry(resource).or_default().push((rank, done)));
        }
        for call in recorded.iter().filter_map(blocking_call) {
            let Some(key) = collective(call).filter(|key| !self.gates.contains_key(key)) else { continue };
            let members = members.get(&key.0).map_or(&[][..], Vec::as_slice);
            let has_arrived = |rank: &RankSummary| blocking_call(rank).and_then(collective) == Some(key);
            // A member that has finished more collectives on the resource is past this one.
            let done = members
                .iter()
                .filter(|(rank, _)| has_arrived(rank))
                .map(|&(_, done)| done)
                .max()
                .unwrap_or(0);
            let absent = members.iter().filter(|&&(rank, its_done)| !has_arrived(rank) && its_done <= done);
            let mut absent: Vec<u32> = absent.map(|(rank, _)| rank.rank).collect();
            let plan = self.evidence.plan;
            let size =
                plan.resources.number(key.0).map_or(0, |number| plan.resources.rows[number as usize].1.size);
            if size as usize == self.ranks.len() {
                absent.extend((0..size).filter(|&rank| self.ranks[rank as usize].is_none()));
            }
            let needs = match call.class {
                Class::Barrier | Class::AllToAll => Needs::All,
                // A member without a file may be the one that lets it go on.
                _ if members.len() < size as usize => Needs::Nothing,
                _ => Needs::AnyOne,
            };
            let gate = self.graph.add(needs, absent.iter().map(|&rank| rank as usize).collect());
            self.gates.insert(key, (gate, first_ranges(absent)));
        }
    }

    fn link(&mut self, rank: &RankSummary, call: &LastCall, anyone: usize) {
        let node = |&peer: &i32| match peer {
            ANY_PEER => Some(anyone),
            _ => usize::try_from(peer).ok().filter(|&peer| peer < self.ranks.len()),
        };
        let mut awaited: Vec<usize> = call.peers.iter().filter_map(node).collect();
        let is_certain = awaited.len() == call.peers.len() && !call.has_more_peers && !call.may_go_on;
        awaited.extend(collective(call).map(|key| self.gates[&key].0));
        if self.is_transferring(rank, call) {
            awaited.clear();
        }
        // Some of a call's requests may have completed, so any one peer may be all that it needs.
        self.graph.set(rank.rank as usize, if is_certain { Needs::AnyOne } else { Needs::Nothing }, awaited);
    }

    /// A send and its own receive are a long transfer, not two ranks waiting for each other.
    fn is_transferring(&self, rank: &RankSummary, call: &LastCall) -> bool {
        let other = sole_peer(call).and_then(|peer| *self.ranks.get(peer as usize)?).and_then(blocking_call);
        other.is_some_and(|other| {
            let (send, receive) = if call.class == Class::Send { (call, other) } else { (other, call) };
            (send.class, receive.class, sole_peer(other)) == (Class::Send, Class::Receive, Some(rank.rank))
                && send.resource == receive.resource
                && (receive.tag < 0 || receive.tag == send.tag)
        })
    }

    fn stuck(&self) -> Vec<(&'a RankSummary, &'a LastCall)> {
        let calls = self.ranks.iter().flatten().filter_map(|&rank| Some((rank, blocking_call(rank)?)));
        calls.filter(|(_, call)| call.for_ns >= STUCK_NS).collect()
    }

    fn position(&self, rank: &RankSummary) -> Option<Position> {
        let call = rank.last_call.as_deref()?;
        let waits_for = blocking_call(rank).map(|call| match collective(call) {
            Some(key) => self.gates[&key].1.clone(),
            None => ranges::fold(call.peers.iter().filter_map(|&peer| u32::try_from(peer).ok())),
        });
        Some(Position {
            rank_row: rank.row,
            in_call: call.doing != Doing::Computing,
            for_s: seconds(call.for_ns),
            site: call.site,
            path: Some(call.path),
            peer: blocking_call(rank).and_then(sole_peer),
            waits_for: waits_for.unwrap_or_default(),
        })
    }

    fn cycle(&self) -> Option<Finding> {
        let knot = self.graph.knot();
        let on_cycle = self.graph.cycle(&knot)?.into_iter().filter_map(|node| *self.ranks.get(node)?);
        let on_cycle: Vec<(&RankSummary, &LastCall)> =
            on_cycle.filter_map(|rank| Some((rank, blocking_call(rank)?))).collect();
        let (caught, others): (Vec<_>, Vec<_>) =
            self.stuck().into_iter().partition(|(rank, _)| knot[rank.rank as usize]);
        let cost_s = seconds(caught.iter().map(|(_, call)| call.for_ns).max()?);

        let steps = on_cycle.iter().zip(on_cycle.iter().cycle().skip(1)).map(|((rank, call), (next, _))| {
            let whom = if call.peers.contains(&ANY_PEER) {
                "any rank".to_owned()
            } else {
                wording::ranks([next.rank])
            };
            format!("rank {} waits for {whom} in {}", rank.rank, self.evidence.call(call.path))
        });
        let mut evidence = capitalised(&wording::list(steps)) + ".";
        if !others.is_empty() {
            evidence += &format!(" Stuck as well: {}.", self.names(&others));
        }
        let who = self.names(&caught);
        let (kind, headline) = if !self.were_simultaneous(&on_cycle) {
            (
                "stalled",
                format!("Possible deadlock: {who} were seen waiting for each other, but at different times."),
            )
        } else if let [(_, call)] = caught[..] {
            let what = by_number(
                usize::from(call.peers.contains(&ANY_PEER)),
                "a message that no rank can send",
                "itself",
            );
            ("deadlock", format!("Deadlock: {who} waits for {what}."))
        } else {
            let mut round: Vec<String> =
                on_cycle.iter().take(8).map(|(rank, _)| rank.rank.to_string()).collect();
            round.extend((on_cycle.len() > round.len()).then(|| "...".to_owned()));
            let first = on_cycle.first()?.0.rank;
            (
                "deadlock",
                format!("Deadlock: {who} wait for each other in a cycle: {} -> {first}.", round.join(" -> ")),
            )
        };
        Some(Finding {
            kind: kind.to_owned(),
            ranks: ranges::fold(caught.iter().map(|(rank, _)| rank.rank)),
            cost_s,
            headline,
            saving: format!("The wait had lasted up to {}.", duration(cost_s)),
            evidence,
            advice: "Post receives before blocking sends, or use MPI_Sendrecv; check peers and tags, and that all \
                     members call the same collectives in the same order."
                .to_owned(),
            site: on_cycle.first().map(|(_, call)| call.site),
            path: on_cycle.first().map(|(_, call)| call.path),
            ..Finding::default()
        })
    }

    /// Snapshots are taken at different moments, so a cycle among them need never have existed.
    fn were_simultaneous(&self, calls: &[(&RankSummary, &LastCall)]) -> bool {
        let began = calls.iter().map(|(rank, call)| rank.observed_unix_ns.saturating_sub(call.for_ns)).max();
        calls.iter().all(|(rank, call)| {
            let still_holds = rank.state == State::Snapshot
                && call.for_ns >= REPORTED_NS
                && self.ranks.len() <= PROMPT_RANKS;
            still_holds || Some(rank.observed_unix_ns) > began
        })
    }

    /// Stuck ranks without a cycle: names those at the end of the line.
    fn stall(&self) -> Option<Finding> {
        let mut stuck = self.stuck();
        let ends = self.graph.ends(stuck.iter().map(|(rank, _)| rank.rank as usize));
        let causes: Vec<u32> =
            ends.into_iter().filter(|&node| node < self.ranks.len()).map(|node| node as u32).collect();
        if !causes.is_empty() {
            let waits = |rank: &RankSummary| !self.graph.awaited(rank.rank as usize).is_empty();
            stuck.retain(|(rank, _)| waits(rank));
        }
        let &(longest, call) = stuck.iter().min_by_key(|(_, call)| std::cmp::Reverse(call.for_ns))?;
        if causes.is_empty() && call.for_ns < LONG_STUCK_NS {
            return None;
        }

        let mut doings = BTreeMap::<String, Vec<u32>>::new();
        causes.iter().for_each(|&cause| doings.entry(self.doing(cause)).or_default().push(cause));
        let doings = doings.into_iter().map(|(doing, ranks)| format!("{} {doing}", wording::ranks(ranks)));
        let (who, how_long) = (self.names(&stuck), duration(seconds(call.for_ns)));
        let (headline, cause, advice) = if causes.is_empty() {
            (
                format!("Stalled: {who} had been in one MPI call for up to {how_long}."),
                "No rank is known to hold them up".to_owned(),
                "Check that the calls' arguments agree between ranks, and look at the network and the file system.",
            )
        } else {
            (
                format!(
                    "Stalled: {who} had waited up to {how_long} for {}.",
                    wording::ranks(causes.iter().copied())
                ),
                capitalised(&wording::list(doings)),
                "Look at the ranks that are waited for: a long or endless loop, a skipped call, or an early end.",
            )
        };
        Some(Finding {
            kind: "stalled".to_owned(),
            ranks: ranges::fold(causes),
            cost_s: seconds(call.for_ns),
            headline,
            saving: String::new(),
            evidence: format!(
                "{cause}. Rank {} waited longest, in {}.",
                longest.rank,
                self.evidence.call(call.path)
            ),
            advice: advice.to_owned(),
            site: Some(call.site),
            path: Some(call.path),
            ..Finding::default()
        })
    }

    /// In words that fit one rank or several.
    fn doing(&self, rank: u32) -> String {
        let Some(rank) = self.ranks[rank as usize] else { return "left no file".to_owned() };
        let call = rank.last_call.as_ref().map(|call| {
            let relation = if call.doing == Doing::Computing { "outside MPI, after" } else { "in" };
            format!(" {relation} {}", self.evidence.call(call.path))
        });
        let holdup = rank.holdup.as_ref().filter(|_| blocking_call(rank).is_none()).map(|holdup| {
            let subject =
                if holdup.subject.is_empty() { String::new() } else { format!(" on {}", holdup.subject) };
            format!(" in {}{subject}", self.evidence.call(holdup.path))
        });
        match (rank.state, holdup.or(call)) {
            (State::Finalized, _) => "had already called MPI_Finalize".to_owned(),
            (State::Aborted, _) => "had called MPI_Abort".to_owned(),
            (State::Died, call) => format!("ended{}", call.unwrap_or_default()),
            (_, call) => format!("kept running{}", call.unwrap_or_default()),
        }
    }

    fn names(&self, calls: &[(&RankSummary, &LastCall)]) -> String {
        wording::ranks(calls.iter().map(|(rank, _)| rank.rank)) + &of_world(self.number)
    }
}

fn sole_peer(call: &LastCall) -> Option<u32> {
    match call.peers[..] {
        [peer] if !call.has_more_peers => u32::try_from(peer).ok(),
        _ => None,
    }
}

fn first_ranges(ranks: Vec<u32>) -> String {
    let mut text = ranges::fold(ranks);
    text.truncate(text.match_indices(',').nth(MOST_RANGES - 1).map_or(text.len(), |(end, _)| end));
    text
}
