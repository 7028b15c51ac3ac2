//! Gathers the members of each collective: all call a communicator's collectives in the same order.

use std::rc::Rc;

use mprof_store::terms::{Class, Collective, ResourceKind};
use mprof_store::trace::Event;
use rustc_hash::FxHashMap;

use super::matches::{Matches, Participant};
use crate::traces::Traces;
use crate::waits::Arrivals;

/// Who cannot return before whom has begun.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Flow {
    Barrier,
    /// Whoever receives anything needs all who send.
    AllToAll,
    FromRoot,
    ToRoot,
    Unknown,
}

impl Flow {
    fn of(class: Class, collective: Option<Collective>) -> Self {
        match class {
            _ if collective.is_none_or(|collective| collective.has_counts_per_rank) => Self::Unknown,
            Class::Barrier => Self::Barrier,
            Class::AllToAll => Self::AllToAll,
            Class::OneToAll => Self::FromRoot,
            Class::AllToOne => Self::ToRoot,
            _ => Self::Unknown,
        }
    }
}

struct Member {
    part: Participant,
    function: Option<usize>,
    is_root: bool,
    moves_data: bool,
}

pub struct Collectives {
    /// How many collectives each rank has called on each channel.
    called: FxHashMap<(usize, usize), u64>,
    gathering: FxHashMap<(usize, u64), Vec<Member>>,
    /// By channel: only collectives with these numbers can have all their members in the trace.
    complete: Vec<std::ops::Range<u64>>,
    unmatched: u64,
}

impl Collectives {
    pub fn new(traces: &Traces) -> Self {
        let complete = traces.channels.iter().map(|channel| {
            let is_counted = |rank: usize| !traces.ranks[rank].file.progress.lost_count;
            let counted = channel.members.iter().filter(|member| is_counted(member.rank)).count();
            0..if counted == channel.size { u64::MAX } else { 0 }
        });
        let (called, gathering) = Default::default();
        Self { called, gathering, complete: complete.collect(), unmatched: 0 }
    }

    pub fn skip(&mut self, rank: usize, channel: usize, count: u64) {
        let called = self.called.entry((rank, channel)).or_default();
        *called = called.saturating_add(count);
        self.complete[channel].start = self.complete[channel].start.max(*called);
    }

    pub fn end_rank(&mut self, rank: usize, traces: &Traces) {
        for &channel in traces.ranks[rank].channels.values() {
            let called = self.called.get(&(rank, channel)).copied().unwrap_or(0);
            self.complete[channel].end = self.complete[channel].end.min(called);
        }
    }

    pub(super) fn add(
        &mut self,
        rank: usize,
        channel: usize,
        function: Option<usize>,
        event: &Event,
        part: Participant,
        matches: &mut Matches,
    ) {
        let traces = matches.traces;
        let called = self.called.entry((rank, channel)).or_default();
        let key = (channel, *called);
        *called = called.saturating_add(1);
        if !self.complete[channel].contains(&key.1) {
            self.unmatched += 1;
            return;
        }
        let is_root = traces.peer(rank, event.peer) == Some(rank);
        let members = self.gathering.entry(key).or_default();
        members.push(Member { part, function, is_root, moves_data: event.sent > 0 || event.received > 0 });
        if members.len() < traces.channels[channel].size {
            return;
        }
        let members = self.gathering.remove(&key).unwrap_or_default();
        // One member may start a persistent collective alone, and another along with other requests.
        let operation = |function| match traces.function_name(function) {
            "MPI_Startall" => "MPI_Start",
            name => name,
        };
        if members.iter().any(|member| operation(member.function) != operation(function)) {
            self.unmatched += members.len() as u64;
            return;
        }
        if traces.clocks.len() > 1 && traces.channels[channel].kind == ResourceKind::Communicator {
            order(&members, Flow::of(traces.class(function), traces.collective(function)), matches);
        }
        let mut starts: Vec<_> = members.iter().map(|member| member.part.timed.start.time).collect();
        starts.sort_unstable();
        let starts: Rc<[i64]> = starts.into();
        members.iter().for_each(|member| member.part.dependency.arrived(Arrivals::Many(Rc::clone(&starts))));
        if let Some(marks) = &mut matches.marks {
            marks.collective(members.iter().map(|member| &member.part.timed));
        }
    }

    pub fn unmatched(&self) -> u64 {
        self.unmatched + self.gathering.values().map(|members| members.len() as u64).sum::<u64>()
    }
}

/// Ties each member to one fixed member, so that the bounds on clocks grow with nodes, not their square.
fn order(members: &[Member], flow: Flow, matches: &mut Matches) {
    if flow == Flow::Unknown || flow != Flow::Barrier && !members.iter().all(|member| member.moves_data) {
        return;
    }
    let events = || members.iter().map(|member| &member.part.timed);
    let hub = match flow {
        Flow::FromRoot | Flow::ToRoot => {
            members.iter().find(|member| member.is_root).map(|root| &root.part.timed)
        }
        _ => events().min_by_key(|timed| timed.thread),
    };
    let Some(hub) = hub else { return };
    for timed in events() {
        if flow != Flow::ToRoot {
            matches.order(hub, timed);
        }
        if flow != Flow::FromRoot {
            matches.order(timed, hub);
        }
    }
    let last_in = events().max_by_key(|timed| timed.start.time);
    let first_out = events().min_by_key(|timed| timed.end.time);
    if let (Flow::Barrier | Flow::AllToAll, Some(last_in), Some(first_out)) = (flow, last_in, first_out)
        && first_out.end.time < last_in.start.time
    {
        matches.order(last_in, first_out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_blocking_collectives_with_equal_counts_bound_the_clocks() {
        for (name, class, flow) in [
            ("MPI_Barrier", Class::Barrier, Flow::Barrier),
            ("MPI_Reduce_scatter_block", Class::AllToAll, Flow::AllToAll),
            ("MPI_Scatter", Class::OneToAll, Flow::FromRoot),
            ("MPI_Reduce", Class::AllToOne, Flow::ToRoot),
            ("MPI_Reduce_scatter", Class::AllToAll, Flow::Unknown),
            ("MPI_Scatterv", Class::OneToAll, Flow::Unknown),
            ("MPI_Ibarrier", Class::Begin, Flow::Unknown),
            ("MPI_Scan", Class::Partial, Flow::Unknown),
            ("MPI_Of_a_later_release", Class::AllToAll, Flow::Unknown),
        ] {
            assert_eq!(Flow::of(class, Collective::of_function(name)), flow, "{name}");
        }
    }
}
