//! Tells from x86-64 machine code whether the arithmetic around an instruction is vectorised, and whether it is optimised.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

/// A sample lands after the instruction that took the time, so the next few are weighed too, around their loop.
const INSTRUCTIONS: usize = 16;
/// How much code [`arithmetic_at`] wants on either side.
pub const REACH_BYTES: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Vector,
    /// On one floating-point number at a time.
    Scalar,
    /// Moves, branches, and arithmetic on single whole numbers.
    Neither,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code {
    pub arithmetic: Arithmetic,
    /// It keeps its variables on the stack although registers are free, as a compiler does only with `-O0`.
    pub is_unoptimised: bool,
}

/// `code` begins at the address `start`.
pub fn arithmetic_at(code: &[u8], start: u64, mut address: u64) -> Code {
    let (mut counts, mut on_stack, mut needs_registers) = ([0; 3], 0, false);
    for _ in 0..INSTRUCTIONS {
        let Some(rest) = address.checked_sub(start).and_then(|at| code.get(at as usize..)) else { break };
        let instruction = Decoder::with_ip(64, rest, address, DecoderOptions::NONE).decode();
        counts[of_instruction(&instruction) as usize] += 1;
        on_stack += i32::from(uses_local_variable(&instruction));
        needs_registers |= uses_further_register(&instruction);
        let target = (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64());
        address = match (instruction.mnemonic(), target) {
            (Mnemonic::INVALID | Mnemonic::Ret | Mnemonic::Call, _) | (Mnemonic::Jmp, None) => break,
            (Mnemonic::Jmp, Some(target)) => target,
            (_, Some(target)) if target <= address => target,
            _ => instruction.next_ip(),
        };
    }
    let arithmetic = match counts {
        [0, 0, _] => Arithmetic::Neither,
        [vector, scalar, _] if vector >= scalar => Arithmetic::Vector,
        _ => Arithmetic::Scalar,
    };
    Code {
        arithmetic,
        is_unoptimised: !needs_registers && on_stack > 0 && 6 * on_stack >= counts.iter().sum(),
    }
}

fn uses_local_variable(instruction: &Instruction) -> bool {
    instruction.memory_base() == Register::RBP && (instruction.memory_displacement64() as i64) < 0
}

/// Unoptimised code hardly gets beyond the first few of each kind.
fn uses_further_register(instruction: &Instruction) -> bool {
    use Register::*;
    let operands = (0..instruction.op_count()).map(|operand| instruction.op_register(operand));
    let mut registers = operands.chain([instruction.memory_base(), instruction.memory_index()]);
    registers
        .any(|register| [R10D..=R15D, R10..=R15, XMM5..=ZMM31].iter().any(|range| range.contains(&register)))
}

/// Mnemonics are regular: `vfmadd231pd` is packed, `mulsd` scalar, `paddd` packed whole numbers, `fmul` the x87's.
fn of_instruction(instruction: &Instruction) -> Arithmetic {
    let name = format!("{:?}", instruction.mnemonic()).to_lowercase();
    let name = name.strip_prefix('v').unwrap_or(&name);
    let ends_with = |endings: [&str; 3]| endings.iter().any(|ending| name.ends_with(ending));
    match ["add", "sub", "mul", "div", "sqrt", "min", "max", "rcp"].iter().any(|verb| name.contains(verb)) {
        true if name.starts_with('p') || ends_with(["pd", "ps", "ph"]) => Arithmetic::Vector,
        true if name.starts_with('f') || ends_with(["sd", "ss", "sh"]) => Arithmetic::Scalar,
        _ => Arithmetic::Neither,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its body, then `add rax, 8`, `cmp rax, rdx` and a `jne` to its start, followed by a scalar addition.
    fn at_the_end_of_a_loop(body: &[u8]) -> Arithmetic {
        let tail = [0x48, 0x83, 0xc0, 0x08, 0x48, 0x39, 0xd0, 0x75, (-9 - body.len() as i8) as u8];
        let code = [body, &tail, &[0xf2, 0x0f, 0x58, 0xc1, 0xc3]].concat();
        arithmetic_at(&code, 0x1000, 0x1000 + body.len() as u64).arithmetic
    }

    #[test]
    fn a_sample_after_the_arithmetic_of_a_loop_belongs_to_that_loop() {
        let cases: [(&str, &[u8], _); 5] = [
            ("mulsd", &[0xf2, 0x0f, 0x59, 0xc1], Arithmetic::Scalar),
            ("mulpd", &[0x66, 0x0f, 0x59, 0xc1], Arithmetic::Vector),
            ("vfmadd231pd", &[0xc4, 0xe2, 0xf5, 0xb8, 0xc2], Arithmetic::Vector),
            ("pmaxsd", &[0x66, 0x0f, 0x38, 0x3d, 0xc1], Arithmetic::Vector),
            ("movaps", &[0x0f, 0x28, 0xc1], Arithmetic::Neither),
        ];
        for (name, body, expected) in cases {
            assert_eq!(at_the_end_of_a_loop(body), expected, "{name}");
        }
    }
}
