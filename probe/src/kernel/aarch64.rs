//! System calls on aarch64.

use std::arch::asm;
use std::ffi::{c_int, c_long};

#[inline(always)]
pub unsafe fn trap(number: c_long, words: [usize; 6]) -> isize {
    let result;
    // SAFETY: the caller answers for the call itself. It changes only this register.
    unsafe {
        asm!(
            "svc 0",
            in("x8") number,
            inlateout("x0") words[0] => result,
            in("x1") words[1], in("x2") words[2], in("x3") words[3], in("x4") words[4], in("x5") words[5],
            options(nostack),
        );
    }
    result
}

pub unsafe fn clone(
    flags: usize,
    stack_end: usize,
    start: extern "C" fn(usize) -> c_int,
    argument: usize,
) -> isize {
    let result;
    // SAFETY: the child stays on the stack that the caller gives, and never leaves this block.
    unsafe {
        asm!(
            "svc 0",
            "cbnz x0, 2f",
            "mov x0, x9",
            "blr x10",
            "mov x8, #{exit}",
            "svc 0",
            "2:",
            exit = const libc::SYS_exit,
            in("x8") libc::SYS_clone,
            inlateout("x0") flags => result,
            in("x1") stack_end, in("x9") argument, in("x10") start,
            options(nostack),
        );
    }
    result
}
