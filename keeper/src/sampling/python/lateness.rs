//! Decides which Python frames a sample gets, since they can be read only after it.
//!
//! If the thread has run on a little, that only shifts the moment of the sample, as long as chance picks the new
//! moment. But a keeper that has waited for the thread's own CPU often gets it just when the thread sleeps, waits in
//! MPI or makes another system call. Those lines must not be charged with the work before them.

use std::hash::{Hash, Hasher};
use std::time::{Duration, Instant};

use mprof_record::{Record, Thread};
use mprof_store::rank::{Activity, RankFile};
use rustc_hash::FxHasher;

use super::frames::{Python, ScriptFrames};
use super::stand_ins::{Setting, StandIns};
use crate::convert::warn;
use crate::procfs::Proc;
use crate::sampling::live::Live;
use crate::sampling::owner::Owner;
use crate::sampling::taken::Taken;
use crate::sampling::unwinder::Unwound;

/// A scheduler may let the thread finish its turn first.
const SHIFT: Duration = Duration::from_millis(5);
/// So many may go wrong in any run.
const CHANCE_PERIODS: u64 = 20;

/// A sample within Python code.
pub struct Reading<'a> {
    pub sample: &'a Taken<'a>,
    pub native: &'a Unwound,
    /// The number of the native frame that is the innermost call of the interpreter's loop.
    pub innermost: usize,
    pub activity: Activity,
    pub taken_at: Instant,
    /// As it was before anything was read.
    pub is_fresh: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Trust {
    /// The thread is where it was, or where chance has taken it.
    Sound,
    /// It has run on, perhaps until a system call.
    Doubtful,
    Useless,
}

pub struct Lateness {
    record: Record,
    stand_ins: StandIns,
    /// The periods of work within Python code, those of them without lines, and those whose lines are in doubt.
    periods: u64,
    lineless_periods: u64,
    doubtful_periods: u64,
}

impl Lateness {
    pub fn new(record: Record) -> Self {
        Self { record, stand_ins: StandIns::default(), periods: 0, lineless_periods: 0, doubtful_periods: 0 }
    }

    pub fn frames(&mut self, reading: &Reading<'_>, python: &mut Python, live: &mut Live) -> ScriptFrames {
        let Reading { sample, native, innermost, .. } = *reading;
        // The stack is compared afterwards, since the keeper may lose the CPU while it reads.
        let read = python.frames(sample.thread, native, live);
        live.forget();
        let trust = self.trust(reading, live);
        tracing::trace!(?trust, is_read = read.is_some(), "its lines of Python");
        let read = read.filter(|_| trust != Trust::Useless);
        if reading.activity != Activity::Work || sample.faults > 0 {
            return read.unwrap_or_default();
        }

        let setting = reading.setting();
        let stand_in =
            (trust == Trust::Doubtful).then(|| self.stand_ins.find(sample.thread, &setting)).flatten();
        let stand_in =
            stand_in.map(|frames| frames.iter().map(|&(holder, line)| (holder + innermost, line)).collect());
        let renumbered = |frames: &ScriptFrames| -> ScriptFrames {
            frames.iter().map(|&(holder, line)| (holder.saturating_sub(innermost), line)).collect()
        };
        let known = read.as_ref().filter(|_| trust == Trust::Sound && reading.is_fresh).map(renumbered);
        self.stand_ins.note(sample.thread, known.map(|frames| (setting, frames)));

        self.periods += sample.periods;
        match (&stand_in, &read) {
            (None, None) => self.lineless_periods += sample.periods,
            (None, Some(_)) if trust == Trust::Doubtful => self.doubtful_periods += sample.periods,
            _ => {}
        }
        stand_in.or(read).unwrap_or_default()
    }

    fn trust(&self, reading: &Reading<'_>, live: &mut Live) -> Trust {
        let Reading { sample, native, innermost, activity, taken_at, .. } = *reading;
        if live.holds(sample.registers.stack, sample.stack) {
            return Trust::Sound;
        }
        let is_in_same_calls = native.is_unchanged(live);
        let is_in_mpi =
            |thread: &Thread| thread.thread_id.get() == sample.thread && thread.call_start.get() != 0;
        let is_telling = (taken_at.elapsed() < SHIFT || is_in_same_calls)
            && self.record.rows::<Thread>().any(|(_, thread)| is_in_mpi(thread))
                == (activity == Activity::Mpi)
            && Proc::of(self.record.header().pid.get()).thread(sample.thread).is_running();
        if !is_telling {
            Trust::Useless
        } else if innermost > 0 && is_in_same_calls || rustix::thread::sched_getcpu() != sample.cpu as usize {
            Trust::Sound
        } else {
            Trust::Doubtful
        }
    }

    pub fn fill(&self, file: &mut RankFile) {
        let allowed = CHANCE_PERIODS.max(self.periods / 10);
        if self.lineless_periods > allowed {
            warn(
                file,
                "over a tenth of the samples in Python were read too late to tell their lines, which are too low",
            );
        }
        if self.doubtful_periods > allowed {
            warn(
                file,
                "over a tenth of the samples in Python were read late: lines that make system calls may have \
                 time that belongs to the lines before them",
            );
        }
    }
}

impl Reading<'_> {
    fn setting(&self) -> Setting {
        let places = || self.native.frames.iter().map(|frame| frame.place);
        let is_foreign = |owner| !matches!(owner, Owner::Python | Owner::System | Owner::SystemWait);
        let callee = places().take(self.innermost).rfind(|place| is_foreign(place.owner));
        let mut hasher = FxHasher::default();
        places().skip(self.innermost + 1).for_each(|place| (place.object, place.offset).hash(&mut hasher));
        Setting { callers: hasher.finish(), callee: callee.map(|place| place.object) }
    }
}
