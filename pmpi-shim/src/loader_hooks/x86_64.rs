//! `dlsym` for x86-64. It jumps to the real one, which looks at who calls it.

use super::hooks::before_dlsym;

#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn dlsym() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        ".irp register, rdi, rsi, rdx",
        r"push \register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "call {before}",
        ".irp register, rdx, rsi, rdi",
        r"pop \register",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        "jmp rax",
        ".cfi_endproc",
        before = sym before_dlsym,
    )
}
