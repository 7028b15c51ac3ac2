//! Samples through one perf event for each thread. The rank notices nothing.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use mprof_record::samples::{PERIOD_NS, Registers, STACK_BYTES};
use perf_event::events::Software;
use perf_event::{Builder, Clock, SampleFlag, Sampler};

use super::sink::{LOST_SAMPLES, Sink};
use super::taken::Taken;
use crate::counters::{Threads, refusal};
use crate::system;

/// Room for 15 samples, of which a look finds 10 at most unless it is late. A user may lock 516 KiB for
/// each CPU, and `ulimit -l` on top.
const RING_BYTES: usize = 128 << 10;
const MOST_THREADS: usize = 512;

const MAPPING_RECORD: u32 = 1;
const LOST_RECORD: u32 = 2;
const SAMPLE_RECORD: u32 = 9;

/// The kernel's numbers for BX, BP, SP and IP.
#[cfg(target_arch = "x86_64")]
const REGISTERS: u64 = 1 << 1 | 0b111 << 6;
/// The kernel's numbers for X29, LR, SP and PC.
#[cfg(target_arch = "aarch64")]
const REGISTERS: u64 = 0b1111 << 29;

pub struct Perf {
    pid: u32,
    /// `None` for a thread that could not be attached to.
    rings: BTreeMap<u32, Option<Sampler>>,
    is_on: bool,
}

impl Perf {
    /// Fails without a reason if the rank has ended.
    pub fn start(pid: u32) -> Result<Self, Option<String>> {
        Ok(Self { pid, rings: BTreeMap::from([(pid, Some(attach(pid, false)?))]), is_on: false })
    }

    /// While an event is on, each of its thread's context switches sets a timer, and ranks switch often as MPI
    /// starts and ends.
    pub fn switch(&mut self, on: bool) {
        if std::mem::replace(&mut self.is_on, on) != on {
            for ring in self.rings.values_mut().flatten() {
                let _ = if on { ring.enable() } else { ring.disable() };
            }
        }
    }

    pub fn look(&mut self, threads: &Threads, sink: &mut Sink) {
        for thread in threads.live().filter(|_| self.is_on) {
            let has_room = self.rings.len() < MOST_THREADS;
            self.rings.entry(thread).or_insert_with(|| {
                let ring = if has_room {
                    attach(thread, true)
                } else {
                    Err(Some(format!("over {MOST_THREADS} threads")))
                };
                if let Err(Some(reason)) = &ring {
                    sink.warn(format!("some threads have no samples ({reason})"));
                }
                ring.ok()
            });
        }
        // The main thread first, since it is the one that loads libraries.
        let (main, others): (Vec<_>, Vec<_>) =
            self.rings.iter_mut().partition(|(thread, _)| **thread == self.pid);
        for (&thread, ring) in main.into_iter().chain(others) {
            ring.iter_mut().for_each(|ring| _ = drain(ring, thread, sink));
        }
        self.rings.retain(|&thread, _| thread == self.pid || threads.is_live(thread));
    }

    pub fn descriptor(&self, thread: u32) -> Option<BorrowedFd<'_>> {
        let ring = self.rings.get(&thread)?.as_ref()?;
        // SAFETY: the ring owns the descriptor, and is borrowed for as long.
        Some(unsafe { BorrowedFd::borrow_raw(ring.as_raw_fd()) })
    }

    pub fn catch_up(&mut self, sink: &mut Sink) {
        let mut has_found_any = false;
        for thread in Vec::from_iter(sink.followed.threads()) {
            if let Some(Some(ring)) = self.rings.get_mut(&thread) {
                has_found_any |= drain(ring, thread, sink);
            }
        }
        // The event of a thread that has ended is readable for ever.
        if !has_found_any {
            sink.followed
                .retain(|thread| self.descriptor(thread).is_some_and(|event| !system::has_hung_up(event)));
        }
    }
}

/// Whether there was any record.
fn drain(ring: &mut Sampler, thread: u32, sink: &mut Sink) -> bool {
    let mut has_found_any = false;
    while let Some(record) = ring.next_record() {
        let body = &mut Fields(&record.to_contiguous());
        match record.ty() {
            SAMPLE_RECORD => _ = take_sample(body, thread, sink),
            MAPPING_RECORD => _ = take_mapping(body, sink),
            LOST_RECORD => sink.warn(LOST_SAMPLES),
            _ => {}
        }
        has_found_any = true;
    }
    has_found_any
}

fn attach(thread: u32, is_on: bool) -> Result<Sampler, Option<String>> {
    let reason = |error: io::Error| (error.raw_os_error() != Some(libc::ESRCH)).then(|| refusal(&error));
    let event = Builder::new(Software::CPU_CLOCK)
        .observe_pid(thread as i32)
        .sample_period(PERIOD_NS)
        .sample(SampleFlag::TIME | SampleFlag::CPU | SampleFlag::REGS_USER | SampleFlag::STACK_USER)
        .sample_regs_user(REGISTERS)
        .sample_stack_user(STACK_BYTES as u32)
        .clockid(Clock::MONOTONIC)
        .mmap(true)
        .wakeup_events(1)
        .enabled(is_on)
        .build()
        .map_err(reason)?;
    event.sampled(RING_BYTES).map_err(|_| Some("too little lockable memory: raise `ulimit -l`".into()))
}

/// The body of a record, read as perf_event_open(2) lays it out.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    fn word(&mut self) -> Option<u64> {
        Some(u64::from_ne_bytes(self.bytes(8)?.try_into().ok()?))
    }
}

fn take_sample(body: &mut Fields<'_>, thread: u32, sink: &mut Sink) -> Option<()> {
    let ticks = sink.time.ticks_at(body.word()?);
    let cpu = u32::from_ne_bytes(*body.bytes(8)?.first_chunk()?);
    body.word().filter(|&register_layout| register_layout != 0)?;
    let spare = if cfg!(target_arch = "x86_64") { body.word()? } else { 0 };
    let frame = body.word()?;
    let link = if cfg!(target_arch = "aarch64") { body.word()? } else { 0 };
    let registers = Registers { spare, frame, link, stack: body.word()?, instruction: body.word()? };
    let room = body.word()?;
    let stack = body.bytes(room)?;
    let stack = stack.get(..body.word().unwrap_or(0) as usize)?;
    sink.take(&Taken { thread, cpu, ticks, periods: 1, registers, stack });
    Some(())
}

/// It comes in order with the samples, so a library is known even if another soon takes its place.
fn take_mapping(body: &mut Fields<'_>, sink: &mut Sink) -> Option<()> {
    let (_ids, start, length, file_offset) = (body.word()?, body.word()?, body.word()?, body.word()?);
    let path = body.0.split(|&byte| byte == 0).next()?;
    sink.code.map(start..start.checked_add(length)?, file_offset, path);
    Some(())
}
