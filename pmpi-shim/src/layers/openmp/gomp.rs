//! Wraps the functions of GCC's runtime. A compiler turns a region or a task into a function, which we wrap in turn.
//!
//! Each handler must be given the program's own call, through the wrapper of a fitting row.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use mprof_probe::index::mix;
use mprof_probe::loader::Name;
use mprof_probe::thunks::{self, Call, Handler, Wrapper};
use mprof_probe::{handler, runtime, wall};
use mprof_record::Loss;
use mprof_record::layers::{Function, Layer};

use super::team::{self, BARRIER, CRITICAL, LOCK, ORDERED, Run, TASK_WAIT};
use crate::layers::imports::{Definition, Extra, Row};

/// The runtimes of LLVM and Intel have GCC's names too, and would count each region twice.
fn is_gccs(_: Name, definition: &Definition) -> bool {
    let defines = |name| definition.symbols.definition(Name::new(name)).is_some();
    defines(c"GOMP_barrier") && !defines(c"__kmpc_fork_call")
}

const fn row(symbol: &'static CStr, function: Function, handler: Handler) -> Row {
    Row { is_genuine: is_gccs, ..Row::new(symbol, function, handler) }
}

const fn region(symbol: &'static CStr) -> Row {
    row(symbol, BARRIER, handler!(parallel)).with(Extra::Helper(c"omp_get_num_threads"))
}

const fn waiting(symbol: &'static CStr, function: Function) -> Row {
    row(symbol, function, handler!(wait))
}

pub static ROWS: &[Row] = &[
    region(c"GOMP_parallel"),
    region(c"GOMP_parallel_reductions"),
    region(c"GOMP_parallel_sections"),
    region(c"GOMP_parallel_loop_static"),
    region(c"GOMP_parallel_loop_dynamic"),
    region(c"GOMP_parallel_loop_guided"),
    region(c"GOMP_parallel_loop_runtime"),
    region(c"GOMP_parallel_loop_nonmonotonic_dynamic"),
    region(c"GOMP_parallel_loop_nonmonotonic_guided"),
    region(c"GOMP_parallel_loop_nonmonotonic_runtime"),
    region(c"GOMP_parallel_loop_maybe_nonmonotonic_runtime"),
    waiting(c"GOMP_barrier", BARRIER),
    waiting(c"GOMP_barrier_cancel", BARRIER),
    waiting(c"GOMP_loop_end", BARRIER),
    waiting(c"GOMP_loop_end_cancel", BARRIER),
    waiting(c"GOMP_sections_end", BARRIER),
    waiting(c"GOMP_sections_end_cancel", BARRIER),
    waiting(c"GOMP_single_copy_start", BARRIER),
    waiting(c"GOMP_single_copy_end", BARRIER),
    waiting(c"GOMP_taskwait", TASK_WAIT),
    waiting(c"GOMP_taskwait_depend", TASK_WAIT),
    waiting(c"GOMP_taskgroup_end", TASK_WAIT),
    waiting(c"GOMP_ordered_start", ORDERED),
    row(c"GOMP_task", TASK_WAIT, handler!(create_task)),
    row(c"GOMP_taskloop", TASK_WAIT, handler!(task_loop)),
    row(c"GOMP_taskloop_ull", TASK_WAIT, handler!(task_loop)),
    row(c"GOMP_critical_start", CRITICAL, handler!(enter_critical)),
    row(c"GOMP_critical_end", CRITICAL, handler!(leave_critical)),
    row(c"GOMP_critical_name_start", CRITICAL, handler!(enter_critical)).at(IS_NAMED, 0),
    row(c"GOMP_critical_name_end", CRITICAL, handler!(leave_critical)).at(IS_NAMED, 0),
    row(c"omp_set_lock", LOCK, handler!(set_lock)).with(Extra::Helper(c"omp_test_lock")),
    row(c"omp_set_lock_", LOCK, handler!(set_lock)).with(Extra::Helper(c"omp_test_lock_")),
];

const IS_NAMED: usize = 1;

/// Each thread of a team gets the run in place of the region's own data.
unsafe extern "C-unwind" fn run_share(run: &'static Run) {
    let [_, code, data, count_threads] = run.words.each_ref().map(|word| word.load(Relaxed));
    // SAFETY: the first takes no arguments, and the second the region's data.
    unsafe {
        team::begin_share(run, || thunks::call(count_threads, [0; 6]) as u32);
        thunks::call(code, [data, 0, 0, 0, 0, 0]);
    }
    team::end_share();
}

