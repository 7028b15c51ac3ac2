//! What a sample holds, and where the rank leaves those of `--sample timer`.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::{Block, Record};

/// CPU time between two samples of a thread. It is not round, so that it keeps step with no program.
pub const PERIOD_NS: u64 = 9_973_000;
/// How much of a stack a sample holds, from its innermost end.
pub const STACK_BYTES: usize = 8192;
/// The keeper sends it once to each busy thread, which then starts a timer that sends it again and again.
/// It is ignored by default, so it harms no program that resets its handlers or calls `exec`.
pub const TIMER_SIGNAL: i32 = libc::SIGURG;

const TIMER_SLOTS: usize = 256;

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
    /// Not 0 if the next sample is to wake the keeper.
    is_awaited: AtomicU32,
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
    pub fn await_next(&self, is_awaited: bool) {
        self.is_awaited.store(is_awaited.into(), Ordering::Relaxed);
    }

    /// Whether the keeper wants to be woken for the sample that has just been put.
    pub fn take_awaited(&self) -> bool {
        self.is_awaited.swap(0, Ordering::Relaxed) != 0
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
