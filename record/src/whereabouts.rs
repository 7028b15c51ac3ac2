//! Where a thread is, as far as the layers of compute know. Both are parts of its [`crate::Thread`].

use crate::cell::{Counter, Word};

/// The call on a file, or the wait, that the thread is in.
#[derive(Debug, Default)]
#[repr(C)]
pub struct OpenCall {
    /// 0 outside such a call. It is written last, so it is the sequence lock of the rest.
    pub start: Counter,
    pub path: Word,
    pub function: Word,
    pub resource: Word,
    /// The address of the lock that it waits for; else 0.
    pub lock: Counter,
}

/// A thread's part in a parallel region. Moments are 1 + the rank's wall time less pauses, or 0 for none.
#[derive(Debug, Default)]
#[repr(C)]
pub struct TeamPlace {
    /// That of the present region, or of the last one.
    pub path: Word,
    pub working_since: Counter,
    /// These and the rest are only for a thread that starts regions.
    pub region_since: Counter,
    pub threads: Word,
    pub waiting_since: Counter,
    /// Finished waits, in all regions.
    pub waited_ticks: Counter,
}
