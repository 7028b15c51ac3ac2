//! Pairs sends with receives: under one envelope, the nth receive posted gets the nth message sent.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::envelope::{Envelope, Side};
use super::matches::{Matches, Participant};
use crate::waits::Arrivals;

/// The side that is ahead, and its parts, oldest first. It is never empty.
struct Queue {
    side: Side,
    /// These come first, and went before the window.
    skipped: u64,
    /// `None` stands for a receive that was posted and never seen to complete.
    parts: VecDeque<Option<Participant>>,
}

#[derive(Default)]
pub struct Messages {
    queues: FxHashMap<Envelope, Queue>,
}

impl Messages {
    /// Comes before any [`Self::add`].
    pub fn skip(&mut self, envelope: Envelope, side: Side, count: u64) {
        let (side, skipped) = match self.queues.remove(&envelope) {
            None => (side, count),
            Some(queue) if queue.side == side => (side, queue.skipped.saturating_add(count)),
            Some(queue) if queue.skipped > count => (queue.side, queue.skipped - count),
            Some(queue) => (side, count - queue.skipped),
        };
        if skipped > 0 {
            self.queues.insert(envelope, Queue { side, skipped, parts: VecDeque::new() });
        }
    }

    pub fn add(&mut self, envelope: Envelope, side: Side, part: Option<Participant>, matches: &mut Matches) {
        let other_rank = if side == Side::Send { envelope.to } else { envelope.from };
        let partner = match self.queues.entry(envelope) {
            Entry::Occupied(mut entry) if entry.get().side != side => {
                let queue = entry.get_mut();
                let partner = if queue.skipped > 0 { None } else { queue.parts.pop_front().flatten() };
                queue.skipped = queue.skipped.saturating_sub(1);
                if queue.skipped == 0 && queue.parts.is_empty() {
                    entry.remove();
                }
                partner
            }
            _ if matches.has_ended[other_rank] => {
                matches.pairing.unmatched += u64::from(part.is_some());
                if side == Side::Send {
                    matches.cancellations.note_unreceived(envelope, 1);
                }
                return;
            }
            entry => {
                let new = || Queue { side, skipped: 0, parts: VecDeque::with_capacity(1) };
                return entry.or_insert_with(new).parts.push_back(part);
            }
        };
        match (side, part, partner) {
            (Side::Send, Some(send), Some(receive)) | (Side::Receive, Some(receive), Some(send)) => {
                join(&send, &receive, matches)
            }
            // The other end is known to exist, so the pairing of later messages holds.
            _ => {}
        }
    }

    pub fn unreceived(&self) -> impl Iterator<Item = (Envelope, u64)> {
        let sends = self.queues.iter().filter(|(_, queue)| queue.side == Side::Send);
        sends.map(|(&envelope, queue)| (envelope, queue.parts.len() as u64))
    }

    pub fn unmatched(&self) -> u64 {
        self.queues.values().flat_map(|queue| &queue.parts).flatten().count() as u64
    }
}

fn join(send: &Participant, receive: &Participant, matches: &mut Matches) {
    matches.order(&send.timed, &receive.timed);
    if receive.timed.end.time < send.timed.start.time {
        matches.pairing.misordered += 1;
        return;
    }
    receive.dependency.arrived(Arrivals::One(send.timed.start.time));
    send.dependency.arrived(Arrivals::One(receive.posted.unwrap_or(receive.timed).start.time));
    if let Some(marks) = &mut matches.marks {
        marks.message(&send.timed, &receive.timed, receive.posted.as_ref());
    }
}
