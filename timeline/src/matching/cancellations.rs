//! Finds the sends that `MPI_Cancel` withdrew, which would shift the pairing of all later ones like them.
//!
//! A trace shows neither which request was cancelled nor whether that succeeded. But an envelope then has more
//! sends than receives, and only a send that was open during an `MPI_Cancel` can be the one.

use std::collections::VecDeque;

use mprof_store::trace::Event;
use rustc_hash::{FxHashMap, FxHashSet};

use super::envelope::Envelope;
use crate::steps::TimedEvent;

/// For each envelope. A program that cancels receives all the time has suspects without end.
const MOST_SUSPECTS: usize = 1 << 12;

/// A thread, and the index of its event.
type SendEvent = (usize, u64);

#[derive(Debug, Default)]
pub struct CancelledSends {
    /// These are no messages.
    pub sends: FxHashSet<SendEvent>,
    /// How many more had left before they were cancelled, and were never received. Being last, they shift nothing.
    pub unreceived: u64,
    /// How many of `sends` were chosen among several of their envelope.
    pub guessed: u64,
}

pub struct Cancellations {
    /// By rank: its calls of `MPI_Cancel` so far.
    calls: Vec<u64>,
    /// A pause hides receives, which also leaves sends over.
    has_paused: bool,
    /// By rank and request, each with its rank's `calls` when it began.
    open: FxHashMap<(usize, u64), (Envelope, SendEvent, u64)>,
    suspects: FxHashMap<Envelope, VecDeque<SendEvent>>,
    unreceived: FxHashMap<Envelope, u64>,
}

impl Cancellations {
    pub fn new(ranks: usize) -> Self {
        let (open, suspects, unreceived) = Default::default();
        Self { calls: vec![0; ranks], has_paused: false, open, suspects, unreceived }
    }

    pub fn note_call(&mut self, rank: usize, function: &str, event: &Event) {
        self.calls[rank] += u64::from(function == "MPI_Cancel");
        self.has_paused |= function == "MPI_Pcontrol" && event.tag == 0;
    }

    pub fn begin_send(&mut self, request: u64, envelope: Envelope, timed: &TimedEvent) {
        if request != 0 {
            let send = (envelope, (timed.thread, timed.index), self.calls[envelope.from]);
            self.open.insert((envelope.from, request), send);
        }
    }

    pub fn end_send(&mut self, rank: usize, request: u64) {
        if let Some((envelope, send, calls)) = self.open.remove(&(rank, request))
            && calls < self.calls[rank]
        {
            let suspects = self.suspects.entry(envelope).or_default();
            if suspects.len() == MOST_SUSPECTS {
                suspects.pop_front();
            }
            suspects.push_back(send);
        }
    }

    pub fn keep_open(&mut self, is_open: impl Fn(&(usize, u64)) -> bool) {
        self.open.retain(|key, _| is_open(key));
    }

    pub fn note_unreceived(&mut self, envelope: Envelope, count: u64) {
        if self.calls[envelope.from] > 0 {
            *self.unreceived.entry(envelope).or_default() += count;
        }
    }

    /// Nothing where cancelling cannot explain all the sends of a rank that are over.
    pub fn cancelled(mut self) -> CancelledSends {
        // A request that was freed is never seen to end.
        let mut freed: Vec<_> = self.open.keys().copied().collect();
        freed.sort_unstable();
        freed.into_iter().for_each(|(rank, request)| self.end_send(rank, request));

        let mut cancelled = CancelledSends::default();
        for (envelope, count) in self.unreceived {
            let suspects = self.suspects.remove(&envelope).unwrap_or_default();
            let left = self.calls[envelope.from].checked_sub(count);
            let Some(left) = left.filter(|_| !self.has_paused && count <= MOST_SUSPECTS as u64) else {
                return CancelledSends::default();
            };
            self.calls[envelope.from] = left;
            cancelled.sends.extend(suspects.iter().rev().take(count as usize));
            cancelled.unreceived += count.saturating_sub(suspects.len() as u64);
            cancelled.guessed += if suspects.len() as u64 > count { count } else { 0 };
        }
        cancelled
    }
}
