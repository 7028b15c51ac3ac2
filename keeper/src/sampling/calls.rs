//! Checks a return address against the machine code: can the call before it have led to a given function?
//!
//! A word that is read from a stack after its sample may belong to a later call, and a guessed one to none.

use std::ops::Range;

use mprof_record::instructions::{self, MOST_CALL_BYTES, Target};
use rustc_hash::FxHashMap;

use super::code::Code;
use super::live::Live;

/// Through stubs, tail calls and the parts that a compiler has split off a function.
const MOST_JUMPS: u32 = 4;
const MOST_FUNCTIONS_SEARCHED: u32 = 32;
const MOST_ENTRY_BYTES: u64 = 16;
const MOST_ANSWERS: usize = 1 << 15;

#[derive(Default)]
pub struct Calls {
    /// By the return address, and the start of the function.
    answers: FxHashMap<(u64, u64), bool>,
    generation: u64,
}

impl Calls {
    /// With no `function`, any call will do.
    pub fn can_lead(
        &mut self,
        code: &mut Code,
        live: &mut Live,
        return_address: u64,
        function: Option<&Range<u64>>,
    ) -> bool {
        if std::mem::replace(&mut self.generation, code.generation()) != self.generation
            || self.answers.len() == MOST_ANSWERS
        {
            self.answers.clear();
        }
        let key = (return_address, function.map_or(0, |function| function.start));
        *self.answers.entry(key).or_insert_with(|| {
            let start = return_address.saturating_sub(MOST_CALL_BYTES);
            let Some(bytes) = code.bytes(start..return_address) else {
                // Code that was made at run time has no file to check against.
                return code.place(return_address).is_some() && !code.is_in_file(return_address);
            };
            instructions::calls_ending(bytes, return_address).any(|target| match (target, function) {
                (_, Some(function)) => {
                    Search { code, live, function, left: MOST_FUNCTIONS_SEARCHED }.reaches(target, 0)
                }
                (Target::Address(address), None) => code.place(address).is_some(),
                (_, None) => true,
            })
        })
    }
}

struct Search<'a> {
    code: &'a mut Code,
    live: &'a mut Live,
    function: &'a Range<u64>,
    left: u32,
}

impl Search<'_> {
    fn reaches(&mut self, target: Target, jumps: u32) -> bool {
        let address = match target {
            Target::Unknown => return true,
            Target::Address(address) => address,
            Target::StoredAt(slot) => self.live.word(slot).unwrap_or(0),
        };
        if self.function.contains(&address) {
            return true;
        }
        if jumps == MOST_JUMPS || !self.code.is_in_file(address) {
            return false;
        }
        let entry = self.code.bytes(address..address + MOST_ENTRY_BYTES).unwrap_or_default();
        match instructions::jump_at_entry(entry, address) {
            Some(next) => self.reaches(next, jumps + 1),
            None => self.jumps_out(address).into_iter().any(|next| self.reaches(next, jumps + 1)),
        }
    }

    /// From the function that starts at this address.
    fn jumps_out(&mut self, start: u64) -> Vec<Target> {
        let function = self.code.rule(start).map(|rule| rule.function).filter(|found| found.start == start);
        let Some(function) = function.filter(|_| self.left > 0) else { return Vec::new() };
        self.left -= 1;
        let bytes = self.code.bytes(function.clone()).unwrap_or_default();
        let jump = |(at, address)| {
            let target = instructions::jump_at(&bytes[at..], address)?;
            let is_real = match target {
                Target::Address(to) if function.contains(&to) => false,
                Target::Address(to) if self.function.contains(&to) => true,
                Target::Address(to) if !self.code.is_mapped(to) => false,
                // Most other matches are parts of other instructions. A tail call leaves nothing on the stack.
                _ => self.code.rule(address).is_some_and(|rule| rule.is_empty()),
            };
            is_real.then_some(target)
        };
        (0..bytes.len()).zip(start..).filter_map(jump).collect()
    }
}
