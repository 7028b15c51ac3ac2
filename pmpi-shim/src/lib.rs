//! The preloaded library that intercepts MPI calls and counts them.
//!
//! A call goes from a thunk ([`arch`]) through its [`entry`] and the [`gate`] to one of the [`rules`],
//! which reads its [`arguments`] and adds to the tables of the thread's [`recorder`].

#[macro_use]
mod arch;
mod abi;
mod arguments;
mod call;
mod channels;
mod datatypes;
mod definitions;
mod entry;
mod gate;
mod keeper;
mod library;
mod loader_hooks;
mod members;
mod pauses;
mod places;
mod polling;
mod recorder;
mod redirect;
mod region_hooks;
mod regions;
mod requests;
mod rules;
mod runtime;
mod scripts;
mod sites;
mod tables;
mod tally;
mod timer;
mod tracer;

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
            loader_hooks::begin();
            region_hooks::reach_old_kokkos();
        }
    });
}

extern "C" fn at_exit() {
    region_hooks::note_open_regions();
    keeper::announce_early_exit();
}
