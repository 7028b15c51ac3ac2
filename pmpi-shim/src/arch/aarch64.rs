//! The assembly for aarch64.

use mprof_record::IN_MPI_MARKER;

use crate::entry::{self, Entry};

/// A frame is eight registers, the marker, padding, the frame pointer and the return address.
pub const REGISTER_ARGUMENTS: usize = 8;
pub const RETURN_ADDRESS_WORD: usize = 11;

macro_rules! thunk {
    ($(#[$attribute:meta])* $name:ident, $symbol:literal) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        pub extern "C" fn $name() {
            std::arch::naked_asm!(
                "adrp x9, {entries} + {offset}",
                "add x9, x9, :lo12:{entries} + {offset}",
                "ldar x16, [x9]",
                "br x16",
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
        "str x10, [sp, #64]",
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
        handler = const Entry::HANDLER_OFFSET,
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
        "bl {bind}",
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
        bind = sym entry::bind,
    )
}

#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn dlsym() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-32]!",
        ".cfi_def_cfa_offset 32",
        ".cfi_offset x29, -32",
        ".cfi_offset x30, -24",
        "mov x29, sp",
        "stp x0, x1, [sp, #16]",
        "bl {before}",
        "mov x16, x0",
        "ldp x0, x1, [sp, #16]",
        "ldp x29, x30, [sp], #32",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "br x16",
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
            "mrs {address}, tpidr_el0",
            "adrp {offset}, :gottprel:mprof_local",
            "ldr {offset}, [{offset}, #:gottprel_lo12:mprof_local]",
            "add {address}, {address}, {offset}",
            address = out(reg) address,
            offset = out(reg) _,
            options(nostack, pure, nomem),
        );
    }
    address
}
