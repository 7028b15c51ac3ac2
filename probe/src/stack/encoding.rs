//! The ways in which unwind tables write numbers.

/// What is still to be read. Every method fails at the end, and none panics.
#[derive(Clone, Copy)]
pub struct Bytes(pub &'static [u8]);

impl Bytes {
    pub fn take(&mut self, count: u64) -> Option<Self> {
        self.0.split_off(..usize::try_from(count).ok()?).map(Self)
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// A little-endian number of this many bytes.
    pub fn fixed(&mut self, size: u64) -> Option<u64> {
        Some(self.take(size)?.0.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// Gives the number, and how many bits it had.
    fn variable(&mut self) -> Option<(u64, u32)> {
        let mut value = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some((value, shift + 7));
            }
        }
        None
    }

    pub fn unsigned(&mut self) -> Option<u64> {
        Some(self.variable()?.0)
    }

    pub fn signed(&mut self) -> Option<i64> {
        self.variable().map(|(value, bits)| ((value << (64 - bits)) as i64) >> (64 - bits))
    }

    /// A number in the form that a `DW_EH_PE_` code names. What it is relative to is not added.
    pub fn encoded(&mut self, code: u8) -> Option<u64> {
        match code & 7 {
            0 | 4 => self.fixed(8),
            1 => self.unsigned(),
            2 => self.fixed(2),
            3 => self.fixed(4),
            _ => None,
        }
    }

    /// A length, and then that many bytes.
    pub fn block(&mut self) -> Option<Self> {
        let length = self.unsigned()?;
        self.take(length)
    }

    pub fn address(self) -> usize {
        self.0.as_ptr().addr()
    }
}
