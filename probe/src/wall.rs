//! Whether the rank's wall time is running, and what the kernel had counted at its ends.

use std::ffi::CStr;
use std::io::Read;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use mprof_record::ThreadTimes;

use crate::kernel::{self, Descriptor, call};

static NEVER: AtomicBool = AtomicBool::new(false);
static SWITCH: AtomicPtr<AtomicBool> = AtomicPtr::new((&raw const NEVER).cast_mut());

/// False before MPI has started, in a pause, after the end, and in a forked child.
#[inline(always)]
pub fn is_running() -> bool {
    // SAFETY: it points to a static, or to a page that is never unmapped.
    unsafe { &*SWITCH.load(Ordering::Acquire) }.load(Ordering::Relaxed)
}

pub fn set_running(is_running: bool) {
    let mut switch = SWITCH.load(Ordering::Acquire);
    if std::ptr::eq(switch, &NEVER) {
        let Some(page) = is_running.then(page_that_forks_wipe).flatten() else { return };
        switch = page as *mut AtomicBool;
        SWITCH.store(switch, Ordering::Release);
    }
    // SAFETY: as in `is_running`.
    unsafe { &*switch }.store(is_running, Ordering::Relaxed);
}

static ON_END: OnceLock<fn()> = OnceLock::new();

/// Has `gather` called by [`gather_last_figures`].
pub fn on_end(gather: fn()) {
    let _ = ON_END.set(gather);
}

/// For the layer that ends the wall time, unless the job is failing.
pub fn gather_last_figures() {
    ON_END.get().into_iter().for_each(|gather| gather());
}

/// A child may call `close` before our handler for forks has run, and a bare `clone` runs none.
fn page_that_forks_wipe() -> Option<usize> {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the kernel picks the address, and the advice concerns only that page.
    unsafe {
        let page = call(libc::SYS_mmap, [0, 1, access as usize, kind as usize, usize::MAX, 0]).ok()?;
        let _ = call(libc::SYS_madvise, [page, 1, libc::MADV_WIPEONFORK as usize]);
        Some(page)
    }
}

/// Stores those of the calling thread.
#[inline(never)]
pub fn store_times(times: &ThreadTimes) {
    let Some(runnable_ns) = second_word_of(c"/proc/thread-self/schedstat") else { return };
    let usage = kernel::usage(libc::RUSAGE_THREAD);
    let [user_ns, system_ns] = [usage.ru_utime, usage.ru_stime].map(kernel::nanoseconds);
    times.cpu_ns.set(user_ns + system_ns);
    times.system_ns.set(system_ns);
    times.runnable_ns.set(runnable_ns);
    times.voluntary_switches.set(usage.ru_nvcsw as u64);
    times.thread_id.publish(kernel::thread_id().into());
}

/// By the whole process so far.
pub fn bytes_read() -> Option<u64> {
    second_word_of(c"/proc/self/io")
}

fn second_word_of(path: &CStr) -> Option<u64> {
    let mut text = [0; 64];
    let length = Descriptor::open_to_read(path).ok()?.read(&mut text).ok()?;
    str::from_utf8(&text[..length]).ok()?.split_ascii_whitespace().nth(1)?.parse().ok()
}
