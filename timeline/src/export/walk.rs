//! Leads a writer through the selected part of one thread, with regions and calls properly nested.

use std::cell::Cell;

use anyhow::Result;
use mprof_store::terms::{Class, ResourceKind};
use mprof_store::trace::{Event, kind};

use super::call_paths::CallPaths;
use crate::marks::Marks;
use crate::steps::Steps;
use crate::traces::{Rank, Traces};

pub const GAP_NAME: &str = "events lost";

pub struct Timeline<'a> {
    pub traces: &'a Traces,
    marks: &'a Marks,
    pub paths: CallPaths,
    /// The job's time at time 0 of the export.
    pub earliest: i64,
    calls: Cell<u64>,
}

/// A call, a run of failed polls, or a gap. Times are those of the export.
pub struct Slice<'a> {
    pub start: u64,
    pub end: u64,
    pub function: Option<usize>,
    /// The innermost of its call path.
    pub frame: Option<usize>,
    pub own: &'a Event,
    /// The parts and then `own`, each with its mark.
    pub events: &'a [(Event, u64)],
}

impl Slice<'_> {
    /// For what a device did: the name of the kernel, or the direction of the copy.
    pub fn device_work(&self, traces: &Traces, rank: &Rank) -> Option<String> {
        let class = Some(traces.class(self.function))
            .filter(|class| class.is_on_device() && self.own.kind != kind::GAP)?;
        let name = traces.channels[*rank.channels.get(&self.own.resource)?].name.split('\t').next()?;
        Some(if class == Class::DeviceCopy {
            format!("copy {}", name.replace('_', " "))
        } else {
            name.to_owned()
        })
    }

    /// For a call of the C library on a file, its position among the channels.
    pub fn file(&self, traces: &Traces, rank: &Rank) -> Option<usize> {
        let is_on_resource = self.own.kind == kind::PLAIN && traces.is_compute(self.function);
        let channel = *rank.channels.get(&self.own.resource).filter(|_| is_on_resource)?;
        let is_of_openmp = matches!(traces.class(self.function), Class::TeamBarrier | Class::TeamLock);
        (traces.channels[channel].kind == ResourceKind::Path && !is_of_openmp).then_some(channel)
    }

    /// The figures that are worth showing, by name. A slice without `calls` is one call.
    pub fn figures(&self) -> impl Iterator<Item = (Figure, u64)> {
        let sum = |bytes: fn(&Event) -> u64| {
            self.events.iter().map(|part| bytes(&part.0)).fold(0, u64::saturating_add)
        };
        let count = u64::from(self.own.count);
        let is_gap = self.own.kind == kind::GAP;
        let nonzero = |figure, value| (value > 0).then_some((figure, value));
        [
            is_gap.then_some((Figure::LostEvents, count)),
            (count != 1 && !is_gap).then_some((Figure::Calls, count)),
            nonzero(Figure::FailedPolls, u64::from(self.own.kind == kind::FAILED_POLLS)),
            nonzero(Figure::Unfinished, u64::from(self.own.kind == kind::UNFINISHED)),
            nonzero(Figure::BytesSent, sum(|event| event.sent)),
            nonzero(Figure::BytesReceived, sum(|event| event.received)),
        ]
        .into_iter()
        .flatten()
    }
}

#[derive(Clone, Copy)]
pub enum Figure {
    Calls,
    FailedPolls,
    Unfinished,
    BytesSent,
    BytesReceived,
    LostEvents,
}

impl Figure {
    /// In the order of the variants.
    pub const NAMES: [&str; 6] =
        ["calls", "failed_polls", "unfinished", "bytes_sent", "bytes_received", "lost_events"];
}

pub struct Region {
    pub name: String,
    /// Of OpenMP; otherwise the program has named it.
    pub is_parallel: bool,
}

pub trait Writer {
    fn enter_region(&mut self, time: u64, region: &Region) -> Result<()>;
    fn leave_region(&mut self, time: u64, region: &Region) -> Result<()>;
    fn slice(&mut self, slice: &Slice) -> Result<()>;
}

impl<'a> Timeline<'a> {
    pub fn new(traces: &'a Traces, marks: &'a Marks, paths: CallPaths, earliest: i64) -> Self {
        Self { traces, marks, paths, earliest, calls: Cell::new(0) }
    }

    /// The selected ranks, with their positions.
    pub fn ranks(&self) -> impl Iterator<Item = (usize, &'a Rank)> {
        self.traces.ranks.iter().enumerate().filter(|(_, rank)| self.marks.has_thread(rank.threads.start))
    }

