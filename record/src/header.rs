//! The first page of the record: facts about the whole rank.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::clock::{Clock, Reading};
use crate::{Counter, Text, Word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// MPI has not yet started, so `rank` and `world_size` are unknown.
    Starting,
    Running,
    /// A program that uses sessions may go from here back to `Running`.
    Finalized,
    Aborted,
}

/// Something that the shim could not record in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Sites,
    Slots,
    Stretches,
    Peers,
    Channels,
    Regions,
    Threads,
    TracedThreads,
    UnbalancedRegions,
    ExchangeSizes,
    HiddenByTool,
    InternalError,
    Memory,
    SecondLibrary,
}

impl Loss {
    const ALL: [Self; 14] = [
        Self::Sites,
        Self::Slots,
        Self::Stretches,
        Self::Peers,
        Self::Channels,
        Self::Regions,
        Self::Threads,
        Self::TracedThreads,
        Self::UnbalancedRegions,
        Self::ExchangeSizes,
        Self::HiddenByTool,
        Self::InternalError,
        Self::Memory,
        Self::SecondLibrary,
    ];

    pub fn warning(self) -> &'static str {
        match self {
            Self::Sites | Self::Slots => {
                "the table of call sites was full: later ones are folded into \"other\"; totals stay exact"
            }
            Self::Stretches => "the table of code stretches was full: later ones are folded into \"other\"",
            Self::Peers => "the table of peers was full: the traffic matrix lacks some pairs",
            Self::Channels => {
                "the table of communicators, windows and files was full: later ones are folded into \"other\""
            }
            Self::Regions => "the table of regions was full: later ones count as their enclosing region",
            Self::Threads => "there was no room to record every thread: some MPI calls are not counted",
            Self::TracedThreads => "there was no room to trace every thread: the timeline lacks some",
            Self::UnbalancedRegions => {
                "regions were unbalanced: one was never ended, or an end matched no begin"
            }
            Self::ExchangeSizes => {
                "this MPI library does not say what MPI_Isendrecv received, so its whole buffer counts"
            }
            Self::HiddenByTool => {
                "another PMPI tool stands before mprof and hides the calls that it wraps: \
                 link the program without it, or preload it instead"
            }
            Self::Memory => "recording stopped early, since the rank had no memory left: counts are too low",
            Self::SecondLibrary => {
                "the program started two MPI libraries, and only the calls of the first are counted"
            }
            Self::InternalError => "recording stopped early after an error in mprof: counts are too low",
        }
    }
}

/// The rank's own `getrusage` figures, stored as it finalizes or aborts.
#[derive(Debug)]
#[repr(C)]
pub struct Usage {
    /// Published last; 0 until the figures are there.
    pub stored: Counter,
    pub user_ns: Counter,
    pub system_ns: Counter,
    pub max_rss_bytes: Counter,
    pub minor_faults: Counter,
    pub major_faults: Counter,
    pub voluntary_switches: Counter,
    pub involuntary_switches: Counter,
}

/// All times are ticks of [`Header::clock`].
#[derive(Debug)]
#[repr(C)]
pub struct Header {
    pub(crate) magic: Counter,
    pub(crate) next_page: AtomicU32,
    pub(crate) clock: Word,
    pub(crate) origin_ticks: Counter,
    pub(crate) origin_monotonic_ns: Counter,
    phase: Counter,
    losses: AtomicU32,
    pub pid: Word,
    pub rank: Word,
    pub world_size: Word,
    /// 1 if `MPI_Comm_spawn` made this rank's world.
    pub spawned: Word,
    pub abort_code: Word,
    /// 1 once the process has begun to exit with MPI still running.
    pub is_exiting: Word,
    /// What `MPI_Get_library_version` says.
    pub library: Text,
    /// The end of the call that started MPI; 0 before.
    pub wall_start: Counter,
    /// The start of the call that ends MPI; 0 before.
    pub wall_end: Counter,
    /// Finished pauses between `wall_start` and `wall_end`.
    pub paused_ticks: Counter,
    /// The start of the present pause; 0 while recording.
    pub paused_since: Counter,
    pub pauses: crate::samples::PauseLog,
    /// When a library was last closed. The maps of the process may be wrong for anything earlier.
    pub last_unload: Counter,
    pub usage: Usage,
    /// The [`crate::Block`] that holds the samples of `--sample timer`; 0 without them.
    pub timer_samples: Counter,
}

impl Header {
    pub fn clock(&self) -> Clock {
        if self.clock.get() == Clock::Cycles as u32 { Clock::Cycles } else { Clock::Monotonic }
    }

    /// When the record was made.
    pub fn origin(&self) -> Reading {
        Reading { ticks: self.origin_ticks.get(), monotonic_ns: self.origin_monotonic_ns.get() }
    }

    pub fn phase(&self) -> Phase {
        let phases = [Phase::Running, Phase::Finalized, Phase::Aborted];
        let stored = self.phase.acquire();
        phases.into_iter().find(|&phase| phase as u64 == stored).unwrap_or(Phase::Starting)
    }

    pub fn enter(&self, phase: Phase) {
        self.phase.publish(phase as u64);
    }

    pub fn note(&self, loss: Loss) {
        self.losses.fetch_or(1 << loss as u32, Ordering::Relaxed);
    }

    pub fn losses(&self) -> impl Iterator<Item = Loss> {
        let bits = self.losses.load(Ordering::Relaxed);
        Loss::ALL.into_iter().filter(move |&loss| bits & 1 << loss as u32 != 0)
    }
}
