//! The preloaded library. Each of its [`layers`] intercepts one family of functions, and counts their calls
//! with the help of [`mprof_probe`].

mod layers;
mod loader_hooks;

use mprof_probe::{keeper, recorder, runtime};

#[cfg(not(test))]
#[global_allocator]
static HEAP: mprof_probe::heap::Heap = mprof_probe::heap::Heap;

#[cfg(not(test))]
mprof_probe::use_own_byte_functions!();

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

extern "C" fn at_load() {
    runtime::contained(|| {
        // The program may change its environment before MPI starts, and its first call may be a recent one.
        if runtime::settings().is_some() {
            recorder::watch_thread_exits();
            loader_hooks::begin();
            layers::at_load();
        }
    });
}

extern "C" fn at_exit() {
    layers::at_exit();
    keeper::announce_early_exit();
    keeper::announce_late_exit();
}
