//! The assembly for x86-64.

use mprof_record::IN_MPI_MARKER;

/// Where an entry has its handler.
pub const HANDLER_OFFSET: usize = 8;
/// A frame is six registers, the marker, `rbx`, `rbp` and the return address.
pub const REGISTER_ARGUMENTS: usize = 6;
pub const RETURN_ADDRESS_WORD: usize = 9;

macro_rules! thunk {
    ($(#[$attribute:meta])* $name:ident, $entries:path, $offset:expr) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        pub extern "C" fn $name() {
            std::arch::naked_asm!(
                "lea r11, [rip + {entries} + {offset}]",
                "jmp [r11]",
                entries = sym $entries,
                offset = const $offset,
            )
        }
    };
}

/// Names the function that [`first_route`] calls. That function knows all handlers, which know this module.
macro_rules! bind_with {
    ($bind:path) => {
        std::arch::global_asm!(
            ".pushsection .text.mprof_bind,\"ax\",@progbits",
            ".balign 4",
            ".globl mprof_bind",
            ".hidden mprof_bind",
            "mprof_bind: jmp {bind}",
            ".popsection",
            bind = sym $bind,
        );
    };
}

/// Its section is [`mprof_record::MPI_SECTION`].
#[unsafe(naked)]
#[unsafe(link_section = "mprof_mpi")]
pub extern "C" fn trampoline() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "sub rsp, 72",
        ".cfi_adjust_cfa_offset 72",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "lea rax, [rsp + 48]",
        "xor rax, {marker}",
        "mov [rsp + 48], rax",
        "mov [rsp + 56], rbx",
        "mov [rsp + 64], rbp",
        "mov rdi, rsp",
        "mov rsi, r11",
        "call [r11 + {handler}]",
        "mov qword ptr [rsp + 48], 0",
        "add rsp, 72",
        ".cfi_adjust_cfa_offset -72",
        "ret",
        ".cfi_endproc",
        marker = const IN_MPI_MARKER,
        handler = const HANDLER_OFFSET,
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
        "call mprof_bind",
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
    )
}
