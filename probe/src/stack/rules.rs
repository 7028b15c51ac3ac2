//! Works out, from a function's unwind instructions, how to get from its frame to its caller's.
//!
//! Only what compilers write for ordinary functions is understood. Anything else gives no rule, and the
//! path ends there.

use super::encoding::Bytes;
use super::machine::{BASE_REGISTERS, STACK_REGISTER};
use super::tables::Entry;

/// Where the frame pointer is among [`BASE_REGISTERS`].
pub const FRAME_POINTER: usize = 1;
const RETURN_ADDRESS: usize = BASE_REGISTERS.len();
const MOST_REMEMBERED: usize = 4;
const REGISTER_PLUS_OFFSET: u8 = 0x70;
const DEREFERENCE: u8 = 0x06;

/// What the top of a frame is reckoned from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    Unknown,
    Stack,
    /// One of [`BASE_REGISTERS`].
    Register(u8),
}

/// Where the caller's value of a register is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Saved {
    Unchanged,
    /// For the return address: this is the thread's first function.
    Nowhere,
    Unknown,
    FromTop(i32),
    FromFramePointer(i32),
}

#[derive(Clone, Copy)]
pub struct Rule {
    pub base: Base,
    pub offset: i32,
    /// The top is stored at that place, as in a function that has aligned its stack.
    pub is_indirect: bool,
    /// The base registers, and then the return address.
    pub saved: [Saved; 3],
}

impl Rule {
    pub const UNKNOWN: Self =
        Self { base: Base::Unknown, offset: 0, is_indirect: false, saved: [Saved::Unchanged; 3] };

    pub fn return_address(&self) -> Saved {
        self.saved[RETURN_ADDRESS]
    }

    /// The rule that holds at an address of the entry's function.
    pub fn at(entry: &Entry, address: usize) -> Option<Self> {
        let mut reader = Reader {
            entry,
            remaining: (address - entry.start) as u64,
            rule: Self::UNKNOWN,
            initial: Self::UNKNOWN.saved,
            remembered: [Self::UNKNOWN; MOST_REMEMBERED],
            depth: 0,
        };
        for mut instructions in entry.instructions {
            while let Some(operation) = instructions.byte() {
                let advance = reader.follow(operation, &mut instructions)?.checked_mul(entry.code_unit)?;
                let Some(remaining) = reader.remaining.checked_sub(advance) else { return Some(reader.rule) };
                reader.remaining = remaining;
            }
            reader.initial = reader.rule.saved;
        }
        Some(reader.rule)
    }
}

struct Reader<'a> {
    entry: &'a Entry,
    /// Bytes of code until the address.
    remaining: u64,
    rule: Rule,
    initial: [Saved; 3],
    remembered: [Rule; MOST_REMEMBERED],
    depth: usize,
}

fn base_of(register: u64) -> Base {
    match BASE_REGISTERS.iter().position(|&base| base == register) {
        Some(position) => Base::Register(position as u8),
        None if register == STACK_REGISTER => Base::Stack,
        None => Base::Unknown,
    }
}

/// An expression that begins with a register plus an offset, and what follows that.
fn register_plus_offset(mut expression: Bytes) -> Option<(Base, i32, &'static [u8])> {
    let register = expression.byte()?.checked_sub(REGISTER_PLUS_OFFSET).filter(|&register| register < 32)?;
    Some((base_of(register.into()), expression.signed()?.try_into().ok()?, expression.0))
}

