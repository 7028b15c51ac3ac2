//! One look at one thread, as either source of samples gives it.

use mprof_record::samples::Registers;

pub struct Taken<'a> {
    pub thread: u32,
    pub cpu: u32,
    pub ticks: u64,
    pub periods: u64,
    /// The page faults that it stands for, if it is a sample of those and not of time.
    pub faults: u64,
    pub registers: Registers,
    /// From the stack pointer on.
    pub stack: &'a [u8],
}

impl Taken<'_> {
    /// `None` outside the part of the stack that the sample holds.
    pub fn word_at(&self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.registers.stack)?).ok()?;
        Some(u64::from_ne_bytes(*self.stack.get(offset..)?.first_chunk()?))
    }
}
