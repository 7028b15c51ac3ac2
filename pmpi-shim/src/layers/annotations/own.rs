//! The functions through which programs and Kokkos begin and end regions.

use std::ffi::{CStr, c_char};

use mprof_probe::loader::{self, Name};

use super::regions::with_recorder;

/// # Safety
/// `name` is null, or points to `length` bytes.
unsafe fn bytes<'a>(name: *const c_char, length: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if name.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(name.cast(), length) } }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mprof_region_begin(name: *const c_char, length: usize) {
    // SAFETY: the region API's contract.
    with_recorder(|recorder| recorder.begin_region(unsafe { bytes(name, length) }));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mprof_region_end(name: *const c_char, length: usize) {
    // SAFETY: the region API's contract.
    with_recorder(|recorder| recorder.end_region(Some(unsafe { bytes(name, length) })));
}

/// Before 3.7, Kokkos reads only a variable that later versions complain about. Runs as the process loads.
pub fn reach_old_kokkos() {
    const OLD_INITIALIZE: Name = Name::new(c"_ZN6Kokkos10initializeENS_13InitArgumentsE");
    let find = |list: &loader::List| list.find_map(|object| object.symbols()?.definition(OLD_INITIALIZE));
    if loader::with_list(find).flatten().is_some()
        && std::env::var_os("KOKKOS_PROFILE_LIBRARY").is_none()
        && let Some(library) = std::env::var_os("KOKKOS_TOOLS_LIBS")
        && library.to_string_lossy().contains("mprof")
    {
        // SAFETY: the program has not started, so none of its threads reads the environment.
        unsafe { std::env::set_var("KOKKOS_PROFILE_LIBRARY", library) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_push_profile_region(name: *const c_char) {
    // SAFETY: Kokkos passes a C string.
    with_recorder(|recorder| recorder.begin_region(unsafe { CStr::from_ptr(name) }.to_bytes()));
}

// Kernels get no hooks: Kokkos would put a fence around each, which slows the job.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_pop_profile_region() {
    with_recorder(|recorder| recorder.end_region(None));
}