    pub fn rank_name(&self, rank: &Rank) -> String {
        let number = rank.file.identity.rank;
        if rank.world == 0 { format!("rank {number}") } else { format!("world {} rank {number}", rank.world) }
    }

    /// How many calls have been walked through.
    pub fn calls(&self) -> u64 {
        self.calls.get()
    }

    fn region(&self, rank: &Rank, begin: &Event) -> Region {
        if begin.kind == kind::REGION_BEGIN {
            let name = rank.regions.get(&begin.path).map_or("other", String::as_str);
            return Region { name: name.to_owned(), is_parallel: false };
        }
        let node = rank.paths.get(&begin.path).and_then(|path| path.node);
        let place = node.map(|node| format!(" at {}", self.paths.place(node))).unwrap_or_default();
        Region { name: format!("omp parallel{place}"), is_parallel: true }
    }

    /// Returns the time at which the thread's last slice or region ends.
    pub fn walk(&self, thread: usize, writer: &mut impl Writer) -> Result<u64> {
        let rank = &self.traces.ranks[self.traces.threads[thread].rank];
        let (from, to) = (*self.marks.span.start(), *self.marks.span.end());
        let exported = |time: i64| time.saturating_sub(self.earliest).max(0) as u64;
        let mut regions = Regions { open: Vec::new(), are_shown: false };
        let (mut steps, mut mark) = (Steps::new(self.traces, thread), self.marks.reader(thread));
        let (mut events, mut latest) = (Vec::new(), 0);

        while steps.advance()? && steps.step.start.time <= to {
            let (step, own) = (&steps.step, steps.step.own());
            if step.end.time >= from {
                regions.show(exported(step.start.time.min(from)), writer)?;
                latest = exported(step.end.time);
            }
            let (start, end) = (exported(step.start.time), exported(step.end.time));
            match own.kind {
                kind::REGION_BEGIN | kind::PARALLEL_BEGIN => {
                    regions.begin(start, own.path, self.region(rank, own), writer)?
                }
                kind::REGION_END => regions.end(start, (own.path, false), writer)?,
                kind::PARALLEL_END => regions.end(start, (own.path, true), writer)?,
                _ if step.end.time < from => {}
                _ => {
                    events.clear();
                    for (index, event) in step.indexed_events() {
                        events.push((*event, mark(index)?));
                    }
                    let node =
                        rank.paths.get(&own.path).filter(|_| step.is_call()).and_then(|path| path.node);
                    writer.slice(&Slice {
                        start,
                        end,
                        function: step.function,
                        frame: node.map(|node| self.paths.innermost_frames[node]),
                        own,
                        events: &events,
                    })?;
                    self.calls.set(self.calls() + if step.is_call() { own.count.into() } else { 0 });
                }
            }
        }
        let last_seen = self.traces.time(rank, rank.file.progress.traced_to);
        if last_seen >= from && !regions.open.is_empty() {
            regions.show(exported(from), writer)?;
            latest = latest.max(exported(last_seen.min(to)));
        }
        regions.close_down_to(0, latest, writer)?;
        Ok(latest)
    }
}

/// The regions that a thread is in. Those open when the selection begins are shown from there.
struct Regions {
    /// Each with its number or its path.
    open: Vec<(u32, Region)>,
    are_shown: bool,
}

impl Regions {
    fn show(&mut self, time: u64, writer: &mut impl Writer) -> Result<()> {
        if std::mem::replace(&mut self.are_shown, true) {
            return Ok(());
        }
        self.open.iter().try_for_each(|(_, region)| writer.enter_region(time, region))
    }

    fn begin(&mut self, time: u64, number: u32, region: Region, writer: &mut impl Writer) -> Result<()> {
        if self.are_shown {
            writer.enter_region(time, &region)?;
        }
        self.open.push((number, region));
        Ok(())
    }

    /// After a gap, an end may lack its begin, or come with inner regions still open.
    fn end(&mut self, time: u64, ended: (u32, bool), writer: &mut impl Writer) -> Result<()> {
        let depth = self.open.iter().rposition(|(number, region)| (*number, region.is_parallel) == ended);
        depth.map_or(Ok(()), |depth| self.close_down_to(depth, time, writer))
    }

    fn close_down_to(&mut self, depth: usize, time: u64, writer: &mut impl Writer) -> Result<()> {
        if self.are_shown {
            self.open[depth..].iter().rev().try_for_each(|(_, region)| writer.leave_region(time, region))?;
        }
        self.open.truncate(depth);
        Ok(())
    }
}
