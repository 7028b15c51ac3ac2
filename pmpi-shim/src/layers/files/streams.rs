//! The handlers of calls on streams. A row's first position is that of its stream, or one of the two below.
//!
//! A call that the buffer serves takes a few nanoseconds, so it is counted and not timed.
//! Each must be given the program's own call, through the wrapper of a fitting row.

use std::ffi::{CStr, c_int};

use mprof_probe::span::{self, Outcome, Subject};
use mprof_probe::thunks::{self, Call};
use mprof_probe::{runtime, wall};

use super::buffer::Stream;
use super::known;
use super::timing::{count_of, timed, untimed, untimed_again};
use crate::layers::imports::{Extra, Row};

pub const STANDARD_INPUT: usize = usize::MAX - 1;
pub const STANDARD_OUTPUT: usize = usize::MAX;

unsafe extern "C" {
    static stdin: usize;
    static stdout: usize;
}

#[inline(always)]
unsafe fn stream_of(call: Call) -> Option<Stream> {
    // SAFETY: the promise that this module asks for. Programs may assign to the two variables.
    unsafe {
        Stream::at(match Row::of(call).positions[0] {
            STANDARD_INPUT => (&raw const stdin).read_volatile(),
            STANDARD_OUTPUT => (&raw const stdout).read_volatile(),
            position => call.word(position),
        })
    }
}

/// `served` gives the bytes of a call that needs only the buffer, and `moved` those of any other, from its result.
#[inline(always)]
unsafe fn transfer(
    call: Call,
    is_read: bool,
    served: impl FnOnce(Stream) -> Option<usize>,
    moved: fn(Call, usize) -> usize,
) -> usize {
    // SAFETY: as above.
    unsafe {
        if let Some(stream) = stream_of(call) {
            let Some(bytes) = served(stream) else { return beyond_buffer(call, stream, moved) };
            let again = |named| untimed_again(&Row::of(call).function, call.origin, named, is_read, bytes);
            if known::known_descriptor(stream.descriptor).and_then(again).is_none() {
                return first_in_buffer(call, stream, bytes);
            }
        }
        call.forward()
    }
}

#[inline(never)]
unsafe fn first_in_buffer(call: Call, stream: Stream, bytes: usize) -> usize {
    // SAFETY: as above.
    unsafe {
        untimed(&Row::of(call).function, call.origin, known::descriptor(stream.descriptor), bytes);
        call.forward()
    }
}

#[inline(never)]
unsafe fn beyond_buffer(call: Call, stream: Stream, moved: fn(Call, usize) -> usize) -> usize {
    stream.forget_offset();
    let named = known::descriptor(stream.descriptor);
    // SAFETY: as above.
    unsafe {
        timed(&Row::of(call).function, call.origin, named, || call.forward(), |result| moved(call, result))
    }
}

/// The second position is that of an item's size, which their number follows.
#[inline(always)]
unsafe fn items(call: Call, is_read: bool) -> usize {
    let is_served = if is_read { Stream::holds } else { Stream::has_room_for };
    // SAFETY: as above.
    let size_at = |call| unsafe { Row::of(call) }.positions[1];
    let bytes = call.word(size_at(call)).saturating_mul(call.word(size_at(call) + 1));
    // SAFETY: as above.
    let moved =
        |call: Call, items: usize| items.saturating_mul(call.word(unsafe { Row::of(call) }.positions[1]));
    // SAFETY: as above.
    unsafe { transfer(call, is_read, |stream| is_served(stream, bytes).then_some(bytes), moved) }
}

pub unsafe fn write_items(call: Call) -> usize {
    // SAFETY: as above.
    unsafe { items(call, false) }
}

pub unsafe fn read_items(call: Call) -> usize {
    // SAFETY: as above.
    unsafe { items(call, true) }
}

fn one_unless_failed(_: Call, result: usize) -> usize {
    usize::from(result as c_int != libc::EOF)
}

pub unsafe fn write_byte(call: Call) -> usize {
    // SAFETY: as above.
    unsafe { transfer(call, false, |stream| stream.has_room_for(1).then_some(1), one_unless_failed) }
}

pub unsafe fn read_byte(call: Call) -> usize {
    // SAFETY: as above.
    unsafe { transfer(call, true, |stream| stream.holds(1).then_some(1), one_unless_failed) }
}

