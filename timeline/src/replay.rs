//! Plays all threads' steps in the order of time, again with corrected clocks if causes came too late.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use anyhow::Result;

use crate::alignment::{self, ClockBounds};
use crate::marks::Marks;
use crate::matching::{CancelledSends, Matcher, Pairing};
use crate::steps::Steps;
use crate::traces::Traces;
use crate::waits::WaitTotals;

/// Each pass finds the messages that bind the clocks most tightly after the last correction.
const MOST_PASSES: usize = 6;

pub struct Outcome {
    pub wait_totals: WaitTotals,
    pub pairing: Pairing,
    /// The start of the first step, which may be before any wall time.
    pub earliest: i64,
    /// Cancelled sends that the trace cannot tell from others like them.
    guessed: u64,
}

impl Outcome {
    pub fn warnings(&self, traces: &Traces) -> Vec<String> {
        let mut warnings = traces.warnings();
        let Pairing { unmatched, misordered } = self.pairing;
        if unmatched > 0 && traces.are_whole() && traces.all_finalized() {
            warnings.push(format!(
                "{unmatched} sends, receives or collectives in the trace have no partner, \
                 as when MPI_Pcontrol pauses only one side"
            ));
        }
        if self.guessed > 0 {
            warnings.push(format!(
                "{} of several open sends with the same peer and tag were cancelled; the trace does not show which, \
                 so the last are taken, and the waits for the others may be off",
                self.guessed
            ));
        }
        if misordered > 0 {
            warnings.push(format!(
                "{misordered} messages in the trace have no arrows: \
                 no alignment of the clocks puts them after their sends"
            ));
        }
        warnings
    }
}

/// Leaves the clocks of `traces` aligned, and `marks` on the events that have their partners.
pub fn aligned(traces: &mut Traces, mut marks: Option<&mut Marks>) -> Result<Outcome> {
    let (mut known, mut passes) = (Vec::new(), 0);
    let mut cancelled = CancelledSends::default();
    loop {
        let (mut outcome, bounds, found) = play(traces, marks.as_deref_mut(), &cancelled)?;
        passes += 1;
        // In a trace with a part missing, sends are over for other reasons too.
        if passes == 1 && traces.are_whole() && traces.all_finalized() {
            cancelled = found;
            if !cancelled.sends.is_empty() {
                continue;
            }
        }
        if !bounds.are_broken || passes == MOST_PASSES {
            outcome.pairing.unmatched = outcome.pairing.unmatched.saturating_sub(cancelled.unreceived);
            return Ok(outcome);
        }
        known.extend(bounds.into_bounds());
        alignment::align(&mut traces.clocks, &known);
    }
}

fn play(
    traces: &Traces,
    mut marks: Option<&mut Marks>,
    cancelled: &CancelledSends,
) -> Result<(Outcome, ClockBounds, CancelledSends)> {
    if let Some(marks) = &mut marks {
        marks.restart(traces);
    }
    let wait_totals = WaitTotals::new(traces);
    let mut matcher = Matcher::new(traces, marks, cancelled);
    let mut threads: Vec<_> = (0..traces.threads.len()).map(|thread| Steps::new(traces, thread)).collect();
    let mut next = BinaryHeap::new();
    for (thread, steps) in threads.iter_mut().enumerate() {
        if steps.advance()? {
            next.push(Reverse((steps.step.start.time, thread)));
        } else {
            matcher.end_thread(thread);
        }
    }
    let earliest = next.peek().map_or(i64::MAX, |first| first.0.0).min(traces.start());
    while let Some(mut first) = next.peek_mut() {
        let thread = first.0.1;
        let steps = &mut threads[thread];
        matcher.take(thread, &steps.step, wait_totals.take(traces, thread, &steps.step));
        if steps.advance()? {
            first.0.0 = steps.step.start.time;
        } else {
            PeekMut::pop(first);
            matcher.end_thread(thread);
        }
    }
    let (pairing, bounds, found) = matcher.finish();
    Ok((Outcome { wait_totals, pairing, earliest, guessed: cancelled.guessed }, bounds, found))
}
