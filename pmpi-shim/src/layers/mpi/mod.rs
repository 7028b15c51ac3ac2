//! The layer of MPI.
//!
//! A call goes from a thunk ([`arch`]) through its [`entry`] to a handler ([`intercept`]). If it passes the
//! [`gate`], one of the [`rules`] reads its [`arguments`] and adds to the tables of the thread's [`recorder`].

#[macro_use]
mod arch;
mod abi;
mod arguments;
mod binding;
mod call;
mod channels;
mod datatypes;
mod definitions;
mod detection;
mod entry;
mod families;
mod gate;
pub mod guest;
mod intercept;
mod library;
mod members;
mod peers;
mod polling;
mod recorder;
mod redirect;
mod requests;
mod rules;
mod scratch;
mod stretches;
mod tally;
mod wall_time;

use std::ffi::CStr;

use mprof_probe::loader::List;

pub use definitions::LIBRARY_MARK;

pub use redirect::reach;

/// Whether the process has loaded an MPI library.
pub fn has_library() -> bool {
    definitions::definers().iter().any(|definer| definer.role == definitions::Role::Library)
}

pub fn take_in(list: &List, global_library: usize) {
    redirect::forget_unloaded(list);
    definitions::search(list);
    redirect::all(list, global_library);
}

pub fn forget_unloaded(list: &List) {
    redirect::forget_unloaded(list);
    definitions::forget_unloaded(list);
}

fn c_entry(name: &CStr) -> Option<&'static entry::Entry> {
    name.to_bytes().starts_with(b"MPI_").then(|| entry::named(name))?
}

pub fn awaits(name: &CStr) -> bool {
    c_entry(name).is_some_and(|entry| entry.real() == 0)
}

pub fn note_handing_out(name: &CStr) {
    if c_entry(name).is_some() {
        redirect::note_handing_out();
    }
}
