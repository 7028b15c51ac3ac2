//! The clock whose ticks fill the record: the cycle counter where it is steady, else the monotonic clock.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Clock {
    Monotonic = 0,
    Cycles = 1,
}

/// One moment on both scales. Two of them give the length of a tick.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub ticks: u64,
    pub monotonic_ns: u64,
}

impl Reading {
    pub fn nanoseconds_per_tick_since(self, earlier: Self) -> f64 {
        let nanoseconds = self.monotonic_ns.saturating_sub(earlier.monotonic_ns).max(1);
        nanoseconds as f64 / self.ticks.saturating_sub(earlier.ticks).max(1) as f64
    }
}

impl Clock {
    /// The cheapest clock that runs at one rate and agrees between the cores of this machine.
    pub fn detect() -> Self {
        if cycles::are_steady() { Self::Cycles } else { Self::Monotonic }
    }

    #[inline(always)]
    pub fn now(self) -> u64 {
        match self {
            Self::Cycles => cycles::now(),
            Self::Monotonic => monotonic_ns(),
        }
    }

    /// The tightest of a few tries, so that a preemption between the two reads does not skew the rate.
    pub fn reading(self) -> Reading {
        let bracketed = |_| {
            let (before, monotonic_ns, after) = (self.now(), monotonic_ns(), self.now());
            (after.wrapping_sub(before), Reading { ticks: before.midpoint(after), monotonic_ns })
        };
        let tightest = (1..5).map(bracketed).fold(bracketed(0), |a, b| if b.0 < a.0 { b } else { a });
        tightest.1
    }
}

#[cold]
pub fn monotonic_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[cfg(target_arch = "x86_64")]
mod cycles {
    /// The kernel offers the counter as a clock source only while it finds it steady and in step.
    pub fn are_steady() -> bool {
        std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/available_clocksource")
            .is_ok_and(|sources| sources.split_whitespace().any(|source| source == "tsc"))
    }

    #[inline(always)]
    pub fn now() -> u64 {
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { std::arch::x86_64::_rdtsc() }
    }
}

#[cfg(target_arch = "aarch64")]
mod cycles {
    /// The architecture requires one counter of fixed rate for all cores.
    pub fn are_steady() -> bool {
        true
    }

    #[inline(always)]
    pub fn now() -> u64 {
        let ticks: u64;
        // SAFETY: Linux lets every process read the virtual counter.
        unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack, preserves_flags)) };
        ticks
    }
}
