//! The parts of the preloaded library that know nothing of MPI.
//!
//! All of this runs on the application's threads. So it reaches no cancellation point, takes no lock that
//! the application may hold, needs little stack, and calls nothing that another tool may have wrapped.

pub mod bytes;
pub mod daemon;
pub mod heap;
pub mod hint;
pub mod index;
pub mod kernel;
mod keys;
pub mod loader;
pub mod python;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Recording stops after a panic, so a poisoned lock guards nothing that is still trusted.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
