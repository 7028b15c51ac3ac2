//! Binds a symbol at its first call: to the real function, or to the handler that counts it.

use std::ffi::c_int;

use mprof_probe::gate::Uninterrupted;
use mprof_probe::{loader, runtime};
use mprof_record::layers::mpi::{Class, Parameter};

use super::abi::{Abi, Family};
use super::entry::{Binding, Entry, Handler, Symbol, named};
use super::families::{Mpich, OpenMpi, Standard};
use super::intercept::{ANY_FUNCTION, from_fortran, intercept, intercept_hot};
use super::{definitions, detection, redirect, rules};

include!(concat!(env!("OUT_DIR"), "/handlers.rs"));

bind_with!(bind);

/// Runs before a symbol's first call, and gives its route.
extern "C" fn bind(entry: &'static Entry) -> *mut () {
    let _kept = (runtime::KeptErrno::keep(), Uninterrupted::begin());
    let symbol = entry.symbol();
    if symbol.binding == Binding::Elsewhere {
        return redirect::start_elsewhere(symbol)
            .map_or(no_such_function as *mut (), |start| start as *mut ());
    }
    let Some(real) = find_real(entry) else {
        runtime::warn(format_args!("the program calls {:?}, which no loaded library has", symbol.name.text));
        return no_such_function as *mut ();
    };
    let is_ours_to_count = entry.real() == real && !entry.is_namesake();
    let ends_mpi = symbol.row().class == Class::End;
    let is_of_interest = runtime::may_record() || ends_mpi && runtime::abandoned_header().is_some();
    let detect = || {
        // A binding that was loaded late may reach C by names that we do not export.
        if symbol.binding == Binding::Fortran {
            loader::object_at(real).into_iter().for_each(redirect::reach);
        }
        detection::detect()
    };
    let family = (is_ours_to_count && is_of_interest).then(|| runtime::contained(detect).flatten());
    let Some(family) = family.flatten() else { return entry.bind_to_real(real) };
    let traces = runtime::settings().is_some_and(|settings| settings.traces);
    let handler = match family {
        _ if symbol.binding == Binding::Fortran => from_fortran,
        Family::OpenMpi => handler_for::<OpenMpi>(symbol, traces),
        Family::Mpich => handler_for::<Mpich>(symbol, traces),
        Family::Standard => handler_for::<Standard>(symbol, traces),
    };
    entry.bind_to_handler(handler, has_wide_counts(symbol))
}

/// A constructor may call MPI before we have seen its library.
fn find_real(entry: &Entry) -> Option<usize> {
    entry.known_real().or_else(|| {
        loader::with_list(|list| {
            if runtime::may_record() {
                runtime::contained(|| definitions::search(list));
            }
            entry.known_real().or_else(|| definitions::find_any(list, entry.symbol().name))
        })?
    })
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
