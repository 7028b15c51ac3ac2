//! The symbols that the shim stands in for, and where each of them leads.

use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU16, AtomicUsize, Ordering};

use mprof_probe::loader::Name;
use mprof_record::layers::mpi::{FUNCTIONS, Function};

use super::arch::{self, Frame};

include!(concat!(env!("OUT_DIR"), "/symbols.rs"));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    C,
    /// A `PMPI_` name.
    Profiling,
    Fortran,
    /// It stands for the start of a second MPI library in the process, and no library has its name.
    Elsewhere,
}

pub struct Symbol {
    pub name: Name<'static>,
    pub function: u16,
    pub binding: Binding,
    pub is_large: bool,
    pub is_exported: bool,
    thunk: extern "C" fn(),
}

impl Symbol {
    pub fn thunk_address(&self) -> usize {
        self.thunk as usize
    }

    pub fn row(&self) -> &'static Function {
        &FUNCTIONS[self.function as usize]
    }

    /// The same function in another binding.
    pub fn sibling(&self, binding: Binding) -> Option<&'static Self> {
        SYMBOLS.iter().find(|other| (other.function, other.binding) == (self.function, binding))
    }
}

pub fn named(name: &CStr) -> Option<&'static Entry> {
    SYMBOLS.binary_search_by(|symbol| symbol.name.text.cmp(name)).ok().map(|index| &ENTRIES[index])
}

pub type Handler = extern "C-unwind" fn(Frame, &'static Entry) -> c_int;

/// What a call needs of its symbol, in one cache line.
#[repr(C, align(32))]
pub struct Entry {
    /// Where the thunk jumps. It lies first, and is published after the other fields.
    route: AtomicPtr<()>,
    handler: AtomicPtr<()>,
    /// 0 until an object that defines it is known.
    real: AtomicUsize,
    function: AtomicU16,
    is_profiling: AtomicBool,
    is_large: AtomicBool,
    is_namesake: AtomicBool,
    fortran_arity: AtomicU8,
    /// For a Fortran symbol: a call has reached a C one. For a `PMPI_` one: we have looked for a tool.
    pub is_explored: AtomicBool,
}

pub static ENTRIES: [Entry; SYMBOL_COUNT] = [const {
    Entry {
        route: AtomicPtr::new(arch::first_route as *mut ()),
        handler: AtomicPtr::new(std::ptr::null_mut()),
        real: AtomicUsize::new(0),
        function: AtomicU16::new(0),
        is_profiling: AtomicBool::new(false),
        is_large: AtomicBool::new(false),
        is_namesake: AtomicBool::new(false),
        fortran_arity: AtomicU8::new(0),
        is_explored: AtomicBool::new(false),
    }
}; SYMBOL_COUNT];

/// A Fortran binding adds `ierror`, and the lengths of up to two strings.
const FORTRAN_EXTRA_ARGUMENTS: u8 = 3;

const _: () = assert!(std::mem::offset_of!(Entry, handler) == arch::HANDLER_OFFSET);

impl Entry {
    #[inline(always)]
    pub fn real(&self) -> usize {
        self.real.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn function(&self) -> u16 {
        self.function.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn row(&self) -> &'static Function {
        &FUNCTIONS[self.function() as usize]
    }

    #[inline(always)]
    pub fn is_profiling(&self) -> bool {
        self.is_profiling.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn is_large(&self) -> bool {
        self.is_large.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn forward_fortran(&self, frame: Frame) -> c_int {
        frame.forward(self.real(), self.fortran_arity.load(Ordering::Relaxed) as usize)
    }

    /// Lets the symbol's handler count the call as if nothing else were in progress.
    pub fn handle(&'static self, frame: Frame) -> c_int {
        // SAFETY: a frame exists only for a symbol that has a handler.
        unsafe { std::mem::transmute::<*mut (), Handler>(self.handler.load(Ordering::Relaxed))(frame, self) }
    }

    /// The next call binds the symbol anew.
    pub fn lead_to(&self, real: usize, is_namesake: bool) {
        self.is_namesake.store(is_namesake, Ordering::Relaxed);
        self.is_explored.store(false, Ordering::Relaxed);
        self.real.store(real, Ordering::Release);
        self.route.store(arch::first_route as *mut (), Ordering::Release);
    }

    /// For an object that has been unloaded.
    pub fn forget_within(&self, object: Range<usize>) {
        if object.contains(&self.real()) || object.contains(&self.route.load(Ordering::Relaxed).addr()) {
            self.lead_to(0, false);
        }
    }

    /// The real function, once [`Self::lead_to`] has named it.
    pub fn known_real(&self) -> Option<usize> {
        Some(self.real.load(Ordering::Acquire)).filter(|&real| real != 0)
    }

    pub fn is_namesake(&self) -> bool {
        self.is_namesake.load(Ordering::Relaxed)
    }

    /// Sends calls straight to `real`, and gives that route.
    pub fn bind_to_real(&self, real: usize) -> *mut () {
        self.route.store(real as *mut (), Ordering::Release);
        real as *mut ()
    }

    /// Sends calls through the trampoline to `handler`, and gives that route.
    pub fn bind_to_handler(&self, handler: Handler, has_wide_counts: bool) -> *mut () {
        let symbol = self.symbol();
        self.handler.store(handler as *mut (), Ordering::Relaxed);
        self.function.store(symbol.function, Ordering::Relaxed);
        self.is_profiling.store(symbol.binding == Binding::Profiling, Ordering::Relaxed);
        self.is_large.store(has_wide_counts, Ordering::Relaxed);
        self.fortran_arity.store(self.row().arity + FORTRAN_EXTRA_ARGUMENTS, Ordering::Relaxed);
        self.route.store(arch::trampoline as *mut (), Ordering::Release);
        arch::trampoline as *mut ()
    }

    pub fn symbol(&self) -> &'static Symbol {
        &SYMBOLS[(std::ptr::from_ref(self).addr() - ENTRIES.as_ptr().addr()) / size_of::<Self>()]
    }
}
