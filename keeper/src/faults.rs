//! What the keeper does about its own faults: it outlives a truncated library, and leaves word of any other.

use std::ffi::{c_int, c_void};
use std::os::fd::BorrowedFd;

use mprof_record::handover::SOCKET_DESCRIPTOR;

use crate::log;

/// How long the last words may take on a file system that hangs.
const LAST_WORDS_SECONDS: u32 = 2;

macro_rules! fault {
    ($signal:ident) => {
        (
            libc::$signal,
            concat!("ERROR the keeper died of ", stringify!($signal), "; this is a bug in mprof\n"),
        )
    };
}

const FAULTS: [(c_int, &str); 5] = [
    fault!(SIGSEGV),
    fault!(SIGBUS),
    fault!(SIGILL),
    fault!(SIGFPE),
    (libc::SIGABRT, "ERROR the keeper aborted, most likely for lack of memory; raise `ulimit -v`\n"),
];

/// Call it with all signals blocked, before any thread starts. A blocked fault would kill at once.
pub fn catch() {
    for (signal, _) in FAULTS {
        // SAFETY: all zeros are a valid `sigaction`, and the handler has the form that `SA_SIGINFO` asks for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
            // Several may be sent at once, and the spare stack has room for only one handler.
            libc::sigfillset(&mut action.sa_mask);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
        unblock(signal);
    }
}

/// Ends any wait of the rank for an answer, now and later.
pub fn release_rank() {
    // SAFETY: the call only fails if the descriptor is closed or is no socket.
    let socket = unsafe { BorrowedFd::borrow_raw(SOCKET_DESCRIPTOR) };
    let _ = rustix::net::shutdown(socket, rustix::net::Shutdown::Both);
}

fn unblock(signal: c_int) {
    // SAFETY: the set is initialised before it is used.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
    }
}

extern "C" fn handle(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
    // SAFETY: a signal from a process names its sender, and a fault its address.
    let is_harmless = unsafe {
        match info.si_code {
            // It was sent to the whole job, and is meant for the ranks.
            ..=0 => info.si_pid() != libc::getpid(),
            _ => signal == libc::SIGBUS && mprof_mapping::blank_file_at(info.si_addr().addr()),
        }
    };
    if is_harmless {
        return;
    }
    release_rank();
    unblock(libc::SIGALRM);
    // SAFETY: neither call takes a pointer.
    unsafe {
        libc::signal(libc::SIGALRM, libc::SIG_DFL);
        libc::alarm(LAST_WORDS_SECONDS);
    }
    FAULTS.iter().filter(|fault| fault.0 == signal).for_each(|(_, line)| log::append_last_words(line));
    // SAFETY: it ends the process, and without a core file in the user's directory.
    unsafe { libc::_exit(128 + signal) }
}
