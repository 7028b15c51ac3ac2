//! Reads a call's arguments by their kind. This is the one place that follows the program's pointers.
//!
//! A rule reads through a pointer only where MPI itself must: an input that is significant on this rank,
//! or an output of a call that succeeded. Null pointers, as in erroneous calls, read as absent.

use std::ffi::{CStr, c_char, c_int};
use std::marker::PhantomData;

use mprof_probe::hint::{likely, unlikely};
use mprof_record::layers::mpi::{Function, Parameter};

use super::abi::{Abi, Status};
use super::arch::Frame;
use super::entry::Entry;

#[derive(Clone, Copy)]
pub struct Arguments<A> {
    pub function: u16,
    pub row: &'static Function,
    frame: Frame,
    entry: &'static Entry,
    is_large: bool,
    abi: PhantomData<A>,
}

impl<A: Abi> Arguments<A> {
    #[inline(always)]
    pub fn new(
        frame: Frame,
        entry: &'static Entry,
        function: u16,
        row: &'static Function,
        is_large: bool,
    ) -> Self {
        Self { function, row, frame, entry, is_large, abi: PhantomData }
    }

    #[inline(always)]
    pub fn of(frame: Frame, entry: &'static Entry) -> Self {
        Self::new(frame, entry, entry.function(), entry.row(), entry.is_large())
    }

    /// Calls the real function.
    #[inline(always)]
    pub fn forward(self) -> c_int {
        self.frame.forward(self.entry.real(), self.row.arity.into())
    }

    #[inline(always)]
    pub fn has(self, parameter: Parameter) -> bool {
        self.row.has(parameter)
    }

    #[inline(always)]
    pub fn word(self, parameter: Parameter) -> Option<usize> {
        self.row.position(parameter).map(|position| self.frame.get(position))
    }

    #[inline(always)]
    pub fn integer(self, parameter: Parameter) -> Option<c_int> {
        self.word(parameter).map(|word| word as c_int)
    }

    #[inline(always)]
    fn is_narrow_handle(parameter: Parameter) -> bool {
        A::HANDLE_BYTES == 4
            && !matches!(parameter, Parameter::File | Parameter::NewFile | Parameter::OldFile)
    }

    #[inline(always)]
    pub fn handle(self, parameter: Parameter) -> Option<usize> {
        self.word(parameter)
            .map(|word| if Self::is_narrow_handle(parameter) { word as u32 as usize } else { word })
    }

    #[inline(always)]
    pub fn count(self, parameter: Parameter) -> Option<u64> {
        let is_wide = self.is_large && parameter != Parameter::Partitions;
        self.word(parameter)
            .map(|word| if is_wide { word as i64 } else { (word as c_int).into() }.max(0) as u64)
    }

    /// Loops take this once, so that they do not read and test the pointer again at each element.
    #[inline(always)]
    pub fn array(self, parameter: Parameter) -> Option<Array<A>> {
        let start = self.word(parameter).filter(|&address| likely(address != 0))?;
        Some(Array { start, has_narrow_handles: Self::is_narrow_handle(parameter), abi: PhantomData })
    }

    #[inline(always)]
    pub fn integer_at(self, parameter: Parameter, index: usize) -> Option<c_int> {
        Some(self.array(parameter)?.element(index))
    }

    #[inline(always)]
    pub fn count_at(self, parameter: Parameter, index: usize) -> Option<u64> {
        let count = if self.is_large {
            self.array(parameter)?.element(index)
        } else {
            self.integer_at(parameter, index)?.into()
        };
        Some(i64::max(count, 0) as u64)
    }

    #[inline(always)]
    pub fn handle_at(self, parameter: Parameter, index: usize) -> Option<usize> {
        Some(self.array(parameter)?.handle(index))
    }

    /// How many requests the call takes.
    #[inline(always)]
    pub fn request_count(self) -> usize {
        if unlikely(self.word(Parameter::Requests) == Some(0)) {
            0
        } else {
            self.count(Parameter::Length).unwrap_or(1) as usize
        }
    }

    #[inline(always)]
    pub fn is_in_place(self, buffer: Parameter) -> bool {
        self.word(buffer) == Some(A::IN_PLACE)
    }

    /// Whether a successful test or probe found nothing.
    #[inline(always)]
    pub fn found_nothing(self) -> bool {
        self.integer_at(Parameter::Flag, 0).or(self.integer_at(Parameter::Completed, 0)) == Some(0)
    }

    #[inline(always)]
    pub fn ignores_status(self) -> bool {
        self.word(Parameter::Status) == Some(A::STATUS_IGNORE)
    }

    /// Has the library write its statuses to `room`, which must stay in place for the rest of the call.
    #[inline(always)]
    pub fn lend_statuses(self, room: *mut u64) {
        if let Some(position) = self.row.position(Parameter::Status) {
            self.frame.set(position, room as usize);
        }
    }

    #[inline(always)]
    pub fn statuses(self) -> Option<Array<A>> {
        self.array(Parameter::Status).filter(|_| likely(!self.ignores_status()))
    }

    #[inline(always)]
    pub fn status(self) -> Option<Status> {
        Some(self.statuses()?.status(0))
    }

    /// It lasts as long as the call.
    pub fn name(&self) -> Option<&[u8]> {
        let start = self.word(Parameter::Name).filter(|&address| address != 0)? as *const c_char;
        // SAFETY: the parameter is a C string.
        Some(unsafe { CStr::from_ptr(start) }.to_bytes())
    }
}

/// An argument that points to one or more values.
#[derive(Clone, Copy)]
pub struct Array<A> {
    start: usize,
    has_narrow_handles: bool,
    abi: PhantomData<A>,
}

impl<A: Abi> Array<A> {
    #[inline(always)]
    fn element<T>(self, index: usize) -> T {
        // SAFETY: by this module's rule the library reads or writes the same element.
        unsafe { (self.start as *const T).add(index).read_unaligned() }
    }

    #[inline(always)]
    pub fn handle(self, index: usize) -> usize {
        if self.has_narrow_handles { self.element::<u32>(index) as usize } else { self.element(index) }
    }

    #[inline(always)]
    pub fn status(self, index: usize) -> Status {
        A::status(|word| self.element(index * A::STATUS_WORDS + word))
    }
}
