//! Where a source of samples puts what it finds.

use std::collections::BTreeSet;
use std::fs::File;

use mprof_record::{Record, Thread};
use mprof_store::rank::{Activity, RankFile};

use super::calls::Calls;
use super::code::Code;
use super::fault_paths::FaultPaths;
use super::followed::Followed;
use super::live::Live;
use super::python::Python;
use super::recent::Recent;
use super::stack::Stack;
use super::taken::Taken;
use super::tree::Tree;
use super::unwinder::{Unwinder, Unwound};
use crate::convert::{Time, warn};
use crate::procfs::Proc;

pub const LOST_SAMPLES: &str =
    "some samples were lost because the keeper fell behind: hot functions are too low";
/// For so long after a sample, the thread's memory is taken to be much as it was.
const FRESH_NS: u64 = 500_000;
/// A scheduler may let the thread finish its turn first.
const SHIFT_NS: u64 = 5_000_000;

pub struct Sink {
    pub record: Record,
    pub time: Time,
    pub code: Code,
    pub followed: Followed,
    /// With those outside the wall time.
    pub periods: u64,
    pub recent: Recent,
    proc: Proc,
    calls: Calls,
    live: Live,
    python: Python,
    /// The periods of work within Python code, and those of them whose lines could not be read.
    python_periods: u64,
    lineless_periods: u64,
    tree: Tree,
    fault_paths: FaultPaths,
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
            proc: Proc::of(record.header().pid.get()),
            calls: Calls::default(),
            live: Live::new(memory),
            python: Python::default(),
            python_periods: 0,
            lineless_periods: 0,
            recent: Recent::default(),
            tree: Tree::default(),
            fault_paths: FaultPaths::default(),
            warnings: BTreeSet::new(),
        }
    }

    pub fn take(&mut self, sample: &Taken<'_>) {
        self.periods += sample.periods;
        let header = self.record.header();
        let or_never = |moment: u64| if moment == 0 { u64::MAX } else { moment };
        if !(or_never(header.wall_start.get())..or_never(header.wall_end.get())).contains(&sample.ticks) {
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
        let Self { code, calls, live, python, .. } = self;
        live.forget();
        let age_ns = self.time.ns(self.record.header().clock().now().saturating_sub(sample.ticks));
        let is_fresh = age_ns < FRESH_NS;
        let native = Unwinder { code, calls, live, sample, is_fresh }.unwind();
        let is_python = python.runs_in(&native, code, live);
        let mut stack = Stack::of(sample, &native);
        let is_readable = is_python && self.is_still_telling(sample, &native, stack.activity, age_ns);
        let script_frames =
            is_readable.then(|| self.python.frames(sample.thread, &native, &mut self.live)).flatten();
        stack.finish(script_frames.as_deref().unwrap_or_default());
        self.followed.note(sample, (is_python || native.needs_rank) && self.live.is_readable());
        if sample.faults > 0 {
            if stack.activity != Activity::Mpi {
                self.fault_paths.add(&stack, sample.faults);
            }
            return;
        }
        if is_python && stack.activity == Activity::Work {
            self.python_periods += sample.periods;
            self.lineless_periods += if script_frames.is_none() { sample.periods } else { 0 };
        }
        tracing::trace!(age_ns, frames = native.frames.len(), native.is_whole, native.needs_rank, "a sample");
        self.tree.add(sample.thread, &stack, sample.periods);
        self.recent.add(sample.thread, &stack, sample.periods, &mut self.code);
    }

    /// Whether the thread's present line of Python may stand for that of the sample. If it has run on a little, that
    /// only shifts the moment of the sample. But a keeper often gets the CPU just when the thread sleeps or waits in
    /// MPI, and those lines must not be charged with the work before them.
    fn is_still_telling(
        &mut self,
        sample: &Taken<'_>,
        native: &Unwound,
        activity: Activity,
        age_ns: u64,
    ) -> bool {
        let is_in_mpi =
            |thread: &Thread| thread.thread_id.get() == sample.thread && thread.call_start.get() != 0;
        self.live.holds(sample.registers.stack, sample.stack)
            || (age_ns < SHIFT_NS || native.is_unchanged(&mut self.live))
                && self.record.rows::<Thread>().any(|(_, thread)| is_in_mpi(thread))
                    == (activity == Activity::Mpi)
                && self.proc.thread(sample.thread).is_running()
    }

    /// For a mutex of the C library: the thread that holds it.
    pub fn holder_of(&self, mutex: u64) -> Option<u32> {
        const OWNER_OFFSET: u64 = 8;
        self.live
            .array_now(mutex.checked_add(OWNER_OFFSET)?)
            .map(u32::from_ne_bytes)
            .filter(|&thread| thread != 0)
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
        const CHANCE_PERIODS: u64 = 20;
        self.tree.fill(&self.code, self.python.lines(), file);
        self.fault_paths.fill(&self.code, self.python.lines(), file);
        self.warnings.iter().for_each(|warning| warn(file, warning));
        if let Some(version) = self.python.unreadable_version() {
            let text =
                format!("samples of {version} show the interpreter's own functions, not lines of Python");
            warn(file, format!("{text}: mprof reads those of CPython 3.9 to 3.15 with the global lock"));
        }
        if self.lineless_periods > CHANCE_PERIODS.max(self.python_periods / 10) {
            warn(
                file,
                "over a tenth of the samples in Python were read too late to tell their lines, which are too low",
            );
        }
        if self.python.is_full() {
            warn(file, "samples met too many lines of Python: later ones count as [other]");
        }
    }
}
