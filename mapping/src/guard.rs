//! For files that another crate maps, at addresses that we never learn.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::zeros;

struct Setup {
    page_bytes: usize,
    earlier_action: libc::sigaction,
}

static SETUP: OnceLock<Setup> = OnceLock::new();

thread_local! {
    static IS_GUARDED: AtomicBool = const { AtomicBool::new(false) };
    static HAS_FAULTED: AtomicBool = const { AtomicBool::new(false) };
}

/// `None` if `read` met the end of a truncated file. That part reads as zeros from then on, so drop the mapping.
/// `read` must write to no mapped file.
pub fn guarded<T>(read: impl FnOnce() -> T) -> Option<T> {
    SETUP.get_or_init(install_handler);
    IS_GUARDED.with(|flag| flag.store(true, SeqCst));
    let result = read();
    IS_GUARDED.with(|flag| flag.store(false, SeqCst));
    (!HAS_FAULTED.with(|flag| flag.swap(false, SeqCst))).then_some(result)
}

fn install_handler() -> Setup {
    // SAFETY: all zeros are a valid `sigaction`, and the handler has the form that `SA_SIGINFO` asks for.
    unsafe {
        let [mut action, mut earlier_action]: [libc::sigaction; 2] = std::mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &action, &mut earlier_action);
        Setup { page_bytes: libc::sysconf(libc::_SC_PAGESIZE) as usize, earlier_action }
    }
}

extern "C" fn handle(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
    // Another thread is about to finish the setup, and the fault comes again.
    let Some(Setup { page_bytes, earlier_action }) = SETUP.get() else { return };
    if info.si_code == libc::BUS_ADRERR && IS_GUARDED.with(|flag| flag.load(SeqCst)) {
        HAS_FAULTED.with(|flag| flag.store(true, SeqCst));
        // SAFETY: this code comes with an address in a mapped file, which a guarded thread only reads.
        if unsafe { zeros::put_over(info.si_addr().addr() & !(page_bytes - 1), *page_bytes) } {
            return;
        }
    }
    // SAFETY: the action is the one that was in force. It gets the signal once this handler has returned.
    unsafe {
        libc::sigaction(signal, earlier_action, std::ptr::null_mut());
        libc::raise(signal);
    }
}
