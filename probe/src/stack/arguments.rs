//! How much of a caller's frame to copy, so that a function of unknown signature finds its arguments.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Origin;
use crate::kernel;

/// A frame may hold megabytes of arrays, and the stack of a thread or a fibre may have little room left.
const MOST_ON_ANY_STACK: usize = 2 << 10;
const MOST_ON_MAIN_STACK: usize = 64 << 10;
/// The kernel maps nothing this close below the main stack, whatever its limit.
const MAIN_STACK_GAP: u64 = 128 << 20;

unsafe extern "C" {
    static __libc_stack_end: usize;
}

pub(crate) fn argument_bytes(origin: Origin, frame_bytes: usize) -> usize {
    let has_room = frame_bytes > MOST_ON_ANY_STACK && is_high_on_main_stack(origin.stack());
    frame_bytes.min(if has_room { MOST_ON_MAIN_STACK } else { MOST_ON_ANY_STACK })
}

fn is_high_on_main_stack(address: usize) -> bool {
    static LIMIT: AtomicUsize = AtomicUsize::new(0);
    if LIMIT.load(Relaxed) == 0 {
        LIMIT.store(kernel::soft_limit(libc::RLIMIT_STACK).min(MAIN_STACK_GAP) as usize, Relaxed);
    }
    // SAFETY: the loader sets it before any of our code runs.
    let depth = unsafe { __libc_stack_end }.checked_sub(address);
    depth.is_some_and(|depth| depth + MOST_ON_MAIN_STACK < LIMIT.load(Relaxed) / 2)
}
