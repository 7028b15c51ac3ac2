//! Samples the rank's threads by CPU time, and gathers their stacks into a tree.

mod code;
mod entries;
mod image;
mod maps;
mod missed;
mod owner;
mod perf;
mod stack;
mod timer;
mod tree;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use mprof_record::Record;
use mprof_record::samples::{PERIOD_NS, Registers};
use mprof_store::rank::RankFile;

use crate::convert::{Time, warn};
use crate::counters::Threads;
use crate::procfs::Proc;
use crate::settings::Sample;
use code::Code;
use perf::Perf;
use timer::Timer;
use tree::Tree;

const LOST_SAMPLES: &str = "some samples were lost because the keeper fell behind: hot functions are too low";

/// One look at one thread.
struct Taken<'a> {
    thread: u32,
    ticks: u64,
    periods: u64,
    registers: Registers,
    /// From the stack pointer on.
    stack: &'a [u8],
}

enum Source {
    None,
    Perf(Perf),
    Timer(Timer),
}

/// Where a source puts what it finds.
struct Sink {
    record: Record,
    time: Time,
    code: Code,
    tree: Tree,
    warnings: BTreeSet<String>,
    /// With those outside the wall time.
    periods: u64,
}

pub struct Sampling {
    source: Source,
    sink: Sink,
    /// The rank's user time when sampling began, once it has.
    earlier_user_ns: Option<u64>,
    /// The same when it ended.
    final_user_ns: Option<u64>,
}

impl Sampling {
    pub fn start(record: Record, choice: Sample) -> Self {
        let pid = record.header().pid.get();
        let mut warnings = BTreeSet::new();
        let source = match choice {
            Sample::Off => Source::None,
            Sample::Timer => Source::Timer(Timer::new(pid)),
            Sample::Perf => Perf::start(pid).map(Source::Perf).unwrap_or_else(|refusal| {
                let offer = |reason| format!("no hot functions ({reason}); --sample timer needs no rights");
                warnings.extend(refusal.map(offer));
                Source::None
            }),
        };
        let sink = Sink {
            record,
            time: Time::of(record.header()),
            code: Code::new(pid),
            tree: Tree::default(),
            warnings,
            periods: 0,
        };
        Self { source, sink, earlier_user_ns: None, final_user_ns: None }
    }

    /// Samples are taken only within the wall time.
    pub fn follow_wall_time(&mut self) {
        let header = self.sink.record.header();
        if matches!(self.source, Source::None) || header.wall_start.get() == 0 {
            return;
        }
        let has_ended = header.wall_end.get() != 0;
        if let Source::Perf(perf) = &mut self.source {
            perf.switch(!has_ended);
        }
        let user_ns = || Proc::of(header.pid.get()).stat().map(|stat| stat.user_ns);
        if self.earlier_user_ns.is_none() {
            self.earlier_user_ns = user_ns().or(Some(0));
            self.sink.code.read_maps();
        }
        self.final_user_ns = has_ended.then(|| self.final_user_ns.or_else(user_ns)).flatten();
    }

    pub fn look(&mut self, threads: &Threads) {
        self.follow_wall_time();
        let Self { source, sink, .. } = self;
        sink.time = Time::of(sink.record.header());
        sink.code.allow_reading_maps();
        // Unwinding follows tables from any file that the rank maps. The counts must outlive a bad one.
        let looked = catch_unwind(AssertUnwindSafe(|| match source {
            Source::None => {}
            Source::Perf(perf) => perf.look(threads, sink),
            Source::Timer(timer) => timer.look(threads, sink),
        }));
        if looked.is_err() {
            self.source = Source::None;
            self.sink.warn("sampling stopped early after an error in mprof: hot functions are too low");
        }
        if self.sink.code.has_truncated_file() {
            self.sink
                .warn("a program or library was truncated during the run: stacks in it lack their callers");
        }
    }

    /// What the looks so far have found. Call it after all else has been filled in.
    pub fn fill(&self, file: &mut RankFile) {
        self.sink.tree.fill(&self.sink.code, file);
        file.process.is_unsampled = matches!(self.source, Source::None) && file.samples.is_empty();
        self.sink.warnings.iter().for_each(|warning| warn(file, warning));
        let user_ns =
            file.counters.iter().find(|counter| counter.name == "user_s").and_then(|user| user.value);
        let user_ns =
            self.final_user_ns.or(user_ns).unwrap_or(0).saturating_sub(self.earlier_user_ns.unwrap_or(0));
        let unsampled_ns = user_ns.saturating_sub(self.sink.periods * PERIOD_NS);
        match &self.source {
            Source::None => {}
            _ if file.process.wall_ns == 0 => {}
            Source::Timer(_) if !Timer::is_ready(self.sink.record) => warn(file, timer::UNAVAILABLE),
            _ if unsampled_ns > (user_ns / 4).max(500_000_000) => warn(
                file,
                "over a quarter of the user time has no samples, as with threads that live under 0.1 s: \
                 hot functions are too low",
            ),
            _ => {}
        }
    }
}

impl Sink {
    fn take(&mut self, sample: &Taken<'_>) {
        self.periods += sample.periods;
        let header = self.record.header();
        let or_never = |moment: u64| if moment == 0 { u64::MAX } else { moment };
        if !(or_never(header.wall_start.get())..or_never(header.wall_end.get())).contains(&sample.ticks) {
            return;
        }
        self.code.is_past = sample.ticks < header.last_unload.acquire();
        match header.pauses.was_paused(sample.ticks) {
            Some(false) => self.tree.add(sample.thread, &stack::read(&mut self.code, sample), sample.periods),
            Some(true) => {}
            None => {
                self.warn("MPI_Pcontrol paused too often to place every sample: hot functions are too low")
            }
        }
    }

    fn warn(&mut self, text: impl Into<String>) {
        let text = text.into();
        if !self.warnings.contains(&text) {
            // The profile shows it, so it is no reason for each rank to make a log.
            tracing::info!("{text}");
            self.warnings.insert(text);
        }
    }
}
