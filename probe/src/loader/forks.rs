//! Keeps `fork` apart from our use of the loader's list. A child that inherited the list's lock, or one of
//! ours that is taken within it, would hang in its next `dlopen`.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use crate::kernel;

/// The other side may itself be waiting for us, so each wait gives up after this many naps.
const MOST_NAPS: usize = 2000;

static USERS: AtomicU32 = AtomicU32::new(0);
static FORKS: AtomicU32 = AtomicU32::new(0);

fn await_none(count: &AtomicU32) {
    (0..MOST_NAPS).take_while(|_| count.load(SeqCst) != 0).for_each(|_| kernel::nap());
}

/// Runs `work` while no thread forks.
pub fn apart<T>(work: impl FnOnce() -> T) -> T {
    USERS.fetch_add(1, SeqCst);
    if FORKS.load(SeqCst) != 0 {
        USERS.fetch_sub(1, SeqCst);
        await_none(&FORKS);
        USERS.fetch_add(1, SeqCst);
    }
    let result = work();
    USERS.fetch_sub(1, SeqCst);
    result
}

extern "C" fn before() {
    FORKS.fetch_add(1, SeqCst);
    await_none(&USERS);
}

extern "C" fn in_parent() {
    FORKS.fetch_sub(1, SeqCst);
}

extern "C" fn in_child() {
    FORKS.store(0, SeqCst);
    USERS.store(0, SeqCst);
}

pub fn watch() {
    // SAFETY: the handlers only count and sleep, which is allowed around a fork.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}
