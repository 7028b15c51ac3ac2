//! Where a source of samples puts what it finds.

use std::collections::BTreeSet;
use std::fs::File;
use std::time::{Duration, Instant};

use mprof_record::Record;
use mprof_store::rank::{Activity, RankFile};

use super::calls::Calls;
use super::code::Code;
use super::fault_paths::FaultPaths;
use super::followed::Followed;
use super::live::Live;
use super::python::{Lateness, Python, Reading};
use super::recent::Recent;
use super::stack::Stack;
use super::taken::Taken;
use super::tree::Tree;
use super::unwinder::Unwinder;
use crate::convert::{Time, warn};

pub const LOST_SAMPLES: &str =
    "some samples were lost because the keeper fell behind: hot functions are too low";
/// For so long after a sample, the thread's memory is taken to be much as it was.
const FRESH: Duration = Duration::from_micros(500);

pub struct Sink {
    pub record: Record,
    pub time: Time,
    pub code: Code,
    pub followed: Followed,
    /// With those outside the wall time.
    pub periods: u64,
    pub recent: Recent,
    /// When the last library was closed before the maps were read.
    known_unload: u64,
    calls: Calls,
    live: Live,
    python: Python,
    lateness: Lateness,
    tree: Tree,
    pub fault_paths: FaultPaths,
    warnings: BTreeSet<String>,
}

impl Sink {
    pub fn new(record: Record, memory: Option<File>) -> Self {
        Self {
            record,
            time: Time::of(record.header()),
            code: Code::new(record.header().pid.get()),
            followed: Followed::default(),
            periods: 0,
            known_unload: 0,
            calls: Calls::default(),
            live: Live::new(memory),
            python: Python::default(),
            lateness: Lateness::new(record),
            recent: Recent::default(),
            tree: Tree::default(),
            fault_paths: FaultPaths::default(),
            warnings: BTreeSet::new(),
        }
    }

    /// Call it before taking a sample, if nothing tells us when one library takes the place of another.
    pub fn heed_unloading(&mut self, sample_ticks: u64) {
        let last_unload = self.record.header().last_unload.acquire();
        if sample_ticks >= last_unload
            && std::mem::replace(&mut self.known_unload, last_unload) != last_unload
        {
            self.code.read_maps();
        }
    }

    pub fn age(&self, ticks: u64) -> Duration {
        Duration::from_nanos(self.time.ns(self.record.header().clock().now().saturating_sub(ticks)))
    }

    pub fn take(&mut self, sample: &Taken<'_>) {
        self.periods += sample.periods;
        let header = self.record.header();
        if !header.wall_time().contains(&sample.ticks) {
            return;
        }
        self.code.is_past = sample.ticks < header.last_unload.acquire();
        match header.pauses.was_paused(sample.ticks) {
            Some(false) => self.add(sample),
            Some(true) => {}
            None => {
                self.warn("MPI_Pcontrol paused too often to place every sample: hot functions are too low")
            }
        }
    }

    fn add(&mut self, sample: &Taken<'_>) {
        let age = self.age(sample.ticks);
        let (taken_at, is_fresh) = (Instant::now() - age, age < FRESH);
        let Self { code, calls, live, python, lateness, .. } = self;
        live.forget();
        let native = Unwinder { code, calls, live, sample, is_fresh }.unwind();
        let innermost = python.innermost(&native, code, live);
        let mut stack = Stack::of(sample, &native);
        let reading = |innermost| Reading {
            sample,
            native: &native,
            innermost,
            activity: stack.activity,
            taken_at,
            is_fresh,
        };
        let script_frames = innermost.map(|innermost| lateness.frames(&reading(innermost), python, live));
        stack.finish(&script_frames.unwrap_or_default());
        self.followed.note(sample, (innermost.is_some() || native.needs_rank) && self.live.is_readable());
        if sample.faults > 0 {
            if stack.activity != Activity::Mpi {
                self.fault_paths.add(&stack, sample.faults);
            }
            return;
        }
        let age_ns = age.as_nanos();
        tracing::trace!(age_ns, frames = native.frames.len(), native.is_whole, native.needs_rank, "a sample");
        self.tree.add(sample.thread, &stack, sample.periods);
        self.recent.add(sample.thread, &stack, sample.periods, &mut self.code);
    }

    /// For a mutex of the C library: the thread that holds it.
    pub fn holder_of(&self, mutex: u64) -> Option<u32> {
        const OWNER_OFFSET: u64 = 8;
        self.live
            .array_now(mutex.checked_add(OWNER_OFFSET)?)
            .map(u32::from_ne_bytes)
            .filter(|&thread| thread != 0)
    }

    /// Warns if an event could not be had for a thread that still lives.
    pub fn attached<T>(&mut self, event: Result<T, Option<String>>) -> Option<T> {
        if let Err(Some(reason)) = &event {
            self.warn(format!("some threads have no samples ({reason})"));
        }
        event.ok()
    }

    pub fn warn(&mut self, text: impl Into<String>) {
        let text = text.into();
        if !self.warnings.contains(&text) {
            // The profile shows it, so it is no reason for each rank to make a log.
            tracing::info!("{text}");
            self.warnings.insert(text);
        }
    }

    pub fn fill(&self, file: &mut RankFile) {
        self.tree.fill(&self.code, self.python.lines(), file);
        self.fault_paths.fill(&self.code, self.python.lines(), file);
        self.warnings.iter().for_each(|warning| warn(file, warning));
        if let Some(version) = self.python.unreadable_version() {
            let text =
                format!("samples of {version} show the interpreter's own functions, not lines of Python");
            warn(file, format!("{text}: mprof reads those of CPython 3.9 to 3.15 with the global lock"));
        }
        self.lateness.fill(file);
        if self.python.is_full() {
            warn(file, "samples met too many lines of Python: later ones count as [other]");
        }
    }
}
