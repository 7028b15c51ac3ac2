//! Starts a helper process that the program never notices: it gets no `SIGCHLD`, its `wait` sees nothing,
//! and none of its fork handlers runs.
//!
//! A middle process starts the helper and exits, so that the helper is no child of ours. The middle one
//! has no exit signal, which hides it from `wait`. Both run in our memory, and make only bare system calls.

use std::ffi::{CStr, CString, c_char, c_int};
use std::io;
use std::sync::atomic::{AtomicI32, Ordering};

use crate::heap;
use crate::kernel::{self, Descriptor, address, call, place};

const STACK_BYTES: usize = 16 << 10;
/// In place of an error number.
const UNDER_WAY: c_int = -1;
/// The helper's descriptors follow the standard ones.
pub const FIRST_DESCRIPTOR: c_int = 3;
const MOST_DESCRIPTORS: usize = 3;
const FIRST_FREE: usize = FIRST_DESCRIPTOR as usize + MOST_DESCRIPTORS;

struct Launch {
    arguments: [*const c_char; 3],
    environment: Vec<*const c_char>,
    descriptors: [Option<c_int>; MOST_DESCRIPTORS],
    stack_end: usize,
    /// Every orphan becomes the child of process 1, so there the middle process must stay the helper's parent.
    middle_stays: bool,
    exec_error: AtomicI32,
    /// 0 or an error number, from the middle process.
    outcome: AtomicI32,
}

/// Runs `program argument` in a session of its own, with all signals blocked, `/dev/null` on its standard
/// descriptors, and copies of `descriptors` from [`FIRST_DESCRIPTOR`] on.
pub fn start(
    program: &CStr,
    argument: &CStr,
    environment: &[CString],
    descriptors: [Option<&Descriptor>; MOST_DESCRIPTORS],
) -> io::Result<()> {
    let mut pointers =
        heap::filled(environment.len() + 1, std::ptr::null()).ok_or(io::ErrorKind::OutOfMemory)?;
    pointers.iter_mut().zip(environment).for_each(|(pointer, variable)| *pointer = variable.as_ptr());
    // Neither is freed, since the middle process may stay.
    let stacks = Vec::<u128>::with_capacity(2 * STACK_BYTES / size_of::<u128>()).leak().as_mut_ptr() as usize;
    let launch: &Launch = Box::leak(Box::new(Launch {
        arguments: [program.as_ptr(), argument.as_ptr(), std::ptr::null()],
        environment: pointers,
        descriptors: descriptors.map(|descriptor| descriptor.map(Descriptor::number)),
        stack_end: stacks + STACK_BYTES,
        middle_stays: kernel::process_id() == 1,
        exec_error: AtomicI32::new(0),
        outcome: AtomicI32::new(UNDER_WAY),
    }));
    // None of the program's handlers may run in the two processes.
    let mask = set_signal_mask(u64::MAX);
    let adopts_orphans = is_subreaper();
    if adopts_orphans {
        set_subreaper(false);
    }
    let result = run_middle(launch, stacks + 2 * STACK_BYTES);
    if adopts_orphans {
        set_subreaper(true);
    }
    set_signal_mask(mask);
    result
}

fn set_signal_mask(mask: u64) -> u64 {
    let mut before = 0u64;
    let words = [libc::SIG_SETMASK as usize, address(&mask), place(&mut before), size_of::<u64>()];
    // SAFETY: the kernel's signal sets are one word each.
    let _ = unsafe { call(libc::SYS_rt_sigprocmask, words) };
    before
}

fn is_subreaper() -> bool {
    let mut flag: c_int = 0;
    // SAFETY: the call writes one integer.
    let _ = unsafe { call(libc::SYS_prctl, [libc::PR_GET_CHILD_SUBREAPER as usize, place(&mut flag)]) };
    flag != 0
}

fn set_subreaper(is_on: bool) {
    // SAFETY: the call takes no pointers.
    let _ = unsafe { call(libc::SYS_prctl, [libc::PR_SET_CHILD_SUBREAPER as usize, is_on.into()]) };
}

