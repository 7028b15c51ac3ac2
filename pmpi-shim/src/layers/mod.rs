//! One module for each family of functions, and the moments at which they are told of the process's changes.

mod annotations;
mod cuda;
mod files;
mod imports;
mod jumps;
mod library;
mod mpi;
mod openacc;
mod opencl;
mod openmp;
mod shmem;
mod threads;

use std::ffi::CStr;

use mprof_probe::loader::{List, Object};
use mprof_record::layers::Layer;

pub use mpi::LIBRARY_MARK;

/// The functions that are reached through offset tables, each list with the layers that need it.
static IMPORTS: [(&[Layer], &[imports::Row]); 9] = [
    (&[Layer::Files, Layer::Threads], files::ROWS),
    (&[Layer::Files, Layer::Threads], files::PIPE_ROWS),
    (&[Layer::Files, Layer::Threads, Layer::Library], jumps::ROWS),
    (&[Layer::Threads], threads::ROWS),
    (&[Layer::OpenMp], openmp::ROWS),
    (&[Layer::OpenCl], opencl::ROWS),
    (&[Layer::Cuda], cuda::ROWS),
    (&[Layer::OpenAcc], openacc::ROWS),
    (&[Layer::Annotations], annotations::ROWS),
];

/// The first that fits a name wraps it, unless a row does.
static PATTERNS: [&imports::Pattern; 2] = [&shmem::PATTERN, &library::PATTERN];

/// Runs for an object whose code is running, and which [`take_in`] may not have seen.
fn reach(object: Object) {
    mpi::reach(object);
    imports::reach(object, None);
}

/// Runs once, as a process that mprof has started loads.
pub fn at_load() {
    mprof_probe::stack::on_new_object(reach);
    mprof_probe::wall::on_end(at_wall_end);
    annotations::reach_old_kokkos();
}

/// Runs when the wall time has ended in good order, before the rank's file is written.
fn at_wall_end() {
    opencl::at_wall_end();
    cuda::at_wall_end();
    library::at_wall_end();
}

pub fn at_exit() {
    shmem::at_exit();
    opencl::at_exit();
    annotations::note_open_regions();
}

/// Runs when objects may have been loaded, all of which are relocated. `global_library` is the address that
/// the loader gives for [`LIBRARY_MARK`], or 0.
pub fn take_in(list: &List, global_library: usize) {
    mpi::take_in(list, global_library);
    imports::note_loaded(list);
    // This is as early as a rank can be told from a shell, and no code has yet kept the functions' old addresses.
    if mpi::has_library() || shmem::has_library(list) {
        mprof_probe::runtime::note_library();
        imports::begin(&IMPORTS, &PATTERNS);
        list.for_each(|object| imports::reach(object, Some(list)));
    }
}

pub fn forget_unloaded(list: &List) {
    mpi::forget_unloaded(list);
    imports::note_loaded(list);
}

/// Whether the program looks for a function of a library that no layer has seen yet.
pub fn awaits(name: &CStr) -> bool {
    mpi::awaits(name)
}

/// The program takes this function from a library's handle, and may keep what it gets.
pub fn note_handing_out(name: &CStr) {
    mpi::note_handing_out(name);
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_imports_have_one_hash() {
        let hashes = || super::IMPORTS.iter().flat_map(|list| list.1).map(|row| row.name.hash());
        assert_eq!(std::collections::BTreeSet::from_iter(hashes()).len(), hashes().count());
    }
}
