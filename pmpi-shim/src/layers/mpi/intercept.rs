//! The handlers of symbols. They decide whether a call is the application's own, so that each counts once.

use std::ffi::c_int;
use std::sync::atomic::Ordering;

use mprof_probe::gate::{BUSY, Guard, OPEN};
use mprof_probe::hint::{likely, rarely, unlikely};
use mprof_probe::loader::{self, Name};
use mprof_probe::local::{Local, local};
use mprof_probe::overhead::cold;
use mprof_probe::runtime;
use mprof_probe::stack::Origin;
use mprof_record::Loss;
use mprof_record::layers::mpi::{Class, FUNCTIONS, Function};

use super::abi::Abi;
use super::arch::Frame;
use super::arguments::Arguments;
use super::call::{Call, subject};
use super::definitions::{self, Role};
use super::entry::Entry;
use super::gate::{self, ENDING, expecting};
use super::redirect;
use super::rules::{Rule, notice_start_by_guest};
use super::tally::{self, Tally};

/// In place of a function's number: the handler reads the row at run time.
pub const ANY_FUNCTION: usize = usize::MAX;

#[inline(always)]
fn arguments<A: Abi, const FUNCTION: usize>(frame: Frame, entry: &'static Entry) -> Arguments<A> {
    let known: &'static Option<Function> =
        &const { if FUNCTION == ANY_FUNCTION { None } else { Some(FUNCTIONS[FUNCTION]) } };
    match known {
        Some(row) => Arguments::new(frame, entry, FUNCTION as u16, row, false),
        None => Arguments::of(frame, entry),
    }
}

#[inline(always)]
fn handle_of<A: Abi>(arguments: Arguments<A>) -> usize {
    subject(arguments).map_or(0, |(_, handle)| handle)
}

/// If the call is the application's own: where it comes from, and the state of the gate after it.
#[inline(always)]
fn admit<R: Rule>(local: &Local, frame: Frame, entry: &Entry, function: u16) -> Option<(Origin, u32)> {
    let gate = local.gate.get();
    let (address, afterwards) = if likely(gate == OPEN) && likely(!entry.is_profiling() || R::MARKS_LIFECYCLE)
    {
        (frame.origin_address(), OPEN)
    } else {
        (gate == expecting(function)).then(|| (local.note.get(), BUSY))?
    };
    // SAFETY: the frame is this call's, or that of the Fortran symbol that it is made for.
    Some((unsafe { Origin::at(address) }, afterwards))
}

/// The handler of a hot C symbol. It serves the usual call itself, and leaves the rest to [`intercept`].
pub extern "C-unwind" fn intercept_hot<A: Abi, R: Rule, const FUNCTION: usize, const IS_TRACED: bool>(
    frame: Frame,
    entry: &'static Entry,
) -> c_int {
    let (local, arguments) = (local(), arguments::<A, FUNCTION>(frame, entry));
    let (function, is_poll) = (arguments.function, arguments.row.class == Class::Poll);
    if let Some((origin, afterwards)) = admit::<R>(local, frame, entry, function) {
        let mut guard = Guard::new(local, BUSY, afterwards);
        // SAFETY: the gate has admitted the call.
        if let Some(recorder) = unsafe { gate::known_recorder(local, &mut guard) }
            && likely(is_poll || !recorder.own.polling.is_running)
            && let Some(cached) = recorder.usual_call(origin, function, handle_of(arguments), IS_TRACED)
        {
            return R::count(Call {
                arguments,
                tally: Tally::usual(recorder, cached, function, is_poll, IS_TRACED),
            });
        }
        guard.leave_as(if afterwards == OPEN { OPEN } else { expecting(function) });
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
    let Some((origin, afterwards)) = admit::<R>(local, frame, entry, arguments.function) else {
        return from_callback(frame, entry, gate).unwrap_or_else(|| bypass::<A, R>(frame, entry, gate));
    };
    let mut guard = Guard::new(local, BUSY, afterwards);
    if R::MARKS_LIFECYCLE {
        R::prepare(arguments);
        look_for_tool(entry, gate);
    } else {
        notice_start_by_guest::<A>();
    }
    // SAFETY: the gate has admitted the call.
    match unsafe { gate::recorder(local, &mut guard) } {
        Some(recorder) if arguments.row.counted => {
            let cached = recorder.call(origin, arguments.function, handle_of(arguments));
            R::count(Call { arguments, tally: Tally::new(recorder, cached, arguments.function) })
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
    local.note.set(frame.origin_address());
    let mut guard = Guard::new(local, expected, OPEN);
    // Once a symbol is known to reach C, a call that does not is a shortcut and not worth a clock read.
    let start = (!entry.is_explored.load(Ordering::Relaxed)).then(runtime::now);
    let result = entry.forward_fortran(frame);
    if likely(local.gate.replace(BUSY) != expected) {
        if unlikely(start.is_some()) {
            entry.is_explored.store(true, Ordering::Relaxed);
        }
    } else if entry.row().counted {
        // SAFETY: the gate was open, and the frame is this call's.
        let (recorder, origin) =
            unsafe { (gate::recorder(local, &mut guard), Origin::at(frame.origin_address())) };
        recorder
            .into_iter()
            .for_each(|recorder| tally::count_unseen(recorder, entry.function(), origin, start));
    }
    result
}
