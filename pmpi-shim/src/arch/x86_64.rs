//! The assembly for x86-64.

use mprof_record::IN_MPI_MARKER;

use crate::entry::{self, Entry};

/// A frame is six registers, the marker, and the return address.
pub const REGISTER_ARGUMENTS: usize = 6;
pub const RETURN_ADDRESS_WORD: usize = 7;

macro_rules! thunk {
    ($(#[$attribute:meta])* $name:ident, $symbol:literal) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        pub extern "C" fn $name() {
            std::arch::naked_asm!(
                "lea r11, [rip + {entries} + {offset}]",
                "jmp [r11]",
                entries = sym crate::entry::ENTRIES,
                offset = const $symbol * size_of::<crate::entry::Entry>(),
            )
        }
    };
}

#[unsafe(naked)]
pub extern "C" fn trampoline() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "lea rax, [rsp + 48]",
        "xor rax, {marker}",
        "mov [rsp + 48], rax",
        "mov rdi, rsp",
        "mov rsi, r11",
        "call [r11 + {handler}]",
        "mov qword ptr [rsp + 48], 0",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
        marker = const IN_MPI_MARKER,
        handler = const Entry::HANDLER_OFFSET,
    )
}

#[unsafe(naked)]
pub extern "C" fn first_route() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r11",
        r"push \register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "sub rsp, 136",
        ".cfi_adjust_cfa_offset 136",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
        r"movups [rsp + 16 * \number], xmm\number",
        ".endr",
        "mov rdi, r11",
        "call {bind}",
        "mov r10, rax",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
        r"movups xmm\number, [rsp + 16 * \number]",
        ".endr",
        "add rsp, 136",
        ".cfi_adjust_cfa_offset -136",
        ".irp register, r11, rax, r9, r8, rcx, rdx, rsi, rdi",
        r"pop \register",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        "jmp r10",
        ".cfi_endproc",
        bind = sym entry::bind,
    )
}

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
        before = sym crate::loader_hooks::before_dlsym,
    )
}

#[inline(always)]
pub fn local_address() -> *const u8 {
    let address;
    // SAFETY: this is the standard sequence for a variable in static thread-local storage.
    unsafe {
        std::arch::asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + mprof_local@GOTTPOFF]",
            out(reg) address,
            options(nostack, pure, nomem),
        );
    }
    address
}
