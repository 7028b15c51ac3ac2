//! Intel's ITT, whose tasks become regions. Its static part loads the library that `INTEL_LIBITTNOTIFY64` names, and
//! has it fill a list of function pointers. The layouts are those of ITT's headers.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering};

use mprof_probe::index::digest_bytes;
use mprof_probe::{loader, lock, runtime};
use mprof_record::Library;
use mprof_record::layers::Layer;

use super::regions;

const MOST_NAMES: usize = 65_536;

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

/// Each name is made once, and kept for good. `make` gets the address of a copy of it.
fn intern<T>(
    known: &Mutex<BTreeMap<u64, &'static T>>,
    name: *const c_char,
    make: fn(usize) -> T,
) -> Option<&'static T> {
    // SAFETY: ITT's contract.
    let name = unsafe { regions::text(name) };
    let new =
        || &*Box::leak(Box::new(make(CString::new(name).unwrap_or_default().into_raw().expose_provenance())));
    let find = || {
        let (mut known, key) = (lock(known), digest_bytes(name));
        (known.len() < MOST_NAMES || known.contains_key(&key)).then(|| *known.entry(key).or_insert_with(new))
    };
    runtime::may_record().then(|| runtime::contained(find)?)?
}

extern "C" fn create_domain(name: *const c_char) -> &'static Domain {
    static DOMAINS: Mutex<BTreeMap<u64, &Domain>> = Mutex::new(BTreeMap::new());
    static DISABLED: Domain = Domain { is_enabled: AtomicI32::new(0), name: 0, reserved: [0; 3], next: None };
    intern(&DOMAINS, name, |name| Domain { is_enabled: AtomicI32::new(1), name, ..Domain::default() })
        .unwrap_or(&DISABLED)
}

extern "C" fn create_label(name: *const c_char) -> Option<&'static Label> {
    static LABELS: Mutex<BTreeMap<u64, &Label>> = Mutex::new(BTreeMap::new());
    intern(&LABELS, name, |text| Label { text, ..Label::default() })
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
