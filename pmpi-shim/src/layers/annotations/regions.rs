//! What all kinds of annotation do to a thread's regions.

use std::ffi::{CStr, c_char};

use mprof_probe::local::local;
use mprof_probe::recorder::{self, Recorder};
use mprof_probe::{keeper, runtime};
use mprof_record::Phase;

/// A region may begin before MPI does, so this makes the record if it must.
pub fn with_recorder(work: impl FnOnce(&mut Recorder)) {
    if runtime::contained(runtime::create_record).flatten().is_some() {
        recorder::outside_calls(|recorder| _ = runtime::contained(|| work(recorder)));
    }
}

/// Runs as the process exits.
pub fn note_open_regions() {
    let Some(header) = runtime::header().filter(|header| header.phase() == Phase::Finalized) else { return };
    if local().row.get().is_some() {
        with_recorder(|recorder| {
            if recorder.close_regions() {
                keeper::flush(&header.usage);
            }
        });
    }
}

/// # Safety
/// `name` is null, or a C string.
pub unsafe fn text<'a>(name: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if name.is_null() { &[] } else { unsafe { CStr::from_ptr(name) }.to_bytes() }
}

pub fn begin(name: &[u8]) {
    with_recorder(|recorder| recorder.begin_region(if name.is_empty() { b"unnamed" } else { name }));
}

pub fn end_innermost() {
    with_recorder(|recorder| recorder.end_region(None));
}
