//! Makes the memory of a truncated file readable again.

/// A signal handler may call it. False if the kernel refuses.
///
/// # Safety
/// The range must start at a page and lie in the mapping of a file that is only read.
pub unsafe fn put_over(start: usize, length: usize) -> bool {
    let flags = libc::MAP_PRIVATE | libc::MAP_FIXED | libc::MAP_ANONYMOUS;
    // SAFETY: the range stays readable, and its bytes could change with the file's anyway.
    unsafe { libc::mmap(start as *mut _, length, libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED }
}
