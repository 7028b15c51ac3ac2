//! Decides whether a call is the application's own, so that each counts once.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr::NonNull;
use std::sync::atomic::Ordering;

use mprof_record::layers::mpi::{Class, FUNCTIONS, Function};
use mprof_record::{Loss, Thread};

use crate::abi::Abi;
use crate::arch::{Frame, local};
use crate::arguments::Arguments;
use crate::call::{Call, subject};
use crate::definitions::{self, Role};
use crate::entry::Entry;
use crate::recorder::Recorder;
use crate::rules::Rule;
use crate::tally::{self, Tally};
use crate::{redirect, runtime};
use mprof_probe::hint::{likely, rarely, unlikely};
use mprof_probe::loader::{self, Name};

/// In place of a function's number: the handler reads the row at run time.
pub const ANY_FUNCTION: usize = usize::MAX;

/// The thread is in the application's code.
const OPEN: u32 = 0;
/// The thread is within a call, so further ones are the library's or a callback's.
const BUSY: u32 = u32::MAX;
/// The thread is within the call that ends MPI, and the application's callbacks count.
const ENDING: u32 = u32::MAX - 1;

/// The state of the gate while a Fortran binding is on its way to this C function.
const fn expecting(function: u16) -> u32 {
    function as u32 + 1
}

/// A thread's own state; all zeroes at first.
pub struct Local {
    gate: Cell<u32>,
    fortran_caller: Cell<usize>,
    recorder: Cell<Option<NonNull<Recorder>>>,
    /// The recorder's row, which nested calls may use.
    row: Cell<Option<&'static Thread>>,
}

/// Closes the gate until it is dropped, which an exception from an error handler does too.
struct Guard {
    local: &'static Local,
    afterwards: u32,
}

impl Guard {
    #[inline(always)]
    fn new(local: &'static Local, meanwhile: u32, afterwards: u32) -> Self {
        local.gate.set(meanwhile);
        Self { local, afterwards }
    }

    /// Only for a guard that found the gate open, or expecting its call.
    #[inline(always)]
    fn recorder(&mut self) -> Option<&mut Recorder> {
        let mut recorder = self.local.recorder.get().or_else(attach).filter(|_| !runtime::has_stopped())?;
        // SAFETY: the recorder is this thread's, and the closed gate keeps nested calls away from it.
        Some(unsafe { recorder.as_mut() })
    }
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        self.local.gate.set(self.afterwards);
    }
}

#[cold]
fn attach() -> Option<NonNull<Recorder>> {
    let recorder = runtime::record().and_then(|record| runtime::contained(|| Recorder::acquire(record))?);
    local().row.set(recorder.as_ref().map(|recorder| recorder.row));
    let recorder = recorder.map(NonNull::from);
    local().recorder.set(recorder);
    recorder
}

/// Takes the calling thread's recorder from it, as the thread exits or the process forks.
pub fn detach() -> Option<&'static mut Recorder> {
    local().row.set(None);
    // SAFETY: recorders are never freed, and the thread no longer refers to this one.
    local().recorder.take().map(|mut recorder| unsafe { recorder.as_mut() })
}

/// Runs `work` on the calling thread's recorder, unless the thread is within an MPI call.
pub fn outside_mpi(work: impl FnOnce(&mut Recorder)) {
    let local = local();
    if local.gate.get() == OPEN {
        Guard::new(local, BUSY, OPEN).recorder().map(work);
    }
}

/// Runs `work` with the gate closed, unless the thread is within an MPI call or other such work.
pub fn unless_in_mpi(work: impl FnOnce()) {
    let local = local();
    if local.gate.get() == OPEN {
        let _guard = Guard::new(local, BUSY, OPEN);
        work();
    }
}

/// Runs `forward`, and lends the thread's recorder to the calls that the application makes meanwhile.
pub fn admit_callbacks(recorder: &mut Recorder, forward: impl FnOnce() -> c_int) -> c_int {
    let local = local();
    let own = local.recorder.replace(Some(recorder.into()));
    let _guard = Guard::new(local, ENDING, BUSY);
    let result = forward();
    local.recorder.set(local.recorder.get().and(own));
    result
}

