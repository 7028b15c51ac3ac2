//! The symbols that the shim stands in for, and the binding of each to the real one at its first call.

use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU16, AtomicUsize, Ordering};

use mprof_probe::loader::{self, Name};
use mprof_record::layers::mpi::{Class, FUNCTIONS, Function, Parameter};

use crate::abi::{Abi, Family, Mpich, OpenMpi, Standard};
use crate::arch::{self, Frame};
use crate::gate::{ANY_FUNCTION, from_fortran, intercept, intercept_hot};
use crate::{definitions, library, redirect, rules, runtime};

include!(concat!(env!("OUT_DIR"), "/entries.rs"));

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

type Handler = extern "C-unwind" fn(Frame, &'static Entry) -> c_int;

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

impl Entry {
    pub const HANDLER_OFFSET: usize = std::mem::offset_of!(Self, handler);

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

    /// A constructor may call MPI before we have seen its library.
    fn find_real(&self) -> Option<usize> {
        let known = || Some(self.real.load(Ordering::Acquire)).filter(|&real| real != 0);
        known().or_else(|| {
            loader::with_list(|list| {
                if runtime::may_record() {
                    runtime::contained(|| definitions::search(list));
                }
                known().or_else(|| definitions::find_any(list, self.symbol().name))
            })?
        })
    }

    pub fn symbol(&self) -> &'static Symbol {
        &SYMBOLS[(std::ptr::from_ref(self).addr() - ENTRIES.as_ptr().addr()) / size_of::<Self>()]
    }
}

/// Runs before a symbol's first call, and gives its route.
pub extern "C" fn bind(entry: &'static Entry) -> *mut () {
    let _errno = runtime::KeptErrno::new();
    let symbol = entry.symbol();
    if symbol.binding == Binding::Elsewhere {
        return redirect::start_elsewhere(symbol)
            .map_or(no_such_function as *mut (), |start| start as *mut ());
    }
    let Some(real) = entry.find_real() else {
        runtime::warn(format_args!("the program calls {:?}, which no loaded library has", symbol.name.text));
        return no_such_function as *mut ();
    };
    let is_ours_to_count = entry.real() == real && !entry.is_namesake.load(Ordering::Relaxed);
    let ends_mpi = symbol.row().class == Class::End;
    let is_of_interest = runtime::may_record() || ends_mpi && runtime::abandoned_header().is_some();
    let detect = || {
        // A binding that was loaded late may reach C by names that we do not export.
        if symbol.binding == Binding::Fortran {
            loader::object_at(real).into_iter().for_each(redirect::reach);
        }
        library::detect()
    };
    let family = (is_ours_to_count && is_of_interest).then(|| runtime::contained(detect).flatten());
    let route = family.flatten().map_or(real as *mut (), |family| {
        let handler = match family {
            _ if symbol.binding == Binding::Fortran => from_fortran,
            Family::OpenMpi => handler_for::<OpenMpi>(symbol),
            Family::Mpich => handler_for::<Mpich>(symbol),
            Family::Standard => handler_for::<Standard>(symbol),
        };
        entry.handler.store(handler as *mut (), Ordering::Relaxed);
        entry.function.store(symbol.function, Ordering::Relaxed);
        entry.is_profiling.store(symbol.binding == Binding::Profiling, Ordering::Relaxed);
        entry.is_large.store(has_wide_counts(symbol), Ordering::Relaxed);
        entry.fortran_arity.store(entry.row().arity + FORTRAN_EXTRA_ARGUMENTS, Ordering::Relaxed);
        arch::trampoline as *mut ()
    });
    entry.route.store(route, Ordering::Release);
    route
}

/// Its result is not `MPI_SUCCESS`, and a valid error class in every library.
extern "C" fn no_such_function() -> c_int {
    16
}

/// MPI 4.0 gave partitioned transfers a wide count. An erratum narrows it, and adds `_c` forms.
fn has_wide_counts(symbol: &Symbol) -> bool {
    let row = symbol.row();
    symbol.is_large
        || row.has(Parameter::Partitions) && named(c"PMPI_Psend_init_c").is_none_or(|entry| entry.real() == 0)
}
