//! Takes the events of a runtime that has OpenMP's interface for tools, as those of LLVM and Intel do.
//!
//! The numbers are those of the OpenMP 5 standard.

use std::ffi::{c_char, c_int, c_uint};
use std::sync::atomic::AtomicUsize;

use mprof_probe::loader::{self, Name};
use mprof_probe::{runtime, thunks};
use mprof_record::layers::Layer;

use super::team::{self, BARRIER, CRITICAL, ORDERED, Run, TASK_WAIT};

const BEGIN: c_int = 1;
const IS_TEAM: c_uint = 0x8000_0000;
/// In the data of a thread's own task in a region that we count.
const OWN_TASK: usize = 1;

const SANITIZER_MARK: Name = Name::new(c"__tsan_init");

#[repr(C)]
struct Tool {
    initialize: unsafe extern "C" fn(Lookup, c_int, *mut usize) -> c_int,
    finalize: extern "C" fn(*mut usize),
    data: AtomicUsize,
}

type Lookup = unsafe extern "C" fn(*const c_char) -> Option<unsafe extern "C" fn(c_int, usize) -> c_int>;

static TOOL: Tool = Tool { initialize, finalize, data: AtomicUsize::new(0) };

/// A runtime takes one tool, so any that the user has linked, preloaded or named comes first.
#[unsafe(no_mangle)]
extern "C" fn ompt_start_tool(version: c_uint, runtime_name: *const c_char) -> *const Tool {
    let after_us = |name| {
        loader::with_list(|list| list.find_map_after_us(|object| object.symbols()?.address_of(name)))
            .flatten()
    };
    let words = [version as usize, runtime_name.expose_provenance(), 0, 0, 0, 0];
    // SAFETY: it is the same function of another tool, or the runtime's own, which looks further.
    let other =
        after_us(Name::new(c"ompt_start_tool")).map_or(0, |next| unsafe { thunks::call(next, words) });
    // The runtime loads a tool of its own for the thread sanitizer, unless there is another.
    let is_taken = || {
        std::env::var_os("OMP_TOOL_LIBRARIES").is_some_and(|names| !names.is_empty())
            || loader::find_before_us(SANITIZER_MARK).or_else(|| after_us(SANITIZER_MARK)).is_some()
    };
    if other == 0 && runtime::wants(Layer::OpenMp) && !is_taken() { &TOOL } else { other as *const Tool }
}

unsafe extern "C" fn initialize(lookup: Lookup, _: c_int, _: *mut usize) -> c_int {
    let callbacks: [(c_int, *const ()); 7] = [
        (3, parallel_begin as _),
        (4, parallel_end as _),
        (6, task_schedule as _),
        (7, implicit_task as _),
        (16, sync_region_wait as _),
        (26, mutex_acquire as _),
        (27, mutex_acquired as _),
    ];
    // SAFETY: the standard gives that function, and each of these events, these signatures.
    unsafe {
        let Some(set_callback) = lookup(c"ompt_set_callback".as_ptr()) else { return 0 };
        callbacks.into_iter().for_each(|(event, callback)| _ = set_callback(event, callback.addr()));
    }
    1
}

extern "C" fn finalize(_: *mut usize) {}

/// The word that the runtime keeps for us with a region.
type Region<'a> = Option<&'a mut Option<&'static Run>>;
/// The same for a task.
type Task<'a> = Option<&'a mut usize>;

extern "C" fn parallel_begin(_: usize, _: usize, region: Region, _: c_uint, flags: c_uint, site: usize) {
    if let Some(run) = region {
        *run = (flags & IS_TEAM != 0).then(|| team::begin_region(site)).flatten();
    }
}

extern "C" fn parallel_end(region: Option<&Option<&Run>>) {
    if region.is_some_and(Option::is_some) {
        team::end_region();
    }
}

extern "C" fn implicit_task(
    endpoint: c_int,
    region: Option<&Option<&'static Run>>,
    task: Task,
    threads: c_uint,
) {
    if let (BEGIN, Some(task)) = (endpoint, task) {
        let run = region.copied().flatten();
        *task = if run.is_some() { OWN_TASK } else { 0 };
        run.into_iter().for_each(|run| team::begin_share(run, || threads));
    }
}

/// The wait at a region's end comes without the region when it is over, which for a worker is as the next one starts.
extern "C" fn sync_region_wait(
    kind: c_int,
    endpoint: c_int,
    region: usize,
    task: Option<&usize>,
    site: usize,
) {
    const TASK_KINDS: [c_int; 2] = [5, 6];
    let function = if TASK_KINDS.contains(&kind) { TASK_WAIT } else { BARRIER };
    match (endpoint, region) {
        _ if task != Some(&OWN_TASK) => {}
        (BEGIN, _) => _ = team::begin_wait(function, site, 0),
        (_, 0) => team::end_share_in_wait(),
        _ => team::end_wait(function),
    }
}

extern "C" fn task_schedule(prior: Option<&usize>, _: c_int, next: Option<&usize>) {
    match [prior, next].map(|task| task == Some(&OWN_TASK)) {
        [true, false] if next.is_some() => _ = team::begin_task(),
        [false, true] => team::end_task(None),
        _ => {}
    }
}

/// Some runtimes announce the test of a lock as if it would wait, so the wait for one counts only once it is over.
extern "C" fn mutex_acquire(kind: c_int, _: c_uint, _: c_uint, lock: usize, site: usize) {
    match kind {
        1 => team::expect_lock(site),
        5 => _ = team::begin_wait(CRITICAL, site, lock),
        7 => _ = team::begin_wait(ORDERED, site, 0),
        _ => {}
    }
}

extern "C" fn mutex_acquired(kind: c_int) {
    match kind {
        1 => team::got_lock(),
        5 | 7 => team::end_wait(CRITICAL),
        _ => {}
    }
}
