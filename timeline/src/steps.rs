//! Reads one thread's events as steps in the job's time: each call together with its parts.

use anyhow::Result;
use mprof_store::trace::{BlockPlace, Decoder, Event, Unfinished, kind};

use crate::clock::{Clock, Moment};
use crate::traces::{Rank, Traces};

/// A call, a run of failed polls, a region's begin or end, or a gap. Steps of a thread never overlap.
#[derive(Debug, Default)]
pub struct Step {
    pub start: Moment,
    pub end: Moment,
    /// A position in [`Traces::functions`].
    pub function: Option<usize>,
    /// The parts, then the step's own event.
    pub events: Vec<Event>,
    /// How many events of the thread come before these.
    pub first_index: u64,
}

impl Step {
    pub fn own(&self) -> &Event {
        &self.events[self.events.len() - 1]
    }

    pub fn is_call(&self) -> bool {
        !is_border(self.own()) && self.own().kind != kind::GAP
    }

    pub fn indexed_events(&self) -> impl Iterator<Item = (u64, &Event)> {
        (self.first_index..).zip(&self.events)
    }
}

/// The begin or the end of a named region or a parallel one.
fn is_border(event: &Event) -> bool {
    matches!(event.kind, kind::REGION_BEGIN | kind::REGION_END | kind::PARALLEL_BEGIN | kind::PARALLEL_END)
}

/// An event, and the times of its call.
#[derive(Clone, Copy, Debug)]
pub struct TimedEvent {
    pub thread: usize,
    pub index: u64,
    pub start: Moment,
    pub end: Moment,
}

pub struct Steps<'a> {
    rank: &'a Rank,
    clock: &'a Clock,
    blocks: std::slice::Iter<'a, BlockPlace>,
    decoder: Option<Decoder>,
    unfinished: Option<Unfinished>,
    end_ticks: u64,
    pub step: Step,
}

impl<'a> Steps<'a> {
    pub fn new(traces: &'a Traces, thread: usize) -> Self {
        let thread = &traces.threads[thread];
        let rank = &traces.ranks[thread.rank];
        Self {
            rank,
            clock: &traces.clocks[rank.clock],
            blocks: thread.blocks.iter(),
            decoder: None,
            unfinished: rank
                .file
                .progress
                .unfinished
                .iter()
                .find(|call| call.thread == thread.number)
                .copied(),
            end_ticks: 0,
            step: Step::default(),
        }
    }

    /// Moves `step` on, and tells whether there was another.
    pub fn advance(&mut self) -> Result<bool> {
        self.forget_events();
        while let Some(event) = self.next_event()? {
            // Parts whose call was dropped belong to nothing.
            if self
                .step
                .events
                .last()
                .is_some_and(|part| part.start != event.start || event.kind == kind::GAP)
            {
                self.forget_events();
            }
            self.step.events.push(event);
            let step_of_its_own =
                is_border(&event) || matches!(event.kind, kind::PLAIN | kind::GAP | kind::UNFINISHED);
            if event.count > 0 || step_of_its_own {
                let start = event.start.max(self.end_ticks);
                self.end_ticks = event.end.max(start);
                (self.step.start, self.step.end) =
                    (self.clock.moment(start), self.clock.moment(self.end_ticks));
                self.step.function = self.rank.functions.get(&event.function).copied();
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn forget_events(&mut self) {
        self.step.first_index += self.step.events.len() as u64;
        self.step.events.clear();
    }

    fn next_event(&mut self) -> Result<Option<Event>> {
        loop {
            if let Some(event) = self.decoder.as_mut().and_then(Decoder::next) {
                return Ok(Some(event));
            }
            let Some(block) = self.blocks.next() else { break };
            self.decoder = Some(self.rank.file.read_block(block)?);
        }
        self.decoder = None;
        Ok(self.unfinished.take().map(|Unfinished { start, end, function, path, .. }| Event {
            start,
            end: end.unwrap_or(self.rank.file.progress.wall_end),
            function,
            path,
            kind: kind::UNFINISHED,
            ..Event::default()
        }))
    }
}
