//! The handlers of calls on descriptors. The first position of each row is that of its descriptor.
//!
//! Each must be given the program's own call, through the wrapper of a fitting row.

use std::ffi::c_int;

use mprof_probe::thunks::Call;
use mprof_record::layers::{Function, Layer};

use super::known;
use super::timing::{count_of, timed, timed_on_file, untimed};
use crate::layers::imports::Row;

static SOURCES: [Function; 2] = [
    Layer::Files.function_named("sendfile (source)"),
    Layer::Files.function_named("copy_file_range (source)"),
];

#[inline(always)]
unsafe fn on_descriptor(call: Call, moved: impl FnOnce(usize) -> usize) -> usize {
    // SAFETY: the promise that this module asks for.
    unsafe {
        let row = Row::of(call);
        timed(
            &row.function,
            call.origin,
            known::descriptor(call.word(row.positions[0]) as c_int),
            || call.forward(),
            moved,
        )
    }
}

/// The descriptor is the first argument.
#[inline(always)]
pub unsafe fn transfer(call: Call) -> usize {
    // SAFETY: as above.
    unsafe {
        match known::known_file(call.word(0) as c_int) {
            Some(resource) => timed_on_file(Row::of(call).function, call.origin, resource, || call.forward()),
            None => any_transfer(call),
        }
    }
}

#[inline(never)]
unsafe fn any_transfer(call: Call) -> usize {
    // SAFETY: as above.
    unsafe { on_descriptor(call, count_of) }
}

pub unsafe fn plain(call: Call) -> usize {
    // SAFETY: as above.
    unsafe { on_descriptor(call, |_| 0) }
}

/// The second position is that of the source. The time is the destination's.
pub unsafe fn copy(call: Call) -> usize {
    // SAFETY: as above.
    let (row, result) = unsafe { (Row::of(call), any_transfer(call)) };
    let source = known::descriptor(call.word(row.positions[1]) as c_int);
    untimed(&SOURCES[usize::from(row.positions[1] == 0)], call.origin, source, count_of(result));
    result
}

/// Only the commands that wait for a lock on the file are counted.
pub unsafe fn control(call: Call) -> usize {
    let waits = matches!(call.word(1) as c_int, libc::F_SETLKW | libc::F_OFD_SETLKW);
    // SAFETY: as above.
    unsafe { if waits { plain(call) } else { call.forward() } }
}

/// For a call whose file is unknown.
pub unsafe fn unnamed(call: Call) -> usize {
    // SAFETY: as above.
    unsafe { timed(&Row::of(call).function, call.origin, known::unnamed(), || call.forward(), |_| 0) }
}

/// Some programs close every possible number, so one that they have not used is not looked up.
pub unsafe fn close(call: Call) -> usize {
    let descriptor = call.word(0) as u32;
    let named = known::known_descriptor(descriptor as c_int);
    // Another thread may get the number the moment that it is free.
    known::forget(descriptor as usize..=descriptor as usize);
    // SAFETY: as above.
    unsafe { timed(&Row::of(call).function, call.origin, named, || call.forward(), |_| 0) }
}

/// The descriptors from the first position to the second stand for other files afterwards, or for none.
pub unsafe fn replace(call: Call) -> usize {
    // SAFETY: as above.
    let ([first, last], result) = unsafe { (Row::of(call).positions, call.forward()) };
    known::forget(call.word(first) as u32 as usize..=call.word(last) as u32 as usize);
    result
}

pub unsafe fn close_from(call: Call) -> usize {
    known::forget(call.word(0) as u32 as usize..=usize::MAX);
    // SAFETY: as above.
    unsafe { call.forward() }
}

pub unsafe fn close_directory(call: Call) -> usize {
    // SAFETY: as above. `dirfd` reads one field, as the real function is about to.
    unsafe {
        if call.word(0) != 0 {
            let descriptor = libc::dirfd(call.word(0) as *mut _) as usize;
            known::forget(descriptor..=descriptor);
        }
        call.forward()
    }
}
