//! What unwinding must know of x86-64.

/// The numbers by which unwind tables know the stack pointer, and the two registers that may stand in for
/// it: `rbx`, which Intel's compilers use, and `rbp`.
pub const STACK_REGISTER: u64 = 7;
pub const BASE_REGISTERS: [u64; 2] = [3, 6];

pub fn code_address(return_address: usize) -> usize {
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
        "sub rsp, 24",
        ".cfi_adjust_cfa_offset 24",
        "mov [rsp + 8], rbx",
        "mov [rsp + 16], rbp",
        "mov rax, rsi",
        "lea rsi, [rsp + 8]",
        "call rax",
        "add rsp, 24",
        ".cfi_adjust_cfa_offset -24",
        "ret",
        ".cfi_endproc",
    )
}
