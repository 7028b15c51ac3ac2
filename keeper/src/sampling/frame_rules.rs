//! What an object's unwinding table says about the frame at one address.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, Encoding, EndianSlice, EvaluationResult, Expression, Format,
    Location, NativeEndian, ParsedEhFrameHdr, Register, RegisterRule, UnwindContext, UnwindExpression,
    UnwindSection, Value, Vendor,
};
use mprof_record::samples::Registers;

use super::image::Image;
use super::machine::{self, ADDRESS_BITS, FRAME, RETURN, SPARE, STACK};

type Slice = EndianSlice<'static, NativeEndian>;

const MOST_EXPRESSION_STEPS: u32 = 64;

pub struct UnwindTable {
    frames: EhFrame<Slice>,
    index: Option<ParsedEhFrameHdr<Slice>>,
    bases: BaseAddresses,
}

/// An address in a frame.
#[derive(Clone, Copy)]
enum Address {
    Beside(Register, i64),
    Computed(Expression<Slice>),
}

/// Where the caller's value of a register is.
#[derive(Clone, Copy)]
enum Saved {
    Unchanged,
    Nowhere,
    InRegister(Register),
    /// From the top of the frame.
    AtOffset(i64),
    At(Expression<Slice>),
}

#[derive(Clone)]
pub struct FrameRule {
    /// The addresses of the function, or of one of its parts.
    pub function: Range<u64>,
    /// The kernel made it, so its caller was interrupted, and did not call.
    pub is_signal: bool,
    /// The caller's stack pointer.
    top: Address,
    return_address: Saved,
    frame: Saved,
    spare: Saved,
}

/// A caller's registers.
#[derive(Clone, Copy)]
pub struct Caller {
    pub registers: Registers,
    /// Where the stack holds its return address.
    pub slot: Option<u64>,
}

impl UnwindTable {
    pub fn of(image: &Image) -> Option<Self> {
        let (address, bytes) = image.section(".eh_frame")?;
        let mut frames = EhFrame::new(bytes, NativeEndian);
        frames.set_vendor(if cfg!(target_arch = "aarch64") { Vendor::AArch64 } else { Vendor::Default });
        let header = image.section(".eh_frame_hdr");
        let bases = BaseAddresses::default().set_eh_frame(address);
        let bases = bases.set_eh_frame_hdr(header.map_or(0, |(address, _)| address));
        let index = header.and_then(|(_, bytes)| EhFrameHdr::new(bytes, NativeEndian).parse(&bases, 8).ok());
        Some(Self { frames, index, bases })
    }

    /// `bias` is how far the object lies from the addresses in its file.
    pub fn rule(&self, address: u64, bias: u64, context: &mut UnwindContext<usize>) -> Option<FrameRule> {
        let (Self { frames, bases, .. }, offset) = (self, address.wrapping_sub(bias));
        let entry = match self.index.as_ref().and_then(ParsedEhFrameHdr::table) {
            Some(table) => table.fde_for_address(frames, bases, offset, EhFrame::cie_from_offset),
            None => frames.fde_for_address(bases, offset, EhFrame::cie_from_offset),
        };
        let entry = entry.ok()?;
        let row = entry.unwind_info_for_address(frames, bases, context, offset).ok()?;
        let expression = |found: &UnwindExpression<usize>| found.get(frames).ok();
        let saved = |register| match row.register(register) {
            None | Some(RegisterRule::SameValue) => Some(Saved::Unchanged),
            Some(RegisterRule::Undefined) => Some(Saved::Nowhere),
            Some(RegisterRule::Register(other)) => Some(Saved::InRegister(other)),
            Some(RegisterRule::Offset(offset)) => Some(Saved::AtOffset(offset)),
            Some(RegisterRule::Expression(found)) => expression(&found).map(Saved::At),
            Some(_) => None,
        };
        Some(FrameRule {
            function: entry.initial_address().wrapping_add(bias)..entry.end_address().wrapping_add(bias),
            is_signal: entry.is_signal_trampoline(),
            top: match row.cfa() {
                &CfaRule::RegisterAndOffset { register, offset } => Address::Beside(register, offset),
                CfaRule::Expression(found) => Address::Computed(expression(found)?),
            },
            return_address: saved(RETURN)?,
            frame: saved(FRAME).unwrap_or(Saved::Nowhere),
            spare: saved(SPARE).unwrap_or(Saved::Nowhere),
        })
    }
}

impl FrameRule {
    /// The first function of a thread says so.
    pub fn is_outermost(&self) -> bool {
        matches!(self.return_address, Saved::Nowhere)
    }

    /// The function has nothing on the stack here, as at its start or at a tail call.
    pub fn is_empty(&self) -> bool {
        matches!(self.top, Address::Beside(STACK, machine::CALL_BYTES_ON_STACK))
    }

    pub fn caller(&self, own: &Registers, read: &mut impl FnMut(u64) -> Option<u64>) -> Option<Caller> {
        let top = match self.top {
            Address::Beside(register, offset) => value_of(register, own)?.checked_add_signed(offset)?,
            Address::Computed(expression) => evaluate(expression, None, own, read)?,
        };
        let mut restore = |saved, register| {
            let slot = match saved {
                Saved::Unchanged => return Some((value_of(register, own)?, None)),
                Saved::Nowhere => return None,
                Saved::InRegister(other) => return Some((value_of(other, own)?, None)),
                Saved::AtOffset(offset) => top.checked_add_signed(offset)?,
                Saved::At(expression) => evaluate(expression, Some(top), own, read)?,
            };
            // Tables do not tell of the pops at a function's end.
            if slot < own.stack {
                Some((value_of(register, own)?, None))
            } else {
                Some((read(slot)?, Some(slot)))
            }
        };
        let (instruction, slot) = restore(self.return_address, RETURN)?;
        let [frame, spare] = [(self.frame, FRAME), (self.spare, SPARE)]
            .map(|(saved, register)| restore(saved, register).map_or(0, |(value, _)| value));
        let registers =
            Registers { instruction: instruction & ADDRESS_BITS, stack: top, frame, link: 0, spare };
        Some(Caller { registers, slot })
    }
}

fn value_of(register: Register, registers: &Registers) -> Option<u64> {
    match register {
        STACK => Some(registers.stack),
        FRAME => Some(registers.frame),
        SPARE => Some(registers.spare),
        RETURN => Some(machine::return_register(registers)),
        _ => None,
    }
}

fn evaluate(
    expression: Expression<Slice>,
    top: Option<u64>,
    registers: &Registers,
    read: &mut impl FnMut(u64) -> Option<u64>,
) -> Option<u64> {
    let mut evaluation =
        expression.evaluation(Encoding { address_size: 8, format: Format::Dwarf32, version: 4 });
    evaluation.set_max_iterations(MOST_EXPRESSION_STEPS);
    top.inspect(|&top| evaluation.set_initial_value(top));
    let mut state = evaluation.evaluate();
    loop {
        state = match state.ok()? {
            EvaluationResult::Complete => break,
            EvaluationResult::RequiresRegister { register, .. } => {
                evaluation.resume_with_register(Value::Generic(value_of(register, registers)?))
            }
            EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                evaluation.resume_with_memory(Value::Generic(read(address)?))
            }
            _ => return None,
        };
    }
    match evaluation.as_result().last()?.location {
        Location::Address { address } => Some(address),
        _ => None,
    }
}