/// Whether the child has ended, or is none.
fn reap(child: usize, options: c_int) -> bool {
    // SAFETY: null pointers ask for no details.
    !matches!(unsafe { call(libc::SYS_wait4, [child, 0, (libc::__WALL | options) as usize, 0]) }, Ok(0))
}

fn run_middle(launch: &Launch, stack_end: usize) -> io::Result<()> {
    let flags = libc::CLONE_VM | if launch.middle_stays { 0 } else { libc::CLONE_VFORK };
    // SAFETY: the process has a stack of its own, and obeys this module's rule.
    let clone =
        |exit_signal| unsafe { kernel::clone(flags | exit_signal, stack_end, middle, address(launch)) };
    let child = match clone(0) {
        // Emulators refuse a process with no exit signal.
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => clone(libc::SIGCHLD),
        result => result,
    }?;
    if launch.middle_stays {
        while launch.outcome.load(Ordering::Acquire) == UNDER_WAY && !reap(child, libc::WNOHANG) {
            kernel::nap();
        }
    } else {
        reap(child, 0);
    }
    match launch.outcome.load(Ordering::Acquire) {
        error @ 1.. => Err(io::Error::from_raw_os_error(error)),
        _ => Ok(()),
    }
}

fn number_of(error: io::Error) -> c_int {
    error.raw_os_error().unwrap_or(libc::EIO)
}

extern "C" fn middle(argument: usize) -> c_int {
    // SAFETY: `run_middle` passes a launch that is never freed. The helper has a stack of its own.
    let (launch, helper) = unsafe {
        let launch = &*(argument as *const Launch);
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        (launch, kernel::clone(flags, launch.stack_end, become_helper, argument).map_err(number_of))
    };
    if launch.middle_stays {
        close_from(0);
    }
    launch
        .outcome
        .store(helper.err().unwrap_or(launch.exec_error.load(Ordering::Relaxed)), Ordering::Release);
    if let Some(helper) = helper.ok().filter(|_| launch.middle_stays) {
        reap(helper, 0);
    }
    0
}

extern "C" fn become_helper(argument: usize) -> c_int {
    // SAFETY: as in `middle`.
    let launch = unsafe { &*(argument as *const Launch) };
    // SAFETY: this process has its own descriptors, and the strings and lists end as C's do.
    let execute = || unsafe {
        call(libc::SYS_setsid, [])?;
        let copy = |from: c_int| call(libc::SYS_fcntl, [from as usize, libc::F_DUPFD as usize, FIRST_FREE]);
        let copies = launch.descriptors.map(|descriptor| descriptor.map(copy));
        for (copy, target) in copies.into_iter().zip(FIRST_DESCRIPTOR as usize..) {
            match copy {
                Some(copy) => _ = call(libc::SYS_dup3, [copy?, target, 0])?,
                None => _ = call(libc::SYS_close, [target]),
            }
        }
        close_from(FIRST_FREE);
        for standard in 0..3 {
            let _ = call(libc::SYS_close, [standard]);
            let _ = call(
                libc::SYS_openat,
                [libc::AT_FDCWD as usize, address(c"/dev/null"), libc::O_RDWR as usize],
            );
        }
        let lists = [address(&launch.arguments), address(&launch.environment[..])];
        call(libc::SYS_execve, [launch.arguments[0] as usize, lists[0], lists[1]])
    };
    launch.exec_error.store(execute().map_or_else(number_of, |_| 0), Ordering::Relaxed);
    127
}

fn close_from(first: usize) {
    // SAFETY: only the two processes of this module come here, and their descriptors are copies.
    unsafe {
        // Linux has this call since 5.9.
        if call(libc::SYS_close_range, [first, c_int::MAX as usize, 0]).is_err() {
            for descriptor in first..kernel::soft_limit(libc::RLIMIT_NOFILE).min(1 << 16) as usize {
                let _ = call(libc::SYS_close, [descriptor]);
            }
        }
    }
}
