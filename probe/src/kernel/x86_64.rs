//! System calls on x86-64.

use std::arch::asm;
use std::ffi::{c_int, c_long};

#[inline(always)]
pub unsafe fn trap(number: c_long, words: [usize; 6]) -> isize {
    let result;
    // SAFETY: the caller answers for the call itself. It changes only these registers.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") words[0], in("rsi") words[1], in("rdx") words[2],
            in("r10") words[3], in("r8") words[4], in("r9") words[5],
            lateout("rcx") _, lateout("r11") _,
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
            "syscall",
            "test rax, rax",
            "jnz 2f",
            "mov rdi, r12",
            "call r13",
            "mov edi, eax",
            "mov eax, {exit}",
            "syscall",
            "2:",
            exit = const libc::SYS_exit,
            inlateout("rax") libc::SYS_clone => result,
            in("rdi") flags, in("rsi") stack_end, in("r12") argument, in("r13") start,
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}