impl Reader<'_> {
    fn position_of(&self, register: u64) -> Option<usize> {
        BASE_REGISTERS.into_iter().chain([self.entry.return_register]).position(|known| known == register)
    }

    fn scaled(&self, units: i64) -> Option<i32> {
        units.checked_mul(self.entry.data_unit)?.try_into().ok()
    }

    /// Follows one `DW_CFA_` operation, and gives the units of code by which it advances.
    fn follow(&mut self, operation: u8, operands: &mut Bytes) -> Option<u64> {
        let packed = u64::from(operation & 0x3f);
        match operation {
            0x40..0x80 => return Some(packed),
            0x02..=0x04 => return operands.fixed(1 << (operation - 2)),
            0x80..0xc0 => self.locate(packed, 0x05, operands)?,
            0xc0.. => self.locate(packed, 0x06, operands)?,
            0x05..=0x09 | 0x10 | 0x11 | 0x14..=0x16 => {
                self.locate(operands.unsigned()?, operation, operands)?
            }
            0x0a => {
                *self.remembered.get_mut(self.depth)? = self.rule;
                self.depth += 1;
            }
            0x0b => {
                self.depth = self.depth.checked_sub(1)?;
                self.rule = *self.remembered.get(self.depth)?;
            }
            0x0c..=0x0f | 0x12 | 0x13 => self.define_top(operation, operands)?,
            // Padding, the signing of a return address, and the size of outgoing arguments.
            0x00 | 0x2d => {}
            0x2e => _ = operands.unsigned()?,
            _ => return None,
        }
        Some(0)
    }

    /// For the operations that say where a register is saved.
    fn locate(&mut self, register: u64, operation: u8, operands: &mut Bytes) -> Option<()> {
        let position = self.position_of(register);
        let saved = match operation {
            0x05 => Saved::FromTop(self.scaled(operands.unsigned()? as i64)?),
            0x11 => Saved::FromTop(self.scaled(operands.signed()?)?),
            0x06 => position.map_or(Saved::Unchanged, |position| self.initial[position]),
            0x07 => Saved::Nowhere,
            0x08 => Saved::Unchanged,
            0x10 => match register_plus_offset(operands.block()?) {
                Some((base, offset, [])) if base == Base::Register(FRAME_POINTER as u8) => {
                    Saved::FromFramePointer(offset)
                }
                _ => Saved::Unknown,
            },
            0x16 => operands.block().map(|_| Saved::Unknown)?,
            _ => operands.unsigned().map(|_| Saved::Unknown)?,
        };
        if let Some(position) = position {
            self.rule.saved[position] = saved;
        }
        // Only a function that changes stacks saves the stack pointer.
        (register != STACK_REGISTER).then_some(())
    }

    /// For the operations that say where the top of the frame is.
    fn define_top(&mut self, operation: u8, operands: &mut Bytes) -> Option<()> {
        if matches!(operation, 0x0c | 0x0d | 0x12) {
            (self.rule.base, self.rule.is_indirect) = (base_of(operands.unsigned()?), false);
        }
        match operation {
            0x0c | 0x0e => self.rule.offset = operands.unsigned()?.try_into().ok()?,
            0x12 | 0x13 => self.rule.offset = self.scaled(operands.signed()?)?,
            0x0f => {
                (self.rule.base, self.rule.offset, self.rule.is_indirect) =
                    match register_plus_offset(operands.block()?) {
                        Some((base, offset, [DEREFERENCE])) => (base, offset, true),
                        _ => (Base::Unknown, 0, false),
                    }
            }
            _ => {}
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_instructions_are_survived_and_later_ones_change_nothing(
            later in prop::collection::vec(prop_oneof![0u8..0x18, any::<u8>(), Just(0xff)], 0..24),
            data_unit in prop_oneof![Just(-8), any::<i64>()],
            offset in 1usize..300,
        ) {
            // The top is the stack pointer plus 8; then the code advances by one byte.
            let own = [&[0x0c, STACK_REGISTER as u8, 8, 0x41], &later[..]].concat().leak();
            let instructions = [Bytes(&[]), Bytes(own)];
            let entry = Entry { start: 0, instructions, code_unit: 1, data_unit, return_register: 16 };
            Rule::at(&entry, offset);
            prop_assert!(Rule::at(&entry, 0).is_some_and(|rule| rule.base == Base::Stack && rule.offset == 8));
        }
    }
}
