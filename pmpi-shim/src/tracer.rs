//! Puts one thread's events into its ring, folding runs of failed polls.

use mprof_record::trace::{Event, Ring, kind};
use mprof_record::{Loss, Record, Thread};

use crate::runtime;

const MOST_EVENTS: usize = 1 << 18;
const LEAST_EVENTS: usize = 1 << 8;
/// Each new ring takes at most this share of what is left, so that many threads fit.
const RECORD_SHARE: usize = 4;
const MOST_POLLING_SITES: usize = 16;

pub struct Tracer {
    ring: Ring,
    /// An event for each site of the present run of polls; `end - start` is the site's time so far.
    polls: Vec<Event>,
}

impl Tracer {
    pub fn new(record: Record, thread: &Thread) -> Option<Self> {
        let fitting =
            (record.spare_bytes() / RECORD_SHARE / size_of::<Event>()).clamp(LEAST_EVENTS, MOST_EVENTS);
        let Some(block) = record.allocate(Ring::bytes_for(1 << fitting.ilog2())) else {
            runtime::note(Loss::TracedThreads);
            return None;
        };
        thread.ring.publish(block.0);
        Some(Self { ring: Ring::open(record, block)?, polls: Vec::with_capacity(MOST_POLLING_SITES) })
    }

    #[inline(never)]
    pub fn push(&mut self, event: &Event) {
        if event.kind == kind::FAILED_POLLS {
            return self.fold(event);
        }
        if !self.polls.is_empty() {
            self.flush_polls();
        }
        self.ring.push(*event);
    }

    fn fold(&mut self, poll: &Event) {
        let run_end = self
            .polls
            .first()
            .map(|first| first.start + self.polls.iter().map(|e| e.end - e.start).sum::<u64>());
        // Interrupts leave gaps in a tight loop. One that is small beside the run does not split it.
        let gap = run_end.map_or(0, |end| poll.start.saturating_sub(end));
        let span = run_end.zip(self.polls.first()).map_or(0, |(end, first)| end - first.start);
        if gap > span / 8
            || self.polls.len() == MOST_POLLING_SITES
            || self.polls.iter().any(|e| e.count == u32::MAX)
        {
            self.flush_polls();
            return self.polls.push(*poll);
        }
        match self.polls.iter_mut().find(|event| (event.site, event.channel) == (poll.site, poll.channel)) {
            Some(event) => {
                event.count += 1;
                event.end += gap + (poll.end - poll.start);
            }
            None => self.polls.push(Event { start: poll.start - gap, ..*poll }),
        }
    }

    pub fn flush_polls(&mut self) {
        let mut start = self.polls.first().map_or(0, |first| first.start);
        for event in self.polls.drain(..) {
            let end = start + (event.end - event.start);
            self.ring.push(Event { start, end, ..event });
            start = end;
        }
    }
}
