//! Intel's ITT, whose tasks become regions. Its static part loads the library that `INTEL_LIBITTNOTIFY64` names, and
//! has it fill a list of function pointers. The layouts are those of ITT's headers.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicI32, Ordering};

use mprof_probe::{loader, runtime};
use mprof_record::Library;
use mprof_record::layers::Layer;

use super::kept_names::KeptNames;
use super::regions;

#[repr(C)]
struct Global {
    versions_and_flags: [u64; 7],
    mutex: libc::pthread_mutex_t,
    library_and_handlers: [usize; 3],
    functions: *const Entry,
    next_and_threads: [usize; 2],
    domains: Option<&'static Domain>,
}

/// The list of them ends with one that has no name.
#[repr(C)]
struct Entry {
    name: *const c_char,
    pointer: *mut *const (),
    initialiser: *const (),
    without_tool: *const (),
    group: c_int,
}

#[repr(C)]
#[derive(Default)]
struct Domain {
    /// The program's macros call us only while this is not 0.
    is_enabled: AtomicI32,
    name: usize,
    reserved: [usize; 3],
    next: Option<&'static Domain>,
}

#[repr(C)]
struct Id([u64; 3]);

/// The handle of a name.
#[repr(C)]
#[derive(Default)]
struct Label {
    text: usize,
    reserved: [usize; 4],
}

extern "C" fn create_domain(name: *const c_char) -> &'static Domain {
    static DOMAINS: KeptNames<Domain> = KeptNames::new();
    static DISABLED: Domain = Domain { is_enabled: AtomicI32::new(0), name: 0, reserved: [0; 3], next: None };
    // SAFETY: ITT's contract.
    let domain = DOMAINS.get(unsafe { regions::text(name) }, |name| {
        let name = name.as_ptr().expose_provenance();
        Box::leak(Box::new(Domain { is_enabled: AtomicI32::new(1), name, ..Domain::default() }))
    });
    domain.unwrap_or(&DISABLED)
}

extern "C" fn create_label(name: *const c_char) -> Option<&'static Label> {
    static LABELS: KeptNames<Label> = KeptNames::new();
    // SAFETY: ITT's contract.
    LABELS.get(unsafe { regions::text(name) }, |name| {
        Box::leak(Box::new(Label { text: name.as_ptr().expose_provenance(), ..Label::default() }))
    })
}

extern "C" fn begin_task(_: usize, _: Id, _: Id, name: Option<&Label>) {
    // SAFETY: ITT's contract.
    regions::begin(name.map_or(&[], |name| unsafe { regions::text(name.text as *const c_char) }));
}

extern "C" fn begin_unnamed_task() {
    regions::begin(&[]);
}

extern "C" fn end_task() {
    regions::end_innermost();
}

/// Runtimes describe their own insides with ITT, and would do more work if they saw a tool.
fn is_of_a_runtime(global: &Global) -> bool {
    let Some(object) = loader::object_at(std::ptr::from_ref(global).addr()) else { return false };
    let path = object.name().to_bytes();
    Library::of(path).is_some()
        || path.rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(b"libtbb"))
}

/// Each object with ITT in it calls this once, and expects every pointer to be set.
#[unsafe(no_mangle)]
unsafe extern "C" fn __itt_api_init(global: &Global, _groups: c_int) {
    let is_wanted =
        runtime::wants(Layer::Annotations) && runtime::contained(|| is_of_a_runtime(global)) == Some(false);
    // SAFETY: ITT's contract.
    let entries =
        (0..).map(|at| unsafe { &*global.functions.add(at) }).take_while(|entry| !entry.name.is_null());
    for entry in entries {
        // SAFETY: as above.
        unsafe {
            *entry.pointer = match CStr::from_ptr(entry.name).to_bytes() {
                b"__itt_domain_create" if is_wanted => create_domain as _,
                b"__itt_string_handle_create" if is_wanted => create_label as _,
                b"__itt_task_begin" if is_wanted => begin_task as _,
                b"__itt_task_begin_fn" if is_wanted => begin_unnamed_task as _,
                b"__itt_task_end" if is_wanted => end_task as _,
                _ => entry.without_tool,
            };
        }
    }
    let earlier = std::iter::successors(global.domains.filter(|_| is_wanted), |domain| domain.next);
    earlier.for_each(|domain| domain.is_enabled.store(1, Ordering::Relaxed));
}
