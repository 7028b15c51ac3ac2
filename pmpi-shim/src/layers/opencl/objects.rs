//! Counts the references to OpenCL's objects that the program takes and gives up, to tell those that it never releases.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mprof_probe::{keeper, recorder, runtime};
use mprof_record::{Phase, handle_kind};

/// In the order of [`handle_kind::NAMES`].
#[derive(Clone, Copy)]
pub enum Kind {
    Context,
    Queue,
    Buffer,
    Sampler,
    Program,
    Kernel,
    Event,
}

const KINDS: usize = handle_kind::NAMES.len() - handle_kind::FIRST_OF_OPENCL;

static TAKEN: [AtomicU64; KINDS] = [const { AtomicU64::new(0) }; KINDS];
static RELEASED: [AtomicU64; KINDS] = [const { AtomicU64::new(0) }; KINDS];

pub fn take(kind: Kind, count: u64) {
    TAKEN[kind as usize].fetch_add(count, Relaxed);
}

pub fn release(kind: Kind) {
    RELEASED[kind as usize].fetch_add(1, Relaxed);
}

/// Destructors release objects long after `MPI_Finalize`, and those of libraries run after ours. A handler that is
/// registered now runs after them all.
pub fn at_exit() {
    unsafe extern "C" {
        fn __cxa_atexit(handler: extern "C" fn(usize), argument: usize, object: usize) -> c_int;
    }
    if TAKEN.iter().any(|taken| taken.load(Relaxed) > 0) {
        // SAFETY: our library is never unloaded.
        unsafe { __cxa_atexit(record_leaks, 0, 0) };
    }
}

extern "C" fn record_leaks(_: usize) {
    let counts = (0..KINDS).map(|kind| (kind, TAKEN[kind].load(Relaxed), RELEASED[kind].load(Relaxed)));
    let mut leaked = counts.filter(|(_, taken, released)| taken > released).peekable();
    let Some(header) =
        runtime::header().filter(|header| header.phase() == Phase::Finalized && leaked.peek().is_some())
    else {
        return;
    };
    recorder::outside_calls(|recorder| {
        for (kind, taken, released) in leaked {
            recorder.row.made[handle_kind::FIRST_OF_OPENCL + kind].set(taken);
            recorder.row.freed[handle_kind::FIRST_OF_OPENCL + kind].set(released);
        }
        runtime::contained(|| keeper::flush(&header.usage));
    });
}
