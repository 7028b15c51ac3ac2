//! Puts one rank's completed receives back into the order in which they were posted.
//!
//! A receive is held only while an earlier one that could have taken a message like its own is still open.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::envelope::Envelope;
use super::matches::Participant;
use crate::steps::TimedEvent;

/// What a receive accepts; `None` is a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub channel: usize,
    pub source: Option<usize>,
    pub tag: Option<i32>,
}

impl Pattern {
    fn accepting(envelope: Envelope) -> [Self; 4] {
        let (source, tag) = (Some(envelope.from), Some(envelope.tag));
        [(source, tag), (source, None), (None, tag), (None, None)].map(|(source, tag)| Self {
            channel: envelope.channel,
            source,
            tag,
        })
    }

    fn only_envelope(self, rank: usize) -> Option<Envelope> {
        Some(Envelope { channel: self.channel, from: self.source?, to: rank, tag: self.tag? })
    }
}

struct PostedReceive {
    turn: u64,
    pattern: Pattern,
    timed: TimedEvent,
}

#[derive(Default)]
pub struct PostedReceives {
    /// Turns count from 1; turn 0 is that of a receive posted before the window.
    last_turn: u64,
    by_request: FxHashMap<u64, PostedReceive>,
    open_turns: FxHashMap<Pattern, BTreeSet<u64>>,
    held: FxHashMap<Envelope, BTreeMap<u64, Option<Participant>>>,
    /// The envelopes to look at again when the receive with this turn completes.
    held_by: FxHashMap<u64, Vec<Envelope>>,
    /// Ready for matching. `None` is a receive that took a message but was never seen to complete.
    pub in_order: Vec<(Envelope, Option<Participant>)>,
}

impl PostedReceives {
    pub fn post(&mut self, request: u64, pattern: Pattern, timed: TimedEvent) {
        self.complete(request, None);
        self.last_turn += 1;
        self.open_turns.entry(pattern).or_default().insert(self.last_turn);
        self.by_request.insert(request, PostedReceive { turn: self.last_turn, pattern, timed });
    }

    /// Ends a request, or 0 for a blocking receive, with the message that it got.
    pub fn complete(&mut self, request: u64, message: Option<(Envelope, Participant)>) {
        let posting = self.by_request.remove(&request);
        if let Some(posting) = &posting {
            self.close(posting);
        }
        if let Some((envelope, mut part)) = message {
            part.posted = posting.as_ref().map(|posting| posting.timed);
            self.last_turn += 1;
            let unposted_turn = if request == 0 { self.last_turn } else { 0 };
            self.offer(envelope, posting.as_ref().map_or(unposted_turn, |posting| posting.turn), part);
        }
        let waiting = posting.and_then(|posting| self.held_by.remove(&posting.turn));
        waiting.into_iter().flatten().for_each(|envelope| self.release(envelope));
    }

    fn close(&mut self, posting: &PostedReceive) {
        if let Some(turns) = self.open_turns.get_mut(&posting.pattern) {
            turns.remove(&posting.turn);
            if turns.is_empty() {
                self.open_turns.remove(&posting.pattern);
            }
        }
    }

    fn first_rival(&self, envelope: Envelope) -> u64 {
        let open =
            Pattern::accepting(envelope).into_iter().filter_map(|pattern| self.open_turns.get(&pattern));
        open.filter_map(|turns| turns.first().copied()).min().unwrap_or(u64::MAX)
    }

    fn offer(&mut self, envelope: Envelope, turn: u64, part: Participant) {
        let held = self.held.get(&envelope);
        if turn == 0 || held.is_none() && turn < self.first_rival(envelope) {
            return self.in_order.push((envelope, Some(part)));
        }
        let is_first = held.and_then(BTreeMap::first_key_value).is_none_or(|(&first, _)| turn < first);
        self.held.entry(envelope).or_default().insert(turn, Some(part));
        if is_first {
            self.release(envelope);
        }
    }

    fn release(&mut self, envelope: Envelope) {
        let rival = self.first_rival(envelope);
        let Some(held) = self.held.get_mut(&envelope) else { return };
        while let Some(first) = held.first_entry().filter(|first| *first.key() < rival) {
            self.in_order.push((envelope, first.remove()));
        }
        if held.is_empty() {
            self.held.remove(&envelope);
        } else {
            self.held_by.entry(rival).or_default().push(envelope);
        }
    }

    /// Settles what it can when the rank's events end, and tells how many receives stay in doubt.
    pub fn give_up(&mut self, rank: usize) -> u64 {
        for posting in std::mem::take(&mut self.by_request).into_values() {
            // Without a wildcard, it is plain which message the receive was to get.
            if let Some(envelope) = posting.pattern.only_envelope(rank) {
                self.close(&posting);
                self.held.entry(envelope).or_default().insert(posting.turn, None);
            }
        }
        self.held.keys().copied().collect::<Vec<_>>().into_iter().for_each(|envelope| self.release(envelope));
        let in_doubt = self.held.values().flat_map(BTreeMap::values).flatten().count() as u64;
        *self = Self { in_order: std::mem::take(&mut self.in_order), ..Self::default() };
        in_doubt
    }
}
