//! Finds the native frames of a sample.
//!
//! A sample holds only the innermost part of its stack. The rest is read from the rank, which may have run on.
//! So each return address from there must follow a call that can lead to the function below it.

use std::ops::Range;

use mprof_record::samples::Registers;

use super::calls::Calls;
use super::code::Code;
use super::frame_rules::Caller;
use super::live::Live;
use super::machine::{self, ADDRESS_BITS};
use super::owner::Owner;
use super::place::Place;
use super::taken::Taken;

const MOST_FRAMES: usize = 1024;
/// No stack is larger, so a word further off is not read.
const MOST_STACK_BYTES: u64 = 16 << 30;
/// How many words an assembly routine may keep between its saved stack pointer and its return address.
const MOST_SAVED_WORDS: u64 = 48;
const MOST_FRAME_POINTERS: usize = 4;
const MOST_GUESSES: usize = 48;

#[derive(Clone, Copy)]
pub struct NativeFrame {
    pub place: Place,
    pub stack_pointer: u64,
    /// Where the stack holds the address that returns to it, and that word.
    slot: Option<(u64, u64)>,
}

#[derive(Default)]
pub struct Unwound {
    /// Innermost first.
    pub frames: Vec<NativeFrame>,
    /// So many of them were found in the sample alone.
    pub sampled_frames: usize,
    pub is_whole: bool,
    /// The sample alone did not hold it all.
    pub needs_rank: bool,
    /// The second frame was guessed, so any word after it may be an old one.
    is_guessed: bool,
}

impl Unwound {
    /// Whether the thread is still in the same calls, as far as its stack shows.
    pub fn is_unchanged(&self, live: &mut Live) -> bool {
        let mut slots = self.frames[..self.sampled_frames].iter().filter_map(|frame| frame.slot);
        slots.all(|(slot, word)| live.word(slot) == Some(word))
    }
}

pub struct Unwinder<'a> {
    pub code: &'a mut Code,
    pub calls: &'a mut Calls,
    pub live: &'a mut Live,
    pub sample: &'a Taken<'a>,
    /// It was taken a moment ago.
    pub is_fresh: bool,
}

/// A frame whose caller is wanted.
#[derive(Clone, Copy)]
struct Position {
    caller: Caller,
    /// Its instruction is no return address.
    is_interrupted: bool,
}

enum Step {
    Outermost,
    To(Position),
    Lost,
}

