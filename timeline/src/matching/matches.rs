//! What matching yields: marks for the export, bounds on the clocks, and a count of what found no partner.

use std::rc::Rc;

use super::cancellations::Cancellations;
use crate::alignment::ClockBounds;
use crate::marks::Marks;
use crate::steps::TimedEvent;
use crate::traces::Traces;
use crate::waits::Dependency;

/// One rank's part in a message or a collective.
pub struct Participant {
    /// The send, the receive that delivered, or the collective's start.
    pub timed: TimedEvent,
    /// For a non-blocking receive, where it was posted.
    pub posted: Option<TimedEvent>,
    pub dependency: Rc<Dependency>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pairing {
    /// Events whose partners are not in the trace.
    pub unmatched: u64,
    /// Messages that seem to arrive before they were sent, and so are left unjoined.
    pub misordered: u64,
}

/// Where matches go.
pub struct Matches<'a> {
    pub traces: &'a Traces,
    pub marks: Option<&'a mut Marks>,
    pub bounds: ClockBounds,
    pub pairing: Pairing,
    /// By rank: no more of its events will be matched.
    pub has_ended: Vec<bool>,
    pub cancellations: Cancellations,
}

impl Matches<'_> {
    pub fn rank(&self, timed: &TimedEvent) -> usize {
        self.traces.threads[timed.thread].rank
    }

    /// The one call began before the other ended.
    pub fn order(&mut self, cause: &TimedEvent, effect: &TimedEvent) {
        let clock = |timed| self.traces.ranks[self.rank(timed)].clock;
        let (cause, effect) = ((clock(cause), cause.start), (clock(effect), effect.end));
        self.bounds.add(&self.traces.clocks, cause, effect);
    }
}
