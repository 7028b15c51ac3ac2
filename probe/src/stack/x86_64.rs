//! What unwinding must know of x86-64.

/// The numbers by which unwind tables know the stack pointer, and the two registers that may stand in for
/// it: `rbx`, which Intel's compilers use, and `rbp`.
pub const STACK_REGISTER: u64 = 7;
pub const BASE_REGISTERS: [u64; 2] = [3, 6];
/// The most bytes that [`ends_with_call`] looks at.
pub const CALL_BYTES: usize = 7;

pub fn code_address(return_address: usize) -> usize {
    return_address
}

pub fn ends_with_call(code: &[u8]) -> bool {
    let from_end = |length: usize| code.len().checked_sub(length).map(|start| &code[start..]);
    let is_indirect_call = |instruction: &[u8]| {
        let [0xff, operand, rest @ ..] = instruction else { return false };
        let (mode, has_index) = (operand >> 6, operand >> 6 != 3 && operand & 7 == 4);
        let base = if has_index { rest.first().copied().unwrap_or(0) } else { *operand } & 7;
        let displacement = match mode {
            0 if base == 5 => 4,
            1 => 1,
            2 => 4,
            _ => 0,
        };
        operand >> 3 & 7 == 2 && rest.len() == usize::from(has_index) + displacement
    };
    from_end(5).is_some_and(|call| call[0] == 0xe8)
        || (2..=CALL_BYTES).filter_map(from_end).any(is_indirect_call)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_told_from_jumps_and_padding() {
        let calls: [&[u8]; 7] = [
            &[0xe8, 1, 2, 3, 4],
            &[0xff, 0xd0],
            &[0x41, 0xff, 0x14, 0x24],
            &[0xff, 0x50, 0x10],
            &[0xff, 0x15, 1, 2, 3, 4],
            &[0xff, 0x94, 0x24, 1, 2, 3, 4],
            &[0xff, 0x14, 0xc5, 1, 2, 3, 4],
        ];
        assert!(calls.iter().all(|call| ends_with_call(call)));
        let others: [&[u8]; 5] =
            [&[], &[0xff, 0xe0], &[0xe9, 1, 2, 3, 4], &[0x0f, 0x1f, 0x44, 0, 0], &[0xff, 0xd0, 0x90]];
        assert!(!others.iter().any(|code| ends_with_call(code)));
    }
}
