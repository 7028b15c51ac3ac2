//! The assembly for aarch64.

use mprof_record::IN_MPI_MARKER;

/// Where an entry has its handler.
pub const HANDLER_OFFSET: usize = 8;
/// A frame is eight registers, the marker, `x19`, the frame pointer and the return address.
pub const REGISTER_ARGUMENTS: usize = 8;
pub const RETURN_ADDRESS_WORD: usize = 11;

macro_rules! thunk {
    ($(#[$attribute:meta])* $name:ident, $entries:path, $offset:expr) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        pub extern "C" fn $name() {
            std::arch::naked_asm!(
                "adrp x9, {entries} + {offset}",
                "add x9, x9, :lo12:{entries} + {offset}",
                "ldar x16, [x9]",
                "br x16",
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
            "mprof_bind: b {bind}",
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
        "sub sp, sp, #96",
        ".cfi_def_cfa_offset 96",
        "stp x29, x30, [sp, #80]",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "add x29, sp, #80",
        "stp x0, x1, [sp]",
        "stp x2, x3, [sp, #16]",
        "stp x4, x5, [sp, #32]",
        "stp x6, x7, [sp, #48]",
        "add x10, sp, #64",
        "mov w11, #{marker_low}",
        "movk w11, #{marker_high}, lsl #16",
        "eor x10, x10, x11",
        "stp x10, x19, [sp, #64]",
        "mov x0, sp",
        "mov x1, x9",
        "ldr x10, [x9, #{handler}]",
        "blr x10",
        "str xzr, [sp, #64]",
        "ldp x29, x30, [sp, #80]",
        "add sp, sp, #96",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        marker_low = const IN_MPI_MARKER & 0xffff,
        marker_high = const IN_MPI_MARKER >> 16,
        handler = const HANDLER_OFFSET,
    )
}

#[unsafe(naked)]
pub extern "C" fn first_route() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-224]!",
        ".cfi_def_cfa_offset 224",
        ".cfi_offset x29, -224",
        ".cfi_offset x30, -216",
        "mov x29, sp",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9",
        r"str x\number, [sp, #16 + 8 * \number]",
        ".endr",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
        r"str q\number, [sp, #96 + 16 * \number]",
        ".endr",
        "mov x0, x9",
        "bl mprof_bind",
        "mov x16, x0",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
        r"ldr q\number, [sp, #96 + 16 * \number]",
        ".endr",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9",
        r"ldr x\number, [sp, #16 + 8 * \number]",
        ".endr",
        "ldp x29, x30, [sp], #224",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "br x16",
        ".cfi_endproc",
    )
}
