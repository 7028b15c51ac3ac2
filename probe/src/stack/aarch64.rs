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