/// Adds the time of rare and slow work to what mprof says that it cost.
#[inline]
pub fn as_overhead<T>(work: impl FnOnce() -> T) -> T {
    let Some(row) = local().row.get() else { return work() };
    // Work within this work is not added twice.
    let (before, start) = (row.overhead_ticks.get(), runtime::now());
    let result = work();
    row.overhead_ticks.set(before + runtime::now().saturating_sub(start));
    result
}

/// [`runtime::contained`], for work that the usual call does not need.
#[inline]
pub fn cold<T>(work: impl FnOnce() -> T) -> Option<T> {
    as_overhead(|| runtime::contained(work))
}

/// Counts a freed handle, also from within another call.
pub fn count_freed(handle_kind: usize) {
    if let Some(row) = local().row.get() {
        row.freed[handle_kind].add(1);
    }
}

/// For a thread that has left a call without returning from it.
pub fn abandon_call() {
    if let Some(row) = local().row.get() {
        row.call_start.set(0);
    }
}

pub fn has_recorder() -> bool {
    local().recorder.get().is_some()
}

#[inline(always)]
fn arguments<A: Abi, const FUNCTION: usize>(frame: Frame, entry: &'static Entry) -> Arguments<A> {
    let known: &'static Option<Function> =
        &const { if FUNCTION == ANY_FUNCTION { None } else { Some(FUNCTIONS[FUNCTION]) } };
    match known {
        Some(row) => Arguments::new(frame, entry, FUNCTION as u16, row, false),
        None => Arguments::of(frame, entry),
    }
}

impl Local {
    /// If the call is the application's own: where it comes from, and the state of the gate after it.
    #[inline(always)]
    fn admit<R: Rule>(&self, frame: Frame, entry: &Entry, function: u16) -> Option<(usize, u32)> {
        let gate = self.gate.get();
        if likely(gate == OPEN) && likely(!entry.is_profiling() || R::MARKS_LIFECYCLE) {
            Some((frame.return_address(), OPEN))
        } else {
            (gate == expecting(function)).then(|| (self.fortran_caller.get(), BUSY))
        }
    }
}

/// The handler of a hot C symbol. It serves the usual call itself, and leaves the rest to [`intercept`].
pub extern "C-unwind" fn intercept_hot<A: Abi, R: Rule, const FUNCTION: usize>(
    frame: Frame,
    entry: &'static Entry,
) -> c_int {
    let (local, arguments) = (local(), arguments::<A, FUNCTION>(frame, entry));
    let (function, is_poll) = (arguments.function, arguments.row.class == Class::Poll);
    if let Some((caller, afterwards)) = local.admit::<R>(frame, entry, function)
        && let Some(mut recorder) = local.recorder.get()
        // SAFETY: the recorder is this thread's, which is in no other call, and the gate closes before ours.
        && let recorder = unsafe { recorder.as_mut() }
        && likely(is_poll || !recorder.polling.is_running)
        && let Some(place) = recorder.usual_place(caller, function, subject(arguments))
    {
        let _guard = Guard::new(local, BUSY, afterwards);
        return R::count(Call { arguments, tally: Tally::usual(recorder, place, function, is_poll) });
    }
    rarely();
    intercept::<A, R, FUNCTION>(frame, entry)
}

