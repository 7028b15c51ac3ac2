//! What unwinding must know of x86-64.

/// The numbers by which unwind tables know the stack pointer, and the two registers that may stand in for
/// it: `rbx`, which Intel's compilers use, and `rbp`.
pub const STACK_REGISTER: u64 = 7;
pub const BASE_REGISTERS: [u64; 2] = [3, 6];

pub fn code_address(return_address: usize) -> usize {
    return_address
}
