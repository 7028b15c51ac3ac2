//! The assembly for x86-64.

use mprof_record::IN_MPI_MARKER;

use crate::entry::{ENTRIES, Entry};

/// A frame is six registers, the marker, and the return address.
pub const REGISTER_ARGUMENTS: usize = 6;
pub const RETURN_ADDRESS_WORD: usize = 7;

macro_rules! thunk {
    ($(#[$attribute:meta])* $name:ident, $symbol:literal) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        pub extern "C" fn $name() {
            std::arch::naked_asm!("mov r11d, {}", "jmp {}", const $symbol, sym crate::arch::trampoline)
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
        "imul esi, r11d, {entry_bytes}",
        "lea rax, [rip + {entries}]",
        "add rsi, rax",
        "call [rsi]",
        "mov qword ptr [rsp + 48], 0",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
        marker = const IN_MPI_MARKER,
        entry_bytes = const size_of::<Entry>(),
        entries = sym ENTRIES,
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