/// The handler of a C symbol.
#[inline(never)]
pub extern "C-unwind" fn intercept<A: Abi, R: Rule, const FUNCTION: usize>(
    frame: Frame,
    entry: &'static Entry,
) -> c_int {
    let (local, arguments) = (local(), arguments::<A, FUNCTION>(frame, entry));
    let gate = local.gate.get();
    let Some((caller, afterwards)) = local.admit::<R>(frame, entry, arguments.function) else {
        return from_callback(frame, entry, gate).unwrap_or_else(|| bypass::<A, R>(frame, entry, gate));
    };
    let mut guard = Guard::new(local, BUSY, afterwards);
    if R::MARKS_LIFECYCLE {
        R::prepare(arguments);
        look_for_tool(entry, gate);
    }
    match guard.recorder() {
        Some(recorder) if arguments.row.counted => {
            let place = recorder.place(caller, arguments.function, subject(arguments));
            R::count(Call { arguments, tally: Tally::new(recorder, place, arguments.function) })
        }
        Some(recorder) => R::follow(arguments, recorder, gate != OPEN),
        None => bypass::<A, R>(frame, entry, BUSY),
    }
}

/// Counts a call of the application's within the end of MPI. The wall time then lasts until it returns.
#[inline]
fn from_callback(frame: Frame, entry: &'static Entry, gate: u32) -> Option<c_int> {
    #[cold]
    fn count(frame: Frame, entry: &'static Entry) -> Option<c_int> {
        let is_of_tool = |definer: &definitions::Definer| {
            definer.role == Role::Wrapper && definer.object.extent().contains(&frame.return_address())
        };
        let is_own = entry.row().counted
            && !entry.is_profiling()
            && !cold(|| definitions::definers().iter().any(is_of_tool))?;
        let header = runtime::header().filter(|_| is_own)?;
        let had_ended = header.wall_end.get() != 0;
        header.wall_end.set(0);
        let _guard = Guard::new(local(), OPEN, ENDING);
        let result = entry.handle(frame);
        if had_ended {
            header.wall_end.set(header.clock().now());
        }
        Some(result)
    }
    if gate == ENDING { count(frame, entry) } else { None }
}

#[cold]
fn bypass<A: Abi, R: Rule>(frame: Frame, entry: &'static Entry, gate: u32) -> c_int {
    look_for_tool(entry, gate);
    frame.mark_passed(entry.function(), gate != OPEN);
    let _guard = Guard::new(local(), BUSY, gate);
    let arguments = Arguments::<A>::of(frame, entry);
    if runtime::is_recording() { R::watch(arguments) } else { R::pass(arguments) }
}

/// A `PMPI_` call from the application's code comes from another tool if its `MPI_` name is not ours.
fn look_for_tool(entry: &Entry, gate: u32) {
    if gate != OPEN || !entry.is_profiling() || entry.is_explored.swap(true, Ordering::Relaxed) {
        return;
    }
    let symbol = entry.symbol();
    let is_wrapped =
        || redirect::has_hiding_tool() || loader::find_before_us(Name::new(&symbol.name.text[1..])).is_some();
    if symbol.is_exported && entry.row().counted && is_wrapped() {
        runtime::note(Loss::HiddenByTool);
    }
}

/// The handler of a Fortran symbol. It forwards the arguments untouched, and the C symbol does the counting.
pub extern "C-unwind" fn from_fortran(frame: Frame, entry: &'static Entry) -> c_int {
    let local = local();
    if unlikely(local.gate.get() != OPEN) {
        if let Some(result) = from_callback(frame, entry, local.gate.get()) {
            return result;
        }
        frame.mark_passed(entry.function(), true);
        return entry.forward_fortran(frame);
    }
    let expected = expecting(entry.function());
    local.fortran_caller.set(frame.return_address());
    let mut guard = Guard::new(local, expected, OPEN);
    // Once a symbol is known to reach C, a call that does not is a shortcut and not worth a clock read.
    let start = (!entry.is_explored.load(Ordering::Relaxed)).then(runtime::now);
    let result = entry.forward_fortran(frame);
    if likely(local.gate.replace(BUSY) != expected) {
        if unlikely(start.is_some()) {
            entry.is_explored.store(true, Ordering::Relaxed);
        }
    } else if let Some(recorder) = guard.recorder().filter(|_| entry.row().counted) {
        tally::count_unseen(recorder, entry.function(), frame.return_address(), start);
    }
    result
}
