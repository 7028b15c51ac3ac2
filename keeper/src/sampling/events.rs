//! Opens a perf event that samples one thread, and reads its records.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use mprof_record::samples::{Registers, STACK_BYTES};
use perf_event::events::Software;
use perf_event::{Builder, Clock, ReadFormat, SampleFlag, Sampler};

use super::taken::Taken;
use crate::convert::Time;
use crate::counters::refusal;

pub const MAPPING_RECORD: u32 = 1;
pub const LOST_RECORD: u32 = 2;
pub const SAMPLE_RECORD: u32 = 9;

/// The kernel's numbers for BX, BP, SP and IP.
#[cfg(target_arch = "x86_64")]
const REGISTERS: u64 = 1 << 1 | 0b111 << 6;
/// The kernel's numbers for X29, LR, SP and PC.
#[cfg(target_arch = "aarch64")]
const REGISTERS: u64 = 0b1111 << 29;

/// Fails without a reason if the thread has ended. The event of the CPU's clock tells of new mappings too.
pub fn attach(
    event: Software,
    period: u64,
    ring_bytes: usize,
    thread: u32,
    is_on: bool,
) -> Result<Sampler, Option<String>> {
    let reason = |error: io::Error| (error.raw_os_error() != Some(libc::ESRCH)).then(|| refusal(&error));
    let event = Builder::new(event)
        .observe_pid(thread as i32)
        .sample_period(period)
        .sample(
            SampleFlag::TIME
                | SampleFlag::CPU
                | SampleFlag::READ
                | SampleFlag::REGS_USER
                | SampleFlag::STACK_USER,
        )
        .read_format(ReadFormat::empty())
        .sample_regs_user(REGISTERS)
        .sample_stack_user(STACK_BYTES as u32)
        .clockid(Clock::MONOTONIC)
        .mmap(event == Software::CPU_CLOCK)
        .wakeup_events(1)
        .enabled(is_on)
        .build()
        .map_err(reason)?;
    event.sampled(ring_bytes).map_err(|_| Some("too little lockable memory: raise `ulimit -l`".into()))
}

/// Whether the kernel has taken it.
pub fn set_period(ring: &Sampler, period: u64) -> bool {
    const SET_PERIOD: u32 = 0x4008_2404;
    // SAFETY: the request takes the address of the new period.
    unsafe { libc::ioctl(ring.as_raw_fd(), SET_PERIOD as _, &period) == 0 }
}

/// Turns the event on until its first sample. Whether the kernel has done so.
pub fn enable_once(ring: &Sampler) -> bool {
    const REFRESH: u32 = 0x2402;
    // SAFETY: the request takes the number of samples itself.
    unsafe { libc::ioctl(ring.as_raw_fd(), REFRESH as _, 1) == 0 }
}

pub fn descriptor(ring: &Sampler) -> BorrowedFd<'_> {
    // SAFETY: the ring owns the descriptor, and is borrowed for as long.
    unsafe { BorrowedFd::borrow_raw(ring.as_raw_fd()) }
}

/// The body of a record, read as perf_event_open(2) lays it out.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    pub fn word(&mut self) -> Option<u64> {
        Some(u64::from_ne_bytes(self.bytes(8)?.try_into().ok()?))
    }

    /// It stands for nothing yet.
    pub fn sample(&mut self, thread: u32, time: Time) -> Option<Taken<'a>> {
        Some(self.counted_sample(thread, time)?.1)
    }

    /// With the event's count at that moment.
    pub fn counted_sample(&mut self, thread: u32, time: Time) -> Option<(u64, Taken<'a>)> {
        let ticks = time.ticks_at(self.word()?);
        let cpu = u32::from_ne_bytes(*self.bytes(8)?.first_chunk()?);
        let count = self.word()?;
        self.word().filter(|&register_layout| register_layout != 0)?;
        let spare = if cfg!(target_arch = "x86_64") { self.word()? } else { 0 };
        let frame = self.word()?;
        let link = if cfg!(target_arch = "aarch64") { self.word()? } else { 0 };
        let registers = Registers { spare, frame, link, stack: self.word()?, instruction: self.word()? };
        let room = self.word()?;
        let stack = self.bytes(room)?;
        let stack = stack.get(..self.word().unwrap_or(0) as usize)?;
        Some((count, Taken { thread, cpu, ticks, periods: 0, faults: 0, registers, stack }))
    }
}
