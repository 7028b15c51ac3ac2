//! What unwinding must know of aarch64.

/// The numbers by which unwind tables know the stack pointer, and the two registers that may stand in for it.
pub const STACK_REGISTER: u64 = 31;
pub const BASE_REGISTERS: [u64; 2] = [19, 29];

/// A return address may be signed in its upper bits.
pub fn code_address(mut return_address: usize) -> usize {
    // SAFETY: this is `xpaclri`, which changes only that register, and is a no-op on older processors.
    unsafe { std::arch::asm!("hint #7", inout("x30") return_address, options(nomem, nostack, pure)) };
    return_address
}

/// Calls `work(context, origin)`, with the three words of an [`super::Origin`] on the stack.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn call_with_origin(
    context: *mut (),
    work: unsafe extern "C-unwind" fn(*mut (), usize),
) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "sub sp, sp, #32",
        ".cfi_def_cfa_offset 32",
        "stp x29, x30, [sp, #16]",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "add x29, sp, #16",
        "str x19, [sp, #8]",
        "mov x9, x1",
        "add x1, sp, #8",
        "blr x9",
        "ldp x29, x30, [sp, #16]",
        "add sp, sp, #32",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}