/// The second position is the number of bytes that the function adds.
pub unsafe fn write_text(call: Call) -> usize {
    fn length(call: Call) -> usize {
        // SAFETY: as above, so the first argument is a C string.
        unsafe { CStr::from_ptr(call.word(0) as *const _).count_bytes() + Row::of(call).positions[1] }
    }
    let served = |stream: Stream| Some(length(call)).filter(|&bytes| stream.has_room_for(bytes));
    // SAFETY: as above.
    unsafe { transfer(call, false, served, |call, result| one_unless_failed(call, result) * length(call)) }
}

/// The second position is that of the room, of which the text's end takes a byte.
pub unsafe fn read_text(call: Call) -> usize {
    // SAFETY: as above, so a result is a C string.
    unsafe {
        let room = usize::try_from(call.word(Row::of(call).positions[1]) as c_int).ok();
        let moved =
            |_, text: usize| if text == 0 { 0 } else { CStr::from_ptr(text as *const _).count_bytes() };
        transfer(call, true, |stream| stream.line(b'\n', room?.checked_sub(1)?), moved)
    }
}

/// The second position is that of the delimiter, or 0 for a newline.
pub unsafe fn read_line(call: Call) -> usize {
    // SAFETY: as above.
    unsafe {
        let delimiter =
            Some(Row::of(call).positions[1]).filter(|&at| at != 0).map_or(b'\n', |at| call.word(at) as u8);
        transfer(call, true, |stream| stream.line(delimiter, usize::MAX), |_, result| count_of(result))
    }
}

/// The second position is the number of fixed arguments.
#[inline(always)]
unsafe fn forward_formatted(call: Call) -> usize {
    // SAFETY: as above. The list follows the fixed arguments, and outlives the call.
    unsafe {
        let row = Row::of(call);
        if !matches!(row.extra, Extra::ListForm(_)) {
            return call.forward();
        }
        let (mut words, mut list) = (call.words(), call.variable_arguments(row.positions[1]));
        words[row.positions[1]] = (&raw mut list).expose_provenance();
        thunks::call(call.real(), words)
    }
}

pub unsafe fn print(call: Call) -> usize {
    // SAFETY: as above.
    unsafe {
        let named = stream_of(call).and_then(|stream| known::descriptor(stream.descriptor));
        let moved = |result| (result as c_int).max(0) as usize;
        timed(&Row::of(call).function, call.origin, named, || forward_formatted(call), moved)
    }
}

pub unsafe fn scan(call: Call) -> usize {
    // SAFETY: as above.
    unsafe {
        let stream = stream_of(call);
        stream.filter(|_| !wall::is_running()).into_iter().for_each(Stream::forget_offset);
        let marked = stream.filter(|_| wall::is_running()).map(|stream| (stream, stream.mark()));
        let named = stream.and_then(|stream| known::descriptor(stream.descriptor));
        let moved = |_| marked.map_or(0, |(stream, mark)| stream.read_since(mark));
        timed(&Row::of(call).function, call.origin, named, || forward_formatted(call), moved)
    }
}

/// For a call that moves no bytes of the program's, but may fill or empty the buffer.
pub unsafe fn plain(call: Call) -> usize {
    // SAFETY: as above.
    unsafe {
        match stream_of(call) {
            Some(stream) => beyond_buffer(call, stream, |_, _| 0),
            // `fflush(NULL)` is for all streams.
            None if call.word(0) == 0 => {
                timed(&Row::of(call).function, call.origin, known::unnamed(), || call.forward(), |_| 0)
            }
            None => call.forward(),
        }
    }
}

#[inline(always)]
fn forget(stream: Stream) {
    stream.forget_offset();
    known::forget(stream.descriptor as usize..=stream.descriptor as usize);
}

pub unsafe fn close(call: Call) -> usize {
    // SAFETY: as above.
    unsafe {
        let stream = stream_of(call);
        let named = stream.and_then(|stream| known::descriptor(stream.descriptor));
        stream.into_iter().for_each(forget);
        timed(&Row::of(call).function, call.origin, named, || call.forward(), |_| 0)
    }
}

/// It waits for the child to end.
pub unsafe fn close_pipe(call: Call) -> usize {
    // SAFETY: as above.
    unsafe {
        stream_of(call).into_iter().for_each(forget);
        let function = &Row::of(call).function;
        if !runtime::settings().is_some_and(|settings| settings.is_on(function.layer)) {
            return call.forward();
        }
        span::around(function, call.origin, Subject::NONE, || call.forward(), |_| Outcome::default())
    }
}