unsafe fn parallel(call: Call) -> usize {
    let mut words = call.words();
    let [code, data] = call.words();
    // The code's first line is the directive's. That of the call is often the line before.
    let Some(run) = team::begin_region(code + 1) else {
        // SAFETY: the promise that this module asks for.
        return unsafe { thunks::call_with_many(call.real(), words) };
    };
    let reductions = if data != 0 && data.is_multiple_of(8) {
        // SAFETY: the data is a struct on the caller's stack, so at least the word around its start is there.
        unsafe { (data as *const usize).read_volatile() }
    } else {
        0
    };
    // The runtime reads the first word of the data if the region has reductions over tasks.
    run.words
        .iter()
        .zip([reductions, code, data, call.detail()])
        .for_each(|(word, value)| word.store(value, Relaxed));
    (words[0], words[1]) = (run_share as *const () as usize, std::ptr::from_ref(run).expose_provenance());
    // SAFETY: the run is never freed, and leads to the program's own code and data.
    let result = unsafe { thunks::call_with_many(call.real(), words) };
    team::end_region();
    result
}

#[inline(always)]
fn timed(function: Function, call: Call, lock: usize, forward: impl FnOnce() -> usize) -> usize {
    let is_timed = team::begin_wait(function, call.origin.return_address(), lock);
    let result = forward();
    if is_timed {
        team::end_wait(function);
    }
    result
}

unsafe fn wait(call: Call) -> usize {
    // SAFETY: the promise that this module asks for.
    unsafe { timed(Row::of(call).function, call, 0, || call.forward()) }
}

/// The runtime copies a task's data, so its code gets a wrapper of its own.
unsafe fn create_task(call: Call) -> usize {
    let mut words = call.words();
    if wall::is_running() {
        let wrapper =
            thunks::wrap(words[0], Wrapper { handler: handler!(run_task), is_variadic: false, detail: 0 });
        words[0] = wrapper.unwrap_or_else(|| {
            runtime::note_in(Layer::OpenMp, Loss::Wrappers);
            words[0]
        });
    }
    // SAFETY: as above, and the wrapper leads to the task's code.
    unsafe { thunks::call_with_many(call.real(), words) }
}

/// It makes its tasks, and waits for them.
unsafe fn task_loop(call: Call) -> usize {
    // SAFETY: as above.
    timed(TASK_WAIT, call, 0, || unsafe { create_task(call) })
}

unsafe fn run_task(call: Call) -> usize {
    let was_waiting = team::begin_task();
    // SAFETY: this is the runtime's call of the task.
    let result = unsafe { call.forward() };
    if was_waiting.is_some() {
        team::end_task(was_waiting);
    }
    result
}

/// How many threads are in or before each critical section. Only one that finds another there is timed. Sections that
/// share a counter are timed more often than they need be.
fn crowd_of(section: usize) -> &'static AtomicU32 {
    #[repr(align(64))]
    struct OwnLine(AtomicU32);
    static CROWDS: [OwnLine; 32] = [const { OwnLine(AtomicU32::new(0)) }; 32];
    &CROWDS[(mix(section as u64) >> 59) as usize].0
}

/// The address of the variable that the compiler has named after the section, or 0.
unsafe fn section_of(call: Call) -> usize {
    // SAFETY: as above.
    if unsafe { Row::of(call) }.positions[0] == IS_NAMED { call.word(0) } else { 0 }
}

unsafe fn enter_critical(call: Call) -> usize {
    // SAFETY: as above.
    unsafe {
        let section = section_of(call);
        match crowd_of(section).fetch_add(1, Relaxed) {
            0 => call.forward(),
            _ => timed(CRITICAL, call, section, || call.forward()),
        }
    }
}

unsafe fn leave_critical(call: Call) -> usize {
    // SAFETY: as above.
    let (section, result) = unsafe { (section_of(call), call.forward()) };
    crowd_of(section).fetch_sub(1, Relaxed);
    result
}

unsafe fn set_lock(call: Call) -> usize {
    // SAFETY: as above. The helper takes the lock if it is free, and says whether it has.
    unsafe {
        if thunks::call(call.detail(), call.words()) as c_int != 0 {
            return 0;
        }
        timed(LOCK, call, call.word(0), || call.forward())
    }
}
