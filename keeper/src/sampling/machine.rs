//! The registers that unwinding follows.

pub use native::*;

#[cfg(target_arch = "x86_64")]
mod native {
    use gimli::{Register, X86_64};
    use mprof_record::samples::Registers;

    pub const STACK: Register = X86_64::RSP;
    pub const FRAME: Register = X86_64::RBP;
    pub const SPARE: Register = X86_64::RBX;
    pub const RETURN: Register = X86_64::RA;
    pub const CALL_BYTES_ON_STACK: i64 = 8;
    pub const ADDRESS_BITS: u64 = u64::MAX;

    pub fn return_register(registers: &Registers) -> u64 {
        registers.instruction
    }
}

#[cfg(target_arch = "aarch64")]
mod native {
    use gimli::{AArch64, Register};
    use mprof_record::samples::Registers;

    pub const STACK: Register = AArch64::SP;
    pub const FRAME: Register = AArch64::X29;
    pub const SPARE: Register = AArch64::X19;
    pub const RETURN: Register = AArch64::X30;
    pub const CALL_BYTES_ON_STACK: i64 = 0;
    /// Return addresses may be signed, in the bits above these.
    pub const ADDRESS_BITS: u64 = (1 << 48) - 1;

    pub fn return_register(registers: &Registers) -> u64 {
        registers.link
    }
}
