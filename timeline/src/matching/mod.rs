//! Finds each message's send and receive, and each collective's members, by MPI's rules of order.

mod cancellations;
mod collectives;
mod envelope;
mod matches;
mod messages;
mod postings;

use std::rc::Rc;

use mprof_store::terms::ANY_PEER;
use mprof_store::trace::{Event, kind};
use rustc_hash::FxHashMap;

use crate::alignment::ClockBounds;
use crate::marks::Marks;
use crate::steps::{Step, TimedEvent};
use crate::traces::Traces;
use crate::waits::{Call, Cause, Dependency};
use cancellations::Cancellations;
use collectives::Collectives;
use envelope::{Envelope, Side};
use matches::{Matches, Participant};
use messages::Messages;
use postings::{Pattern, PostedReceives};

pub use cancellations::CancelledSends;
pub use matches::Pairing;

/// Requests that are freed never complete, so beyond this many the settled ones are forgotten.
const MANY_REQUESTS: usize = 1 << 18;

pub struct Matcher<'a> {
    matches: Matches<'a>,
    messages: Messages,
    collectives: Collectives,
    /// These two are by rank.
    postings: Vec<PostedReceives>,
    live_threads: Vec<usize>,
    /// Sends and collectives that have begun, by rank and request.
    requests: FxHashMap<(usize, u64), Rc<Dependency>>,
    most_requests: usize,
    /// What an earlier pass found.
    cancelled: &'a CancelledSends,
}

impl<'a> Matcher<'a> {
    pub fn new(traces: &'a Traces, marks: Option<&'a mut Marks>, cancelled: &'a CancelledSends) -> Self {
        let has_ended = traces.ranks.iter().map(|rank| rank.file.progress.lost_count).collect();
        let mut matcher = Self {
            matches: Matches {
                traces,
                marks,
                bounds: ClockBounds::default(),
                pairing: Pairing::default(),
                has_ended,
                cancellations: Cancellations::new(traces.ranks.len()),
            },
            messages: Messages::default(),
            collectives: Collectives::new(traces),
            postings: traces.ranks.iter().map(|_| PostedReceives::default()).collect(),
            live_threads: traces.ranks.iter().map(|rank| rank.threads.len()).collect(),
            requests: FxHashMap::default(),
            most_requests: MANY_REQUESTS,
            cancelled,
        };
        (0..traces.ranks.len()).for_each(|rank| matcher.skip_to_window(rank));
        matcher
    }

    fn skip_to_window(&mut self, rank: usize) {
        let traces = self.matches.traces;
        for skipped in &traces.ranks[rank].file.skipped {
            let Some(&channel) = traces.ranks[rank].channels.get(&skipped.channel) else { continue };
            let side = if skipped.kind == kind::SEND { Side::Send } else { Side::Receive };
            if skipped.kind == kind::COLLECTIVE {
                self.collectives.skip(rank, channel, skipped.count);
            } else if let Some(peer) = traces.peer(rank, skipped.peer) {
                self.messages.skip(
                    Envelope::new(side, rank, peer, channel, skipped.tag),
                    side,
                    skipped.count,
                );
            }
        }
    }

    pub fn take(&mut self, thread: usize, step: &Step, call: Option<Rc<Call>>) {
        let traces = self.matches.traces;
        let rank = traces.threads[thread].rank;
        let progress = &traces.ranks[rank].file.progress;
        // After a loss, nobody knows which message is which.
        if step.own().kind == kind::GAP
            || progress.over_limit > 0
                && step.start.time > traces.time(&traces.ranks[rank], progress.traced_to)
        {
            self.end_rank(rank);
        }
        self.matches.cancellations.note_call(rank, traces.function_name(step.function), step.own());
        let Some(call) = call.filter(|_| !self.matches.has_ended[rank]) else { return };
        for (index, event) in step.indexed_events() {
            let timed = TimedEvent { thread, index, start: step.start, end: step.end };
            self.take_event(rank, timed, event, step.function, &call);
        }
    }

