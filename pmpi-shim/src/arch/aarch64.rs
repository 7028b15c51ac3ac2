//! The assembly for aarch64.

use mprof_record::IN_MPI_MARKER;

use crate::entry::{ENTRIES, Entry};

/// A frame is eight registers, the marker, padding, the frame pointer and the return address.
pub const REGISTER_ARGUMENTS: usize = 8;
pub const RETURN_ADDRESS_WORD: usize = 11;

macro_rules! thunk {
    ($(#[$attribute:meta])* $name:ident, $symbol:literal) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        pub extern "C" fn $name() {
            std::arch::naked_asm!("mov w9, #{}", "b {}", const $symbol, sym crate::arch::trampoline)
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
        "adrp x1, {entries}",
        "add x1, x1, :lo12:{entries}",
        "mov w10, #{entry_bytes}",
        "umaddl x1, w9, w10, x1",
        "ldar x10, [x1]",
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