impl Unwinder<'_> {
    pub fn unwind(&mut self) -> Unwound {
        let caller = Caller { registers: self.sample.registers, slot: None };
        let mut unwound = Unwound::default();
        let Some(stuck) = self.walk(Position { caller, is_interrupted: true }, &mut unwound) else {
            return unwound;
        };
        // Hand-written kernels, such as those of OpenBLAS, have no table or a wrong one.
        if unwound.frames.len() == 1 {
            for caller in self.guesses(stuck).into_iter().take(MOST_GUESSES) {
                let mut attempt = Unwound { frames: unwound.frames.clone(), is_guessed: true, ..unwound };
                attempt.needs_rank |= caller.slot.is_some_and(|slot| self.sample.word_at(slot).is_none());
                self.walk(Position { caller, is_interrupted: false }, &mut attempt);
                if attempt.is_whole {
                    return attempt;
                }
            }
        }
        unwound
    }

    /// Returns the frame whose caller it did not find.
    fn walk(&mut self, mut position: Position, unwound: &mut Unwound) -> Option<Position> {
        while unwound.frames.len() < MOST_FRAMES {
            let Caller { registers, slot } = position.caller;
            let address = registers.instruction.wrapping_sub((!position.is_interrupted).into());
            let place = self.code.place(address)?;
            let slot = slot.and_then(|slot| Some((slot, self.sample.word_at(slot)?)));
            unwound.frames.push(NativeFrame { place, stack_pointer: registers.stack, slot });
            unwound.sampled_frames += usize::from(!unwound.needs_rank);
            match self.step(address, &registers, unwound) {
                _ if self.code.is_truncated(place.object) => return None,
                Step::To(caller) => position = caller,
                Step::Lost => return Some(position),
                Step::Outermost => {
                    unwound.is_whole = true;
                    return None;
                }
            }
        }
        None
    }

    fn step(&mut self, address: u64, registers: &Registers, unwound: &mut Unwound) -> Step {
        let rule = self.code.rule(address);
        if rule.as_ref().is_some_and(|rule| rule.is_outermost()) {
            return Step::Outermost;
        }
        let had_left_sample = unwound.needs_rank;
        let mut read = |address| {
            self.sample.word_at(address).or_else(|| {
                unwound.needs_rank = true;
                self.live_word(address)
            })
        };
        let caller = match &rule {
            Some(rule) => rule.caller(registers, &mut read),
            None => by_frame_pointer(registers, &mut read),
        };
        let Some(caller) = caller else { return Step::Lost };
        if unwound.needs_rank && !had_left_sample && !self.is_fresh && !unwound.is_unchanged(self.live) {
            return Step::Lost;
        }
        if rule.as_ref().is_some_and(|rule| rule.is_signal) {
            return Step::To(Position { caller, is_interrupted: true });
        }
        let (Registers { instruction, stack, .. }, is_first) = (caller.registers, unwound.frames.len() == 1);
        if stack < registers.stack || stack == registers.stack && !is_first {
            return Step::Lost;
        }
        let is_sure =
            !unwound.is_guessed && caller.slot.is_none_or(|slot| self.sample.word_at(slot).is_some());
        let callee = rule.map(|rule| rule.function).filter(|_| !is_sure);
        if self.calls.can_lead(self.code, self.live, instruction, callee.as_ref()) {
            return Step::To(Position { caller, is_interrupted: false });
        }
        // No call comes before the address at which a signal handler or a fibre ends.
        let is_system = self.code.place(instruction).is_some_and(|place| place.owner == Owner::System);
        match self.code.rule(instruction) {
            Some(rule) if rule.is_signal => Step::To(Position { caller, is_interrupted: true }),
            Some(rule) if is_system && rule.function.start == instruction => Step::Outermost,
            _ => Step::Lost,
        }
    }

    fn live_word(&mut self, address: u64) -> Option<u64> {
        let distance = address.checked_sub(self.sample.registers.stack)?;
        (distance < MOST_STACK_BYTES).then(|| self.live.word(address))?
    }

    fn word(&mut self, address: u64) -> Option<u64> {
        self.sample.word_at(address).or_else(|| self.live_word(address))
    }

    /// The callers that the innermost frame may have, likeliest first. Such a routine saves registers, and then
    /// perhaps keeps the stack pointer in another register, while it aligns a buffer below.
    fn guesses(&mut self, stuck: Position) -> Vec<Caller> {
        let own = stuck.caller.registers;
        let function: Option<Range<u64>> = self.code.rule(own.instruction).map(|rule| rule.function);
        let mut guesses = Vec::new();
        if cfg!(target_arch = "aarch64")
            && self.calls.can_lead(self.code, self.live, own.link, function.as_ref())
        {
            guesses.push(Caller { registers: Registers { instruction: own.link, ..own }, slot: None });
        }
        let is_near =
            |pointer: u64| pointer.checked_sub(own.stack).is_some_and(|distance| distance < 1 << 20);
        for start in [own.spare, own.frame, own.stack].into_iter().filter(|&start| is_near(start)) {
            // The caller's is the present one, or one of those that point up the stack.
            let mut frame_pointers = vec![own.frame];
            for slot in (0..MOST_SAVED_WORDS).map(|word| start + 8 * word) {
                let Some(word) = self.word(slot) else { break };
                let instruction = word & ADDRESS_BITS;
                if word.checked_sub(slot).is_some_and(|distance| distance < MOST_STACK_BYTES) {
                    let is_new =
                        frame_pointers.len() < MOST_FRAME_POINTERS && !frame_pointers.contains(&word);
                    frame_pointers.extend(is_new.then_some(word));
                } else if self.code.is_mapped(instruction)
                    && self.calls.can_lead(self.code, self.live, instruction, function.as_ref())
                {
                    let registers =
                        |&frame| Registers { instruction, stack: slot + 8, frame, link: 0, spare: 0 };
                    let callers = frame_pointers.iter().map(registers);
                    guesses.extend(callers.map(|registers| Caller { registers, slot: Some(slot) }));
                }
            }
        }
        guesses
    }
}

/// For code without a table.
fn by_frame_pointer(own: &Registers, read: &mut impl FnMut(u64) -> Option<u64>) -> Option<Caller> {
    let slot = Some(own.frame).filter(|&frame| frame >= own.stack)?.checked_add(8)?;
    let instruction = read(slot)? & machine::ADDRESS_BITS;
    let registers = Registers { instruction, stack: slot + 8, frame: read(own.frame)?, link: 0, spare: 0 };
    Some(Caller { registers, slot: Some(slot) })
}
