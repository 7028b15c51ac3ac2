//! Decides whether a call is the application's own, so that each second belongs to one layer.
//!
//! The gate is a word of the thread's. Each call keeps the state that it found in a [`Guard`] on the
//! thread's own stack, so calls can nest as deeply as they like.

use std::sync::atomic::{Ordering, compiler_fence};

use crate::kernel;
use crate::local::{Local, local};

/// The thread is in the application's code.
pub const OPEN: u32 = 0;
/// The thread is within a call that blocks, or within our own code, and its recorder is in use. Further
/// calls are a library's, a callback's or a signal handler's. A layer may have states of its own between
/// these two, in which the recorder is free.
pub const BUSY: u32 = u32::MAX;

/// As [`BUSY`], for the few steps around a call from which a signal handler may rightly jump away.
const BRIEF: u32 = BUSY - 2;

#[inline(always)]
pub fn is_open() -> bool {
    local().gate.get() == OPEN
}

/// Holds the gate in a state until it is dropped, which an exception from an error handler does too.
pub struct Guard {
    local: &'static Local,
    afterwards: u32,
}

impl Guard {
    #[inline(always)]
    pub fn new(local: &'static Local, meanwhile: u32, afterwards: u32) -> Self {
        local.gate.set(meanwhile);
        // A signal handler must find the gate closed before we touch the recorder.
        compiler_fence(Ordering::SeqCst);
        Self { local, afterwards }
    }

    /// Ends the guard, with the gate in another state than was planned.
    #[inline(always)]
    pub fn leave_as(mut self, afterwards: u32) {
        self.afterwards = afterwards;
    }

    /// Closes the gate, if it is open.
    #[inline(always)]
    pub fn if_open() -> Option<Self> {
        let local = local();
        (local.gate.get() == OPEN).then(|| Self::new(local, BUSY, OPEN))
    }

    /// As [`Self::if_open`], but [`note_jump`] opens it again. So all work that takes a lock or allocates must
    /// run under [`Uninterrupted`].
    #[inline(always)]
    pub fn briefly() -> Option<Self> {
        let local = local();
        (local.gate.get() == OPEN).then(|| Self::new(local, BRIEF, OPEN))
    }
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        compiler_fence(Ordering::SeqCst);
        self.local.gate.set(self.afterwards);
    }
}

/// The thread is about to `longjmp`, perhaps out of a call or out of our own steps around one.
pub fn note_jump() {
    let local = local();
    if local.gate.get() == BRIEF {
        local.gate.set(OPEN);
    }
    local.row.get().inspect(|row| row.open_call.start.set(0));
}

/// Keeps the calling thread's signal handlers away from work with locks, until it is dropped. A handler may call
/// `write`, or jump away.
pub struct Uninterrupted(Option<(u32, u64)>);

impl Uninterrupted {
    #[inline(never)]
    pub fn begin() -> Self {
        let local = local();
        Self(match local.gate.get() {
            OPEN => Some((local.gate.replace(BUSY), u64::MAX)),
            BRIEF => {
                let blocked = kernel::block_signals(u64::MAX);
                Some((local.gate.replace(BUSY), blocked))
            }
            _ => None,
        })
    }
}

impl Drop for Uninterrupted {
    #[inline(never)]
    fn drop(&mut self) {
        let Some((state, blocked)) = self.0 else { return };
        local().gate.set(state);
        if state == BRIEF {
            kernel::block_signals(blocked);
        }
    }
}
