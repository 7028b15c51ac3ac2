//! The layer of threads: the calls in which a thread waits for another, for time to pass, or for a process.
//!
//! Reads and writes on pipes belong to it too, but pass through the wrappers of [`super::files`].

use std::ffi::{CStr, c_int};

use mprof_probe::span::{self, Outcome, Subject};
use mprof_probe::thunks::{self, Call, Handler};
use mprof_probe::{handler, wall};
use mprof_record::layers::{Function, Layer};

use super::imports::{Extra, Row};

/// Where glibc's mutex holds its kind, and the bits of that which make it robust or give it a priority.
const MUTEX_KIND_OFFSET: usize = 16;
const SPECIAL_MUTEX: c_int = 0x70;
const THREAD_BUSY: c_int = 1;

const WAIT: Handler = handler!(wait);

const fn row(symbol: &'static CStr, shown: &str) -> Row {
    Row::new(symbol, Layer::Threads.function_named(shown), WAIT)
}

/// A lock is first tried, since timing each use would cost more than the lock itself.
macro_rules! lock {
    ($symbol:literal, $shown:literal, $try:literal, $busy:expr, $may_try:expr) => {{
        static FUNCTION: Function = Layer::Threads.function_named($shown);
        // SAFETY: the helper is the function that tries this kind of lock.
        Row::new($symbol, FUNCTION, handler!(|call| unsafe { lock(call, &FUNCTION, $busy, $may_try) }))
            .with(Extra::Helper($try))
    }};
}

pub static ROWS: &[Row] = &[
    lock!(c"pthread_mutex_lock", "pthread_mutex_lock", c"pthread_mutex_trylock", libc::EBUSY, is_plain_mutex),
    lock!(c"mtx_lock", "mtx_lock", c"mtx_trylock", THREAD_BUSY, is_plain_mutex),
    lock!(
        c"pthread_rwlock_rdlock",
        "pthread_rwlock_rdlock",
        c"pthread_rwlock_tryrdlock",
        libc::EBUSY,
        |_| true
    ),
    lock!(
        c"pthread_rwlock_wrlock",
        "pthread_rwlock_wrlock",
        c"pthread_rwlock_trywrlock",
        libc::EBUSY,
        |_| true
    ),
    row(c"pthread_cond_wait", "pthread_cond_wait"),
    row(c"pthread_cond_timedwait", "pthread_cond_timedwait"),
    row(c"pthread_cond_clockwait", "pthread_cond_timedwait"),
    row(c"pthread_barrier_wait", "pthread_barrier_wait"),
    row(c"pthread_join", "pthread_join"),
    row(c"pthread_timedjoin_np", "pthread_join"),
    row(c"sem_wait", "sem_wait"),
    row(c"sem_timedwait", "sem_wait"),
    row(c"sem_clockwait", "sem_wait"),
    row(c"cnd_wait", "cnd_wait"),
    row(c"cnd_timedwait", "cnd_wait"),
    row(c"thrd_join", "thrd_join"),
    row(c"sleep", "sleep"),
    row(c"usleep", "usleep"),
    row(c"nanosleep", "nanosleep"),
    row(c"clock_nanosleep", "nanosleep"),
    row(c"thrd_sleep", "nanosleep"),
    row(c"pause", "pause"),
    row(c"sigsuspend", "pause"),
    row(c"sigwait", "sigwait"),
    row(c"sigwaitinfo", "sigwait"),
    row(c"sigtimedwait", "sigwait"),
    row(c"poll", "poll"),
    row(c"__poll_chk", "poll"),
    row(c"ppoll", "poll"),
    row(c"select", "select"),
    row(c"pselect", "select"),
    row(c"epoll_wait", "epoll_wait"),
    row(c"epoll_pwait", "epoll_wait"),
    row(c"recv", "recv"),
    row(c"__recv_chk", "recv"),
    row(c"recvfrom", "recv"),
    row(c"recvmsg", "recv"),
    row(c"accept", "accept"),
    row(c"accept4", "accept"),
    row(c"connect", "connect"),
    row(c"wait", "wait"),
    row(c"wait3", "wait"),
    row(c"waitpid", "waitpid"),
    row(c"wait4", "waitpid"),
    row(c"waitid", "waitpid"),
    row(c"system", "system"),
];

unsafe fn wait(call: Call) -> usize {
    // SAFETY: this is the program's call, through one of our rows.
    unsafe {
        span::around(
            &Row::of(call).function,
            call.origin,
            Subject::NONE,
            || call.forward(),
            |_| Outcome::default(),
        )
    }
}

/// For the others, trying differs from locking in more than the wait.
fn is_plain_mutex(mutex: usize) -> bool {
    // SAFETY: the real function is about to read the same word.
    mutex != 0
        && unsafe { ((mutex + MUTEX_KIND_OFFSET) as *const c_int).read_volatile() } & SPECIAL_MUTEX == 0
}

#[inline(always)]
unsafe fn lock(call: Call, function: &'static Function, busy: c_int, may_try: fn(usize) -> bool) -> usize {
    let lock = call.word(0);
    // SAFETY: both functions take the lock, and the second runs only if the first has not got it.
    unsafe {
        if !wall::is_running() || !may_try(lock) {
            return call.forward();
        }
        match thunks::call(call.detail(), [lock, 0, 0, 0, 0, 0]) {
            result if result as c_int == busy => await_lock(call, function),
            result => result,
        }
    }
}

#[inline(never)]
unsafe fn await_lock(call: Call, function: &'static Function) -> usize {
    let subject = Subject { lock: call.word(0), ..Subject::NONE };
    // SAFETY: this is the program's call.
    span::around(function, call.origin, subject, || unsafe { call.forward() }, |_| Outcome::default())
}
