//! Puts one thread's events into its ring, folding runs of failed polls.

use std::ops::Range;

use mprof_record::trace::{Event, Ring, kind};
use mprof_record::{Loss, Phase, Record, Thread};

use crate::hint::unlikely;
use crate::runtime;

const MOST_EVENTS: usize = 1 << 18;
const LEAST_EVENTS: usize = 1 << 8;
/// Each new ring takes at most this share of what is left, so that many threads fit.
const RECORD_SHARE: usize = 4;
const MOST_POLLING_PATHS: usize = 16;

pub struct Tracer {
    ring: Ring,
    /// An event for each path of the present run of polls; `end - start` is the path's time so far.
    polls: Vec<Event>,
    run: Range<u64>,
}

impl Tracer {
    pub(crate) fn new(record: Record, thread: &Thread) -> Option<Self> {
        let fitting =
            (record.spare_bytes() / RECORD_SHARE / size_of::<Event>()).clamp(LEAST_EVENTS, MOST_EVENTS);
        let Some(block) = record.allocate(Ring::bytes_for(1 << fitting.ilog2())) else {
            runtime::note(Loss::TracedThreads);
            return None;
        };
        // Before MPI starts, the ring's page faults cost no wall time.
        if record.header().phase() == Phase::Starting {
            record.populate(block);
        }
        thread.ring.publish(block.0);
        Some(Self {
            ring: Ring::open(record, block)?,
            polls: Vec::with_capacity(MOST_POLLING_PATHS),
            run: 0..0,
        })
    }

    /// Inlined, so that the fields go straight into the ring. Copying an event that was just built stalls the processor.
    #[inline(always)]
    pub fn push(&mut self, event: &Event) {
        if event.kind == kind::FAILED_POLLS || unlikely(!self.polls.is_empty()) {
            return self.push_near_polls(*event);
        }
        self.ring.push(*event);
    }

    #[inline(never)]
    fn push_near_polls(&mut self, event: Event) {
        if event.kind == kind::FAILED_POLLS {
            return self.fold(&event);
        }
        self.flush_polls();
        self.ring.push(event);
    }

    #[inline(always)]
    fn fold(&mut self, poll: &Event) {
        // Interrupts leave gaps in a tight loop. One that is small beside the run does not split it.
        let gap = poll.start.saturating_sub(self.run.end);
        if self.polls.is_empty() || gap > (self.run.end - self.run.start) / 8 {
            return self.begin_run(poll);
        }
        let has_room = self.polls.len() < MOST_POLLING_PATHS;
        match self.polls.iter_mut().find(|event| (event.path, event.resource) == (poll.path, poll.resource)) {
            Some(event) if event.count < u32::MAX => {
                event.count += 1;
                event.end += gap + (poll.end - poll.start);
            }
            None if has_room => self.polls.push(Event { start: poll.start - gap, ..*poll }),
            _ => return self.begin_run(poll),
        }
        self.run.end += gap + (poll.end - poll.start);
    }

    #[inline(never)]
    fn begin_run(&mut self, poll: &Event) {
        self.flush_polls();
        self.run = poll.start..poll.end;
        self.polls.push(*poll);
    }

    pub fn flush_polls(&mut self) {
        let mut start = self.run.start;
        for event in self.polls.drain(..) {
            let end = start + (event.end - event.start);
            self.ring.push(Event { start, end, ..event });
            start = end;
        }
    }
}
