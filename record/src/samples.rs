//! What sampling needs from the rank: when it paused, and the stacks that `--sample timer` takes.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::{Block, Counter, Record};

/// CPU time between two samples of a thread. It is not round, so that it keeps step with no program.
pub const PERIOD_NS: u64 = 9_973_000;
/// How much of a stack a sample holds, from its innermost end.
pub const STACK_BYTES: usize = 8192;
/// The keeper sends it once to each busy thread, which then starts a timer that sends it again and again.
/// It is ignored by default, so it harms no program that resets its handlers or calls `exec`.
pub const TIMER_SIGNAL: i32 = libc::SIGURG;

const PAUSE_EDGES: usize = 256;
const TIMER_SLOTS: usize = 256;

/// The latest moments at which the rank paused and resumed, in turn.
#[derive(Debug)]
#[repr(C)]
pub struct PauseLog {
    count: Counter,
    edges: [Counter; PAUSE_EDGES],
}

impl PauseLog {
    /// One thread at a time calls this, at each pause and each resumption.
    pub fn toggle(&self, now: u64) {
        let count = self.count.get();
        self.edges[count as usize % PAUSE_EDGES].set(now);
        self.count.publish(count + 1);
    }

    /// `None` if the log no longer reaches back to that moment.
    pub fn was_paused(&self, moment: u64) -> Option<bool> {
        let count = self.count.acquire();
        let mut kept = (count.saturating_sub(PAUSE_EDGES as u64)..count).rev();
        match kept.find(|&edge| self.edges[edge as usize % PAUSE_EDGES].get() <= moment) {
            Some(edge) => Some(edge.is_multiple_of(2)),
            None => (count <= PAUSE_EDGES as u64).then_some(false),
        }
    }
}

/// The registers that unwinding starts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Registers {
    pub instruction: u64,
    pub stack: u64,
    pub frame: u64,
    /// Only ARM has one.
    pub link: u64,
    /// RBX on x86-64, in which assembly routines often keep their stack pointer.
    pub spare: u64,
}

#[repr(C)]
pub struct TimerSample {
    pub ticks: u64,
    pub registers: Registers,
    pub thread_id: u32,
    /// More than 1 where the timer expired again before its signal arrived.
    pub periods: u32,
    pub cpu: u32,
    pub stack_bytes: u32,
    pub stack: [u8; STACK_BYTES],
}

const FREE: u32 = 0;
const WRITING: u32 = 1;
const FULL: u32 = 2;

/// Signal handlers on any thread put samples here, and the keeper takes them. Each uses the first free
/// slot, so that the others never take up memory.
#[repr(C)]
pub struct TimerSamples {
    lost: AtomicU64,
    /// The thread whose next sample is to wake the keeper, or 0.
    awaited: AtomicU32,
    /// The `ticks` of the sample whose handler is waking the keeper, or 0.
    announced: AtomicU64,
    states: [AtomicU32; TIMER_SLOTS],
    slots: [UnsafeCell<TimerSample>; TIMER_SLOTS],
}

// SAFETY: a slot's state gives it to one side at a time.
unsafe impl Sync for TimerSamples {}

impl TimerSamples {
    /// `None` unless the header names a block of the right size.
    pub fn of(record: Record) -> Option<&'static Self> {
        let memory = record.block(Block(record.header().timer_samples.acquire()))?;
        // SAFETY: the block is aligned, large enough and never unmapped, and any bytes are a valid value.
        (memory.len() >= size_of::<Self>()).then(|| unsafe { memory.cast().as_ref() })
    }

    /// Safe in a signal handler. Counts the sample as lost if no slot is free.
    pub fn put(&self, fill: impl FnOnce(&mut TimerSample)) {
        let claim = |state: &AtomicU32| {
            state.compare_exchange(FREE, WRITING, Ordering::Acquire, Ordering::Relaxed).is_ok()
        };
        let Some((state, slot)) = self.states.iter().zip(&self.slots).find(|(state, _)| claim(state)) else {
            self.lost.fetch_add(1, Ordering::Relaxed);
            return;
        };
        // SAFETY: this thread has claimed the slot.
        fill(unsafe { &mut *slot.get() });
        state.store(FULL, Ordering::Release);
    }

    /// Only the keeper calls this. The samples come in no particular order.
    pub fn drain(&self, mut take: impl FnMut(&TimerSample)) {
        for (state, slot) in self.states.iter().zip(&self.slots) {
            if state.load(Ordering::Acquire) == FULL {
                // SAFETY: no writer touches a full slot.
                take(unsafe { &*slot.get() });
                state.store(FREE, Ordering::Release);
            }
        }
    }

    /// The keeper asks anew for each sample, so one that is stuck never has its socket filled.
    pub fn await_sample_of(&self, thread: Option<u32>) {
        self.awaited.store(thread.unwrap_or(0), Ordering::Relaxed);
    }

    /// Calls `wake` if the keeper awaits this sample. The handler waits for nothing.
    pub fn announce(&self, thread: u32, ticks: u64, wake: impl FnOnce()) {
        if self.awaited.compare_exchange(thread, 0, Ordering::Relaxed, Ordering::Relaxed).is_ok() {
            self.announced.store(ticks, Ordering::SeqCst);
            wake();
            self.announced.store(0, Ordering::SeqCst);
        }
    }

    /// The thread has not yet left the handler that took this sample, so its stack is as it was.
    pub fn is_in_handler(&self, sample: &TimerSample) -> bool {
        self.announced.load(Ordering::SeqCst) == sample.ticks
    }

    pub fn lost(&self) -> u64 {
        self.lost.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::Clock;

    #[test]
    fn the_log_knows_recent_pauses_and_admits_to_forgetting_old_ones() {
        let (record, _descriptor) = Record::create(1 << 20, Clock::Monotonic).unwrap();
        let log = &record.header().pauses;
        [10, 20, 30].into_iter().for_each(|edge| log.toggle(edge));
        assert_eq!([5, 15, 25, 35].map(|moment| log.was_paused(moment).unwrap()), [false, true, false, true]);
        (4..=1000).for_each(|edge| log.toggle(10 * edge));
        assert_eq!([15, 9995, 10_005].map(|moment| log.was_paused(moment)), [None, Some(true), Some(false)]);
    }

    #[test]
    fn samples_beyond_the_slots_are_counted_as_lost() {
        let (record, _descriptor) = Record::create(8 << 20, Clock::Monotonic).unwrap();
        record.header().timer_samples.publish(record.allocate(size_of::<TimerSamples>()).unwrap().0);
        let samples = TimerSamples::of(record).unwrap();
        let mut taken = Vec::new();
        for batch in [0..TIMER_SLOTS as u64 + 3, 900..902] {
            batch.for_each(|ticks| samples.put(|sample| sample.ticks = ticks));
            samples.drain(|sample| taken.push(sample.ticks));
        }
        assert_eq!(taken, (0..TIMER_SLOTS as u64).chain(900..902).collect::<Vec<_>>());
        assert_eq!(samples.lost(), 3);
    }
}
