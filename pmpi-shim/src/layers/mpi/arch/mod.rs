//! What must be written in assembly: the thunks, and the frame that they build.
//!
//! A thunk loads its symbol's entry and jumps to the entry's route. The first route binds the symbol, with
//! all argument registers kept. After that it is the real function, if the symbol is not to be counted, or
//! else the trampoline. That saves the argument registers next to the return address and the caller's stack
//! arguments, and calls the symbol's handler.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[macro_use]
mod machine;

use std::ffi::c_int;

pub use machine::{HANDLER_OFFSET, first_route, trampoline};
use machine::{REGISTER_ARGUMENTS, RETURN_ADDRESS_WORD};

/// The arguments of a call in progress, each a word.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Frame(*mut usize);

macro_rules! call_with {
    ($target:expr, $word:expr; $($position:literal)*) => {{
        // SAFETY: MPI's parameters are all integers or pointers, and a callee ignores surplus ones.
        // Error handlers may throw, so the call may unwind.
        unsafe {
            let target: unsafe extern "C-unwind" fn($(call_with!(@word $position)),*) -> c_int =
                std::mem::transmute($target);
            target($($word($position)),*)
        }
    }};
    (@word $position:literal) => { usize };
}

impl Frame {
    #[inline(always)]
    fn place(self, position: usize) -> *mut usize {
        let skipped =
            if position < REGISTER_ARGUMENTS { 0 } else { RETURN_ADDRESS_WORD + 1 - REGISTER_ARGUMENTS };
        self.0.wrapping_add(position + skipped)
    }

    #[inline(always)]
    pub fn get(self, position: usize) -> usize {
        // SAFETY: only the trampoline makes a frame, and positions come from the function's row.
        unsafe { self.place(position).read() }
    }

    #[inline(always)]
    pub fn set(self, position: usize, value: usize) {
        // SAFETY: as in `get`; a callee owns its stack arguments.
        unsafe { self.place(position).write(value) }
    }

    #[inline(always)]
    pub fn return_address(self) -> usize {
        // SAFETY: the word is part of every frame.
        unsafe { self.0.add(RETURN_ADDRESS_WORD).read() }
    }

    /// The address of the words that make an [`mprof_probe::stack::Origin`].
    #[inline(always)]
    pub fn origin_address(self) -> usize {
        self.0.wrapping_add(RETURN_ADDRESS_WORD - 2).expose_provenance()
    }

    /// Tells samples that this call goes uncounted.
    #[cold]
    pub fn mark_passed(self, function: u16, is_nested: bool) {
        let place = self.0.wrapping_add(REGISTER_ARGUMENTS);
        let word = mprof_record::Marker::Passed { function, is_nested }.word_at(place.addr() as u64);
        // SAFETY: the marker follows the registers in every frame.
        unsafe { place.write_volatile(word as usize) }
    }

    /// Calls the function at `target` with the first `arity` arguments.
    #[inline(always)]
    pub fn forward(self, target: usize, arity: usize) -> c_int {
        let word = |position: usize| if position < arity { self.get(position) } else { 0 };
        match arity {
            0..=6 => call_with!(target, word; 0 1 2 3 4 5),
            7..=8 => call_with!(target, word; 0 1 2 3 4 5 6 7),
            9..=12 => call_with!(target, word; 0 1 2 3 4 5 6 7 8 9 10 11),
            _ => call_with!(target, word; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15),
        }
    }
}
