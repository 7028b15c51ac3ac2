//! The state of the whole process: its settings, its record, and whether it is being recorded.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};

use crate::kernel::{Descriptor, Watched, soft_limit};
use crate::{heap, lock, wall};
use mprof_record::layers::Layer;
use mprof_record::{Appender, Header, Loss, Phase, Record, SHARED, Text};

use crate::gate::Uninterrupted;
use crate::local::local;
use crate::settings::Settings;

const RECORD_BYTES: u64 = 32 << 20;
const TRACING_RECORD_BYTES: u64 = 128 << 20;
/// Under `ulimit -v`, the record takes at most this share of the address space.
const ADDRESS_SPACE_SHARE: u64 = 64;

static RECORD: OnceLock<Option<Record>> = OnceLock::new();
/// The record's descriptor, until the keeper has it.
static DESCRIPTOR: Mutex<Option<Watched>> = Mutex::new(None);
static STOPPED: AtomicBool = AtomicBool::new(false);
static IS_FORKED_RANK: AtomicBool = AtomicBool::new(false);
/// Notes made before there was a record.
static EARLY_LOSSES: Mutex<Vec<Loss>> = Mutex::new(Vec::new());
/// It leaves the two lowest bits for the marks of [`crate::calls`].
const GENERATION_STEP: u64 = 4;
static GENERATION: AtomicU64 = AtomicU64::new(GENERATION_STEP);
static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// `None` in a process that mprof did not start.
pub fn settings() -> Option<&'static Settings> {
    static SETTINGS: OnceLock<Option<Settings>> = OnceLock::new();
    let read = || {
        let settings = Settings::read()?;
        // The default would print a panic of ours into the job's output, once for each rank.
        std::panic::set_hook(Box::new(|_| {}));
        // Later, this would take the C library's lock or its memory.
        // SAFETY: the handler only stores to memory, which is allowed in a forked child.
        unsafe { libc::pthread_atfork(None, None, Some(after_fork)) };
        Some(settings)
    };
    SETTINGS.get_or_init(read).as_ref()
}

static HAS_LIBRARY: AtomicBool = AtomicBool::new(false);

/// The process has loaded a library that makes it a rank.
pub fn note_library() {
    HAS_LIBRARY.store(true, Ordering::Relaxed);
}

/// For a runtime that asks for its tool only once, perhaps before a Python program has loaded MPI.
pub fn wants(layer: Layer) -> bool {
    let may_be_rank = |settings: &Settings| settings.has_rank || HAS_LIBRARY.load(Ordering::Relaxed);
    !has_stopped() && settings().is_some_and(|settings| settings.is_on(layer) && may_be_rank(settings))
}

/// Says something on standard error: once, and on the first rank only.
pub fn warn(message: std::fmt::Arguments<'_>) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let settings = settings();
    if settings.is_none_or(|settings| settings.is_first_rank)
        && !is_forked_rank()
        && !HAS_WARNED.swap(true, Ordering::Relaxed)
    {
        let standard_error =
            settings.map_or_else(|| Watched::new(libc::STDERR_FILENO), |settings| settings.standard_error);
        standard_error.write_if_possible(format!("mprof: {message}\n").as_bytes());
    }
}

/// Makes the record, if there is none yet.
pub fn create_record() -> Option<Record> {
    let settings = settings().filter(|_| !has_stopped())?;
    RECORD.get_or_init(|| {
        let wanted = if settings.traces { TRACING_RECORD_BYTES } else { RECORD_BYTES };
        let bytes =
            wanted.min(soft_limit(libc::RLIMIT_FSIZE)).min(soft_limit(libc::RLIMIT_AS) / ADDRESS_SPACE_SHARE);
        let (record, descriptor) = Record::create(bytes as usize, settings.clock)
            .and_then(|(record, descriptor)| Ok((record, Descriptor::from(descriptor).keep()?)))
            .inspect_err(|error| {
                warn(format_args!(
                    "cannot make a rank's shared memory ({error}), so the job runs unprofiled; \
                     raise `ulimit -f`, `-v` or `-n`"
                ));
            })
            .ok()?;
        *lock(&DESCRIPTOR) = Some(descriptor);
        lock(&EARLY_LOSSES).drain(..).for_each(|loss| record.header().note(loss));
        Some(record)
    });
    record()
}

pub(crate) fn take_record_descriptor() -> Option<Watched> {
    lock(&DESCRIPTOR).take()
}

