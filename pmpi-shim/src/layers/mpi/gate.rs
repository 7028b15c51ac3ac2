//! MPI's own states of the [gate](mprof_probe::gate), and the thread's recorder behind it.

use std::ffi::c_int;
use std::ptr::NonNull;

use mprof_probe::gate::{BUSY, Guard};
use mprof_probe::local::{Local, local};
use mprof_probe::runtime;
use mprof_record::layers::Layer;

use super::recorder::Recorder;

/// The thread is within the call that ends MPI, and the application's callbacks count.
pub const ENDING: u32 = BUSY - 1;

/// The state of the gate while a Fortran binding is on its way to this C function.
pub const fn expecting(function: u16) -> u32 {
    function as u32 + 1
}

/// The thread's recorder, if it has counted a call before.
///
/// # Safety
/// The guard must have closed a gate that was open, or expecting this call.
#[inline(always)]
pub unsafe fn known_recorder<'a>(local: &Local, _: &'a mut Guard) -> Option<&'a mut Recorder> {
    // SAFETY: only this module fills the shortcut, and the closed gate keeps nested calls away from it.
    local.shortcut.get().map(|recorder| unsafe { recorder.cast().as_mut() })
}

/// # Safety
/// As for [`known_recorder`].
#[inline(always)]
pub unsafe fn recorder<'a>(local: &Local, guard: &'a mut Guard) -> Option<&'a mut Recorder> {
    // SAFETY: the caller's promise.
    unsafe {
        if local.shortcut.get().is_none() {
            attach(guard);
        }
        known_recorder(local, guard).filter(|_| !runtime::has_stopped())
    }
}

#[cold]
unsafe fn attach(guard: &mut Guard) {
    // SAFETY: as in `recorder`.
    let recorder = unsafe { Recorder::of(Layer::Mpi, guard) };
    local().shortcut.set(recorder.map(|recorder| NonNull::from(recorder).cast()));
}

/// Runs `forward`, and lends the thread's recorder to the calls that the application makes meanwhile.
pub fn admit_callbacks(recorder: &mut Recorder, forward: impl FnOnce() -> c_int) -> c_int {
    let local = local();
    let own = local.shortcut.replace(Some(NonNull::from(recorder).cast()));
    let _guard = Guard::new(local, ENDING, BUSY);
    let result = forward();
    local.shortcut.set(local.shortcut.get().and(own));
    result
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
