//! What we do within `dlsym` and `dlclose`. The program is asking for the loader's lock in these, so here,
//! and only here, we may wait for it too.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use mprof_probe::gate::Guard;
use mprof_probe::loader::{self, Name, SeenHandles};
use mprof_probe::runtime;

use crate::layers;

/// Sanitizers look up symbols before they, or we, are ready.
static IS_READY: AtomicBool = AtomicBool::new(false);
/// The loader's count of loads when we last looked at all objects.
static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);
static HANDLES: SeenHandles = SeenHandles::none();

/// Before glibc 2.34 the real functions lie in libdl, which this reference brings into every process.
#[used]
static FROM_LIBDL: unsafe extern "C" fn() -> *mut c_char = libc::dlerror;

fn next(name: Name, cache: &AtomicUsize) -> usize {
    if cache.load(Ordering::Relaxed) == 0 {
        cache.store(loader::find_after_us(name).unwrap_or(0), Ordering::Relaxed);
    }
    cache.load(Ordering::Relaxed)
}

/// Runs as the process loads, when every object is relocated.
pub fn begin() {
    loader::prepare();
    loader::with_list(|list| take_in(list, 0));
    IS_READY.store(true, Ordering::Release);
}

fn is_active() -> bool {
    IS_READY.load(Ordering::Acquire) && !runtime::has_stopped()
}

fn take_in(list: &loader::List, global_library: usize) {
    HANDLES.forget_unloaded(list);
    layers::take_in(list, global_library);
    HANDLES.add_all(list);
    LOADS_SEEN.store(list.loads, Ordering::Relaxed);
}

/// Runs before `dlsym`, and gives the real one.
pub extern "C" fn before_dlsym(handle: *mut c_void, name: *const c_char) -> usize {
    static REAL: AtomicUsize = AtomicUsize::new(0);
    let real = next(const { Name::new(c"dlsym") }, &REAL);
    if !is_active() {
        return real;
    }
    // SAFETY: `dlsym` takes a C string, and a handle that is open or one of these two.
    let (name, is_by_handle, is_seen) = unsafe {
        let is_by_handle = ![libc::RTLD_DEFAULT, libc::RTLD_NEXT].contains(&handle);
        (CStr::from_ptr(name), is_by_handle, is_by_handle && HANDLES.contains(handle))
    };
    // Other look-ups without a handle may be an allocator's, in the middle of a `dlopen`.
    let may_be_new = if is_by_handle { !is_seen } else { layers::awaits(name) };
    if may_be_new && let Some(_guard) = Guard::if_open() {
        runtime::contained(|| look_at_new_objects(real));
    }
    if is_by_handle {
        layers::note_handing_out(name);
    }
    real
}

fn look_at_new_objects(real_dlsym: usize) {
    const MOST_TRIES: usize = 4;
    // SAFETY: that is the signature of `dlsym`.
    let dlsym = unsafe {
        std::mem::transmute::<usize, extern "C" fn(*mut c_void, *const c_char) -> usize>(real_dlsym)
    };
    for _ in 0..MOST_TRIES {
        let loads = loader::with_list(|list| list.loads);
        if loads == Some(LOADS_SEEN.load(Ordering::Relaxed)) {
            return;
        }
        // This returns only when no other thread is halfway through loading one of those objects.
        let global_library = dlsym(libc::RTLD_NEXT, layers::LIBRARY_MARK.text.as_ptr());
        loader::with_list(|list| (Some(list.loads) == loads).then(|| take_in(list, global_library)));
    }
}

/// Another library may come to lie where this one was, so its addresses must be looked up afresh.
#[unsafe(no_mangle)]
extern "C-unwind" fn dlclose(handle: *mut c_void) -> c_int {
    static REAL: AtomicUsize = AtomicUsize::new(0);
    let real = next(const { Name::new(c"dlclose") }, &REAL);
    if let Some(header) = runtime::header() {
        header.last_unload.publish(header.clock().now());
    }
    // SAFETY: that is the signature of `dlclose`, and the handle is the caller's.
    let result = unsafe {
        std::mem::transmute::<usize, unsafe extern "C-unwind" fn(*mut c_void) -> c_int>(real)(handle)
    };
    runtime::note_unload();
    if IS_READY.load(Ordering::Acquire) && !runtime::is_forked_rank() {
        runtime::contained(|| {
            loader::with_list(|list| {
                HANDLES.forget_unloaded(list);
                layers::forget_unloaded(list);
            })
        });
    }
    result
}