    fn take_event(
        &mut self,
        rank: usize,
        timed: TimedEvent,
        event: &Event,
        function: Option<usize>,
        call: &Rc<Call>,
    ) {
        let traces = self.matches.traces;
        let channel = traces.ranks[rank].channels.get(&event.resource).copied();
        let peer = traces.peer(rank, event.peer);
        match (event.kind, channel, peer) {
            (kind::SEND, ..) if self.cancelled.sends.contains(&(timed.thread, timed.index)) => {}
            (kind::SEND, Some(channel), Some(peer)) => {
                let part = self.begin(rank, timed, event, Cause::LateReceiver, call);
                let envelope = Envelope::new(Side::Send, rank, peer, channel, event.tag);
                self.matches.cancellations.begin_send(event.request, envelope, &timed);
                self.messages.add(envelope, Side::Send, Some(part), &mut self.matches);
            }
            (kind::COLLECTIVE, Some(channel), _) => {
                let part = self.begin(rank, timed, event, Cause::Collective, call);
                self.collectives.add(rank, channel, function, event, part, &mut self.matches);
            }
            (kind::SEND_DONE | kind::COLLECTIVE_DONE, ..) => {
                self.matches.cancellations.end_send(rank, event.request);
                if let Some(dependency) = self.requests.remove(&(rank, event.request)) {
                    dependency.ends_in(call);
                }
            }
            (kind::POST, Some(channel), _) if peer.is_some() || event.peer == ANY_PEER => {
                let pattern = Pattern { channel, source: peer, tag: Some(event.tag).filter(|&tag| tag >= 0) };
                self.postings[rank].post(event.request, pattern, timed);
            }
            (kind::RECEIVE | kind::RECEIVE_DONE, Some(channel), Some(peer)) => {
                let dependency = Dependency::new(Cause::LateSender);
                dependency.ends_in(call);
                let envelope = Envelope::new(Side::Receive, rank, peer, channel, event.tag);
                let part = Participant { timed, posted: None, dependency };
                self.postings[rank].complete(event.request, Some((envelope, part)));
                self.deliver(rank);
            }
            (kind::RECEIVE_DONE | kind::CANCELLED, ..) => {
                self.postings[rank].complete(event.request, None);
                self.deliver(rank);
            }
            _ => {}
        }
    }

    fn begin(
        &mut self,
        rank: usize,
        timed: TimedEvent,
        event: &Event,
        cause: Cause,
        call: &Rc<Call>,
    ) -> Participant {
        let dependency = Dependency::new(cause);
        if event.request == 0 {
            dependency.ends_in(call);
        } else {
            if self.requests.len() >= self.most_requests {
                self.requests.retain(|_, dependency| Rc::strong_count(dependency) > 1);
                self.matches.cancellations.keep_open(|key| self.requests.contains_key(key));
                self.most_requests = MANY_REQUESTS.max(2 * self.requests.len());
            }
            self.requests.insert((rank, event.request), Rc::clone(&dependency));
        }
        Participant { timed, posted: None, dependency }
    }

    fn deliver(&mut self, rank: usize) {
        for (envelope, part) in self.postings[rank].in_order.drain(..) {
            self.messages.add(envelope, Side::Receive, part, &mut self.matches);
        }
    }

    pub fn end_thread(&mut self, thread: usize) {
        let rank = self.matches.traces.threads[thread].rank;
        self.live_threads[rank] -= 1;
        if self.live_threads[rank] == 0 {
            self.end_rank(rank);
        }
    }

    fn end_rank(&mut self, rank: usize) {
        self.matches.pairing.unmatched += self.postings[rank].give_up(rank);
        self.deliver(rank);
        if !std::mem::replace(&mut self.matches.has_ended[rank], true) {
            self.collectives.end_rank(rank, self.matches.traces);
        }
    }

    pub fn finish(self) -> (Pairing, ClockBounds, CancelledSends) {
        let Matches { mut pairing, bounds, mut cancellations, .. } = self.matches;
        self.messages
            .unreceived()
            .for_each(|(envelope, count)| cancellations.note_unreceived(envelope, count));
        pairing.unmatched += self.messages.unmatched() + self.collectives.unmatched();
        (pairing, bounds, cancellations.cancelled())
    }
}
