//! Tells spinning from work between failed polls, so that a polling loop counts as time in MPI.

use std::sync::atomic::{AtomicU64, Ordering};

use mprof_probe::hint::unlikely;
use mprof_record::Thread;
use mprof_record::clock::Clock;

/// A gap shorter than this between two polls is the loop itself. An interpreter's loop is slower.
const NATIVE_GAP_NS: u64 = 200;
const SCRIPT_GAP_NS: u64 = 4_000;
/// A loop that has spun this often may have lost the CPU, if a gap or a call is this long.
const SPINS_BEFORE_WATCHING: u64 = 64;
const INTERRUPTION_NS: u64 = 20_000;

static TICKS_PER_MILLISECOND: AtomicU64 = AtomicU64::new(1_000_000);

pub fn set_tick_length(nanoseconds: f64) {
    TICKS_PER_MILLISECOND.store((1e6 / nanoseconds) as u64, Ordering::Relaxed);
}

fn ticks(nanoseconds: u64) -> u64 {
    (u128::from(nanoseconds) * u128::from(TICKS_PER_MILLISECOND.load(Ordering::Relaxed)) / 1_000_000) as u64
}

fn thread_cpu_ticks() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    ticks(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// A run of failed polls.
pub struct Polling {
    row: &'static Thread,
    clock: Clock,
    pub is_running: bool,
    /// The MPI time of the run so far.
    pub ticks: u64,
    /// How many polls in a row came with no work between them.
    spins: u64,
    short_gap: u64,
    interruption: u64,
    /// Wall time less the thread's CPU time, when last looked at.
    off_cpu: u64,
}

impl Polling {
    pub fn new(row: &'static Thread, clock: Clock) -> Self {
        Self { row, clock, is_running: false, ticks: 0, spins: 0, short_gap: 0, interruption: 0, off_cpu: 0 }
    }

    /// How much of the gap before a poll belongs to the polling. Only within a run.
    #[inline(always)]
    pub fn spun(&mut self, gap: u64) -> u64 {
        if gap < self.short_gap {
            self.spins += 1;
            gap
        } else {
            self.spun_in_long_gap(gap)
        }
    }

    #[cold]
    fn spun_in_long_gap(&mut self, gap: u64) -> u64 {
        if self.spins >= SPINS_BEFORE_WATCHING {
            // An interrupt, or our own look at the CPU time, does not end the spinning.
            if gap < self.interruption {
                self.spins += 1;
                return 0;
            }
            if self.newly_off_cpu() > gap / 10 * 9 {
                return gap;
            }
        }
        self.spins = 0;
        0
    }

    #[cold]
    fn newly_off_cpu(&mut self) -> u64 {
        let off_cpu = self.clock.now().wrapping_sub(thread_cpu_ticks());
        (off_cpu.wrapping_sub(std::mem::replace(&mut self.off_cpu, off_cpu)) as i64).max(0) as u64
    }

    #[inline(always)]
    pub fn note_failed_poll(&mut self, start: u64, duration: u64, is_script: impl FnOnce() -> bool) {
        if unlikely(!self.is_running) {
            self.begin(start, is_script());
        }
        self.ticks += duration;
        let spins = self.spins;
        if unlikely(spins == SPINS_BEFORE_WATCHING)
            || unlikely(duration > self.interruption) && spins > SPINS_BEFORE_WATCHING
        {
            self.newly_off_cpu();
        }
    }

    #[inline(never)]
    fn begin(&mut self, start: u64, is_script: bool) {
        let per_millisecond = TICKS_PER_MILLISECOND.load(Ordering::Relaxed);
        let short_gap = if is_script { SCRIPT_GAP_NS } else { NATIVE_GAP_NS } * per_millisecond / 1_000_000;
        let interruption = INTERRUPTION_NS * per_millisecond / 1_000_000;
        *self = Self { is_running: true, short_gap, interruption, ..Self::new(self.row, self.clock) };
        self.row.polling_since.set(start);
    }

    pub fn end(&mut self) {
        self.is_running = false;
        self.ticks = 0;
        self.row.polling_since.set(0);
    }
}
