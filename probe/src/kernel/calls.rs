//! The system calls themselves.

use std::ffi::{CStr, c_int, c_long};
use std::io;

use super::machine;

#[inline(always)]
fn checked(result: isize) -> io::Result<usize> {
    match result {
        -4095..0 => Err(io::Error::from_raw_os_error(-result as i32)),
        _ => Ok(result as usize),
    }
}

/// # Safety
/// The words must be what the kernel expects for this call.
#[inline(always)]
pub unsafe fn call<const N: usize>(number: c_long, words: [usize; N]) -> io::Result<usize> {
    // SAFETY: the caller's promise.
    checked(unsafe { machine::trap(number, std::array::from_fn(|at| if at < N { words[at] } else { 0 })) })
}

/// Starts a process that runs `start(argument)` on the stack that ends at `stack_end`. The result is its exit status.
///
/// # Safety
/// If it shares our memory, it has no thread-local storage of its own, and must make only bare system calls.
pub unsafe fn clone(
    flags: c_int,
    stack_end: usize,
    start: extern "C" fn(usize) -> c_int,
    argument: usize,
) -> io::Result<usize> {
    // SAFETY: the caller's promise.
    checked(unsafe { machine::clone(flags as usize, stack_end, start, argument) })
}

/// The word for an argument that the kernel reads.
pub fn address<T: ?Sized>(value: &T) -> usize {
    std::ptr::from_ref(value).cast::<u8>().expose_provenance()
}

/// The word for an argument that the kernel writes.
pub fn place<T: ?Sized>(value: &mut T) -> usize {
    std::ptr::from_mut(value).cast::<u8>().expose_provenance()
}

pub fn process_id() -> u32 {
    // SAFETY: the call takes no arguments.
    unsafe { call(libc::SYS_getpid, []) }.unwrap_or(0) as u32
}

pub fn thread_id() -> u32 {
    // SAFETY: the call takes no arguments.
    unsafe { call(libc::SYS_gettid, []) }.unwrap_or(0) as u32
}

/// Sleeps for a tenth of a millisecond.
pub fn nap() {
    // SAFETY: the pointer is to a live time.
    let _ = unsafe { call(libc::SYS_nanosleep, [address(&libc::timespec { tv_sec: 0, tv_nsec: 100_000 })]) };
}

/// Whether reading an aligned word would not fault. Unlike the calls that read memory, this one is never forbidden.
#[cold]
pub fn is_readable(place: usize) -> bool {
    let operation = (libc::FUTEX_CMP_REQUEUE | libc::FUTEX_PRIVATE_FLAG) as usize;
    // SAFETY: the call compares the word with 0, and then wakes and moves no waiter.
    let result = unsafe { call(libc::SYS_futex, [place, operation, 0, 0, place, 0]) };
    result.map_or_else(|error| error.raw_os_error() == Some(libc::EAGAIN), |_| true)
}

pub fn soft_limit(resource: libc::__rlimit_resource_t) -> u64 {
    let mut limits = [libc::RLIM_INFINITY; 2];
    // SAFETY: `limits` has the layout of the result.
    let _ = unsafe { call(libc::SYS_prlimit64, [0, resource as usize, 0, place(&mut limits)]) };
    limits[0]
}

pub(super) fn status_at(directory: c_int, path: &CStr, flags: c_int) -> Option<libc::stat> {
    // SAFETY: zeroes are a valid `stat`, which has the kernel's layout on both architectures.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        let words = [directory as usize, address(path), place(&mut status), flags as usize];
        call(libc::SYS_newfstatat, words).ok().map(|_| status)
    }
}

/// A file's size, and the time of its last change in nanoseconds.
pub fn size_and_time(path: &CStr) -> Option<(u64, u64)> {
    let file = status_at(libc::AT_FDCWD, path, 0)?;
    let nanoseconds =
        (file.st_mtime as u64).wrapping_mul(1_000_000_000).wrapping_add(file.st_mtime_nsec as u64);
    Some((file.st_size as u64, nanoseconds))
}

pub fn nanoseconds(time: libc::timeval) -> u64 {
    time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000
}

/// Blocks these signals in the calling thread, and gives those that were blocked before.
pub fn block_signals(signals: u64) -> u64 {
    let mut before = 0_u64;
    let words = [libc::SIG_SETMASK as usize, address(&signals), place(&mut before), size_of::<u64>()];
    // SAFETY: both pointers are to sets of the kernel's size.
    let _ = unsafe { call(libc::SYS_rt_sigprocmask, words) };
    before
}

/// The resources that this process or thread has used.
pub fn usage(whose: c_int) -> libc::rusage {
    // SAFETY: zeroes are a valid `rusage`, which the call fills.
    unsafe {
        let mut figures: libc::rusage = std::mem::zeroed();
        let _ = call(libc::SYS_getrusage, [whose as usize, place(&mut figures)]);
        figures
    }
}
