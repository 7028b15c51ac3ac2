//! Samples the rank's threads by CPU time, and gathers their stacks into a tree.

mod burst;
mod calls;
mod code;
mod cpu_time;
mod entries;
mod events;
mod fault_paths;
mod faults;
mod followed;
mod frame_rules;
mod glimpses;
mod image;
mod ledger;
mod live;
mod machine;
mod maps;
mod missed;
mod owner;
mod perf;
mod place;
mod python;
mod rationing;
mod recent;
mod sink;
mod stack;
mod switches;
mod taken;
mod thinning;
mod timer;
mod tree;
mod unwinder;

use std::fs::File;
use std::os::fd::BorrowedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use mprof_record::Record;
use mprof_record::samples::PERIOD_NS;
use mprof_store::rank::{Frame, RankFile};
use mprof_store::terms::NONE;

use crate::convert::{Time, warn};
use crate::counters::Threads;
use crate::procfs::Proc;
use crate::settings::Sample;
use perf::Perf;
pub use recent::{HotFunction, Periods, Recent};
use sink::Sink;
use timer::Timer;

enum Source {
    None,
    Perf(Perf),
    Timer(Timer),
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
    /// `memory` is the rank's.
    pub fn start(record: Record, memory: Option<File>, choice: Sample) -> Self {
        let pid = record.header().pid.get();
        let mut sink = Sink::new(record, memory);
        let source = match choice {
            Sample::Off => Source::None,
            Sample::Timer => Source::Timer(Timer::new(pid)),
            Sample::Perf => Perf::start(pid).map(Source::Perf).unwrap_or_else(|refusal| {
                let offer = |reason| format!("no hot functions ({reason}); --sample timer needs no rights");
                refusal.map(offer).into_iter().for_each(|warning| sink.warn(warning));
                Source::None
            }),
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
        self.sink.code.allow_reading_maps();
        self.sink.followed.retain(|thread| threads.is_live(thread));
        self.with_source(|source, sink| match source {
            Source::None => {}
            Source::Perf(perf) => perf.look(threads, sink),
            Source::Timer(timer) => timer.look(threads, sink),
        });
    }

    /// These become readable at a sample that must be read at once. A timer's sample comes with a message.
    pub fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        let Source::Perf(perf) = &self.source else { return Vec::new() };
        perf.urgent(self.sink.followed.threads())
    }

    /// Reads such samples, and does nothing else.
    pub fn catch_up(&mut self) {
        self.with_source(|source, sink| match source {
            Source::None => {}
            Source::Perf(perf) => perf.catch_up(sink),
            Source::Timer(timer) => timer.drain(sink),
        });
    }

    /// Call it just before sleeping. Returns how long the sleep may be.
    pub fn before_sleep(&mut self) -> Duration {
        let mut longest = Duration::MAX;
        if matches!(&self.source, Source::Perf(perf) if !perf.rationing.glimpses.is_idle()) {
            self.with_source(|source, sink| {
                if let Source::Perf(perf) = source {
                    longest = Duration::from_nanos(perf.rationing.glimpses.tend(sink));
                }
            });
        }
        longest
    }

    /// What sampling has cost the rank within the kernel.
    pub fn cost_ns(&self) -> u64 {
        if let Source::Perf(perf) = &self.source { perf.rationing.cost_ns } else { 0 }
    }

    fn with_source(&mut self, read: impl FnOnce(&mut Source, &mut Sink)) {
        let Self { source, sink, .. } = self;
        sink.time = Time::of(sink.record.header());
        // Unwinding follows tables from any file that the rank maps. The counts must outlive a bad one.
        let looked = catch_unwind(AssertUnwindSafe(|| read(source, sink)));
        if looked.is_err() {
            self.source = Source::None;
            self.sink.warn("sampling stopped early after an error in mprof: hot functions are too low");
        }
        if self.sink.code.has_truncated_file() {
            self.sink
                .warn("a program or library was truncated during the run: stacks in it lack their callers");
        }
    }

    pub fn take_recent(&mut self) -> Recent {
        std::mem::take(&mut self.sink.recent)
    }

    /// The row of a frame in the function, from `first` on. It has no caller and no samples.
    pub fn frame_of(&self, function: HotFunction, first: usize, file: &mut RankFile) -> u32 {
        let HotFunction { object, offset, script_line } = function;
        let frame = Frame {
            parent: NONE,
            object: self.sink.code.row_in(object, &mut file.objects),
            offset,
            script_line,
        };
        let known =
            file.frames[first..].iter().position(|known| *known == frame).map(|position| first + position);
        known.unwrap_or_else(|| {
            file.frames.push(frame);
            file.frames.len() - 1
        }) as u32
    }

    /// Such as "the lock `table`, held by thread 4711". `function` waits for it. Only `is_thorough` reads files.
    pub fn name_lock(&mut self, address: u64, function: &str, is_thorough: bool) -> String {
        let variable = is_thorough.then(|| self.sink.code.variable_at(address)).flatten();
        let name = variable.map_or_else(
            || format!("the lock at {address:#x}"),
            |name| {
                format!(
                    "the lock `{}`",
                    name.trim_start_matches(".gomp_critical_user_").trim_end_matches(".var")
                )
            },
        );
        let holder = matches!(function, "pthread_mutex_lock" | "mtx_lock")
            .then(|| self.sink.holder_of(address))
            .flatten();
        name + &holder.map(|thread| format!(", held by thread {thread}")).unwrap_or_default()
    }

    /// What the looks so far have found. Call it after all else has been filled in.
    pub fn fill(&self, file: &mut RankFile) {
        self.sink.fill(file);
        file.process.is_unsampled = matches!(self.source, Source::None) && file.samples.is_empty();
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
