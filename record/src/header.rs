//! The first page of the record: facts about the whole rank.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::clock::{Clock, Reading};
use crate::layers::{LAYER_COUNT, Layer};
use crate::loss::{Loss, Noted};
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

/// What the kernel had counted for a thread at some moment. The keeper would come too late to read it.
#[derive(Debug)]
#[repr(C)]
pub struct ThreadTimes {
    /// Published last; 0 until the figures are there.
    pub thread_id: Counter,
    pub cpu_ns: Counter,
    pub system_ns: Counter,
    pub runnable_ns: Counter,
    pub voluntary_switches: Counter,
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
    /// A bit for each [`Loss`] of the whole rank, and of each layer.
    losses: AtomicU32,
    layer_losses: [AtomicU32; LAYER_COUNT],
    /// The detail that each layer has stored.
    pub(crate) layer_bytes: [AtomicU32; LAYER_COUNT],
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
    /// The start of the call that started MPI, and the end of the one that ended it.
    pub init_start: Counter,
    pub finalize_end: Counter,
    /// Of the threads that made those calls.
    pub times_before_init: ThreadTimes,
    pub times_at_start: ThreadTimes,
    pub times_at_end: ThreadTimes,
    /// 1 + the bytes that the process had read before MPI started; 0 if that is unknown.
    pub read_before_init: Counter,
    /// Finished pauses between `wall_start` and `wall_end`.
    pub paused_ticks: Counter,
    /// The start of the present pause; 0 while recording.
    pub paused_since: Counter,
    pub pauses: crate::pause_log::PauseLog,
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

    /// In ticks. A limit that has not come yet is `u64::MAX`.
    pub fn wall_time(&self) -> Range<u64> {
        let or_never = |moment: u64| if moment == 0 { u64::MAX } else { moment };
        or_never(self.wall_start.get())..or_never(self.wall_end.get())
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

    pub fn note_in(&self, layer: Layer, loss: Loss) {
        self.layer_losses[layer as usize].fetch_or(1 << loss as u32, Ordering::Relaxed);
    }

    pub fn losses(&self) -> impl Iterator<Item = Noted> {
        let of_layers = Layer::ALL.iter().map(|&layer| (Some(layer), &self.layer_losses[layer as usize]));
        of_layers.chain([(None, &self.losses)]).flat_map(|(layer, bits)| {
            let bits = bits.load(Ordering::Relaxed);
            Loss::ALL
                .into_iter()
                .filter(move |&loss| bits & 1 << loss as u32 != 0)
                .map(move |loss| Noted { layer, loss })
        })
    }
}
