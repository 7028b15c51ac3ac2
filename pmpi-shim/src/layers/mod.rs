//! One module for each family of functions, and the moments at which they are told of the process's changes.

mod annotations;
mod mpi;

use std::ffi::CStr;

use mprof_probe::loader::List;

pub use mpi::LIBRARY_MARK;

/// Runs once, as a process that mprof has started loads.
pub fn at_load() {
    mpi::at_load();
    annotations::reach_old_kokkos();
}

pub fn at_exit() {
    annotations::note_open_regions();
}

/// Runs when objects may have been loaded, all of which are relocated. `global_library` is the address that
/// the loader gives for [`LIBRARY_MARK`], or 0.
pub fn take_in(list: &List, global_library: usize) {
    mpi::take_in(list, global_library);
}

pub fn forget_unloaded(list: &List) {
    mpi::forget_unloaded(list);
}

/// Whether the program looks for a function of a library that no layer has seen yet.
pub fn awaits(name: &CStr) -> bool {
    mpi::awaits(name)
}

/// The program takes this function from a library's handle, and may keep what it gets.
pub fn note_handing_out(name: &CStr) {
    mpi::note_handing_out(name);
}
