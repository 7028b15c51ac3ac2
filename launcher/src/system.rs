//! The calls into libc that `rustix` has no safe form for. All of this crate's unsafe code is here.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGURG, SIGUSR1, SIGUSR2, SIGXCPU};

/// Those with which users and batch systems end a job, warn it or ask for a checkpoint.
pub const RELAYED: [i32; 9] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGURG];

#[derive(Clone, Copy)]
pub struct SignalSet(libc::sigset_t);

pub struct ReceivedSignal {
    pub signal: i32,
    /// The terminal sent it, so it went to the whole foreground process group.
    pub from_terminal: bool,
}

impl SignalSet {
    pub fn of(signals: &[i32]) -> Self {
        let mut set = MaybeUninit::uninit();
        // SAFETY: `sigemptyset` initialises the set before anything reads it.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            for &signal in signals {
                libc::sigaddset(set.as_mut_ptr(), signal);
            }
            Self(set.assume_init())
        }
    }

    /// Applies to this thread and those that it starts. Returns the mask as it was.
    fn apply(&self, how: i32) -> Self {
        let mut earlier = Self::of(&[]);
        // SAFETY: both sets are initialised.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut earlier.0) };
        earlier
    }

    pub fn block(&self) {
        self.apply(libc::SIG_BLOCK);
    }

    /// Takes one pending signal of this set, waiting at most `limit` for it.
    pub fn take(&self, limit: Duration) -> Option<ReceivedSignal> {
        let limit = libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
        let mut details = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: the pointers are valid, and all zeroes are a valid `siginfo_t`.
        let (signal, details) =
            unsafe { (libc::sigtimedwait(&self.0, details.as_mut_ptr(), &limit), details.assume_init()) };
        (signal > 0).then_some(ReceivedSignal { signal, from_terminal: details.si_code == libc::SI_KERNEL })
    }
}

/// What mprof's own parent handed it, and the job must get in turn.
#[derive(Clone, Copy)]
struct InheritedState {
    mask: SignalSet,
    file_size_action: libc::sighandler_t,
    child_action: libc::sighandler_t,
}

static INHERITED: OnceLock<InheritedState> = OnceLock::new();

/// Makes a write past `ulimit -f` an error instead of a crash, and a child's status collectable.
pub fn prepare_signals() {
    INHERITED.get_or_init(|| InheritedState {
        mask: SignalSet::of(&[]).apply(libc::SIG_BLOCK),
        // SAFETY: ignoring a signal runs no code.
        file_size_action: unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) },
        // SAFETY: nor does the default action.
        child_action: unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) },
    });
}

/// Lets `command` start with the signal mask and actions that it would have had without mprof.
pub fn restore_signals_in(command: &mut Command) {
    let Some(&inherited) = INHERITED.get() else { return };
    // SAFETY: the closure makes only async-signal-safe calls, and an inherited action is never a handler.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGXFSZ, inherited.file_size_action);
            libc::signal(libc::SIGCHLD, inherited.child_action);
            inherited.mask.apply(libc::SIG_SETMASK);
            Ok(())
        });
    }
}

pub fn send_signal(process: u32, signal: i32) {
    // SAFETY: the call touches no memory.
    unsafe { libc::kill(process as i32, signal) };
}

/// Ends this process by `signal`, leaving no core file to overwrite the job's.
pub fn die_of(signal: i32) -> ! {
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
    SignalSet::of(&[signal]).apply(libc::SIG_UNBLOCK);
    send_signal(std::process::id(), signal);
    std::process::exit(128 + signal)
}

/// The local time, such as `20260131-235959`.
pub fn local_time_stamp() -> String {
    let mut time = MaybeUninit::<libc::tm>::zeroed();
    // SAFETY: the pointers are valid or, for `time`, may be null; all zeroes are a valid `tm`.
    let time = unsafe {
        libc::localtime_r(&libc::time(std::ptr::null_mut()), time.as_mut_ptr());
        time.assume_init()
    };
    let date = format!("{}{:02}{:02}", time.tm_year + 1900, time.tm_mon + 1, time.tm_mday);
    format!("{date}-{:02}{:02}{:02}", time.tm_hour, time.tm_min, time.tm_sec)
}