/// `None` before there is one, and once recording has stopped.
pub fn record() -> Option<Record> {
    RECORD.get().copied().flatten().filter(|_| !has_stopped())
}

pub fn header() -> Option<&'static Header> {
    record().map(Record::header)
}

/// The header of a rank that runs on after its recording has stopped, and whose end is still worth telling.
pub fn abandoned_header() -> Option<&'static Header> {
    let header = RECORD.get().copied().flatten()?.header();
    (has_stopped() && !is_forked_rank() && header.phase() == Phase::Running).then_some(header)
}

pub fn is_recording() -> bool {
    record().is_some()
}

#[inline(always)]
pub fn has_stopped() -> bool {
    STOPPED.load(Ordering::Relaxed)
}

/// Whether the process is being recorded, or may be later.
pub fn may_record() -> bool {
    !has_stopped() && settings().is_some()
}

/// Such a child must take no lock of ours: a thread that it lacks may have held it.
pub fn is_forked_rank() -> bool {
    IS_FORKED_RANK.load(Ordering::Relaxed)
}

extern "C" fn after_fork() {
    IS_FORKED_RANK.store(RECORD.get().is_some(), Ordering::Relaxed);
    stop_if_begun();
}

pub fn stop_if_begun() {
    if RECORD.get().is_some() {
        stop();
    }
}

/// From now on calls are only forwarded.
pub fn stop() {
    STOPPED.store(true, Ordering::Relaxed);
    wall::set_running(false);
    outdate_calls();
    local().detach();
}

/// Ticks of the record's clock; 0 without a record.
#[cold]
pub fn now() -> u64 {
    header().map_or(0, |header| header.clock().now())
}

pub fn note(loss: Loss) {
    match RECORD.get() {
        None if has_stopped() => {}
        None => lock(&EARLY_LOSSES).push(loss),
        Some(_) => header().into_iter().for_each(|header| header.note(loss)),
    }
}

/// For a loss that only one layer has.
pub fn note_in(layer: Layer, loss: Loss) {
    header().into_iter().for_each(|header| header.note_in(layer, loss));
}

pub fn with_texts<T>(work: impl FnOnce(&mut Appender<Text>) -> T) -> Option<T> {
    static TEXTS: Mutex<Option<Appender<Text>>> = Mutex::new(None);
    record().map(|record| work(lock(&TEXTS).get_or_insert_with(|| Appender::new(record, SHARED))))
}

pub fn store_text(bytes: &[u8]) -> Text {
    with_texts(|texts| texts.store(bytes)).unwrap_or_default()
}

/// What a thread has cached about a call holds while this stays the same. It is never 0.
#[inline(always)]
pub(crate) fn generation() -> u64 {
    GENERATION.load(Ordering::Acquire)
}

pub fn outdate_calls() {
    GENERATION.fetch_add(GENERATION_STEP, Ordering::Release);
}

/// Changes whenever an object may have been unloaded.
#[inline]
pub fn unloads() -> u64 {
    UNLOADS.load(Ordering::Relaxed)
}

/// Another library may come to lie where this one was, so addresses must be looked up afresh.
pub fn note_unload() {
    UNLOADS.fetch_add(1, Ordering::Relaxed);
    outdate_calls();
}

/// Gives `errno` its present value back when dropped.
pub struct KeptErrno(c_int);

impl KeptErrno {
    pub fn keep() -> Self {
        // SAFETY: every thread has an `errno`.
        Self(unsafe { *libc::__errno_location() })
    }
}

impl Drop for KeptErrno {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { *libc::__errno_location() = self.0 };
    }
}

/// Runs work that is off the hot path, so that the job sees no panic, no changed `errno`, and no
/// allocation that fails. The work must reach no cancellation point.
#[inline(never)]
pub fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    let _kept = (KeptErrno::keep(), Uninterrupted::begin());
    let outcome = catch_unwind(AssertUnwindSafe(work)).ok();
    if outcome.is_none() || heap::is_exhausted() {
        give_up(if outcome.is_none() { Loss::InternalError } else { Loss::Memory });
    }
    outcome
}

/// Stops recording, and the wall time with it: what follows would else count as compute.
#[cold]
fn give_up(loss: Loss) {
    if let Some(header) = header().filter(|header| header.phase() == Phase::Running) {
        header.wall_end.set(header.clock().now());
    }
    note(loss);
    stop();
}
