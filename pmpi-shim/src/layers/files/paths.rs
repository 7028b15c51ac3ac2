//! The handlers of calls that take a path. A row's positions are those of its path and of its directory, which are
//! the same where it has no directory.
//!
//! Each must be given the program's own call, through the wrapper of a fitting row.

use std::ffi::c_int;

use mprof_probe::span::{self, Outcome, Subject};
use mprof_probe::thunks::Call;

use super::buffer::Stream;
use super::known;
use super::names::Named;
use super::timing::timed;
use crate::layers::imports::Row;

#[inline(never)]
unsafe fn on_path(call: Call) -> (usize, Option<Named>) {
    // SAFETY: the promise that this module asks for.
    unsafe {
        let row = Row::of(call);
        let [path, directory] = row.positions;
        let directory = if directory == path { libc::AT_FDCWD } else { call.word(directory) as c_int };
        let named = known::path(directory, call.word(path));
        (timed(&row.function, call.origin, named, || call.forward(), |_| 0), named)
    }
}

pub unsafe fn plain(call: Call) -> usize {
    // SAFETY: as above.
    unsafe { on_path(call) }.0
}

pub unsafe fn open(call: Call) -> usize {
    // SAFETY: as above.
    let (result, named) = unsafe { on_path(call) };
    known::note_opened(result as c_int, named);
    result
}

pub unsafe fn open_stream(call: Call) -> usize {
    // SAFETY: as above, and the result is a stream or null.
    unsafe {
        let (result, named) = on_path(call);
        if let Some(stream) = Stream::at(result) {
            stream.forget_offset();
            known::note_opened(stream.descriptor, named);
        }
        result
    }
}

/// `descriptor_of` reads the result of a call that makes up its file's name.
#[inline(always)]
unsafe fn make(call: Call, descriptor_of: impl FnOnce(usize) -> c_int) -> usize {
    // SAFETY: as above.
    let function = unsafe { &Row::of(call).function };
    let subject = known::unnamed().map(|Named { resource, .. }| Subject { resource, ..Subject::NONE });
    let span = subject.and_then(|subject| span::enter(function, call.origin, subject));
    // SAFETY: as above.
    let result = unsafe { call.forward() };
    let descriptor = descriptor_of(result);
    known::note_opened(descriptor, None);
    if let Some(mut span) = span {
        if let Some(named) = known::descriptor(descriptor) {
            span = span.on(named.resource);
        }
        span.leave(Outcome::default());
    }
    result
}

pub unsafe fn open_temporary(call: Call) -> usize {
    // SAFETY: as above.
    unsafe { make(call, |result| result as c_int) }
}

pub unsafe fn open_temporary_stream(call: Call) -> usize {
    // SAFETY: as above, and the result is a stream or null.
    unsafe { make(call, |result| Stream::at(result).map_or(-1, |stream| stream.descriptor)) }
}

pub unsafe fn change_directory(call: Call) -> usize {
    // SAFETY: as above.
    let result = unsafe { call.forward() };
    known::note_move();
    result
}
