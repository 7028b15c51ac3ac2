//! Starts the rank's keeper, and asks it to write.

use std::ffi::{c_char, c_int, c_void};
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use mprof_record::{Usage, handover};

use crate::runtime::{self, Settings};

const STACK_WORDS: usize = 4096;

/// Our end of the socket, with its identity: the program may close the descriptor and reuse its number.
static SOCKET: OnceLock<(RawFd, (u64, u64))> = OnceLock::new();

/// Shared with the two short-lived processes, which run in our memory while we wait.
struct Launch {
    arguments: [*const c_char; 3],
    environment: *const *const c_char,
    descriptors: [RawFd; 2],
    stack: *mut c_void,
    error: c_int,
}

fn errno() -> c_int {
    io::Error::last_os_error().raw_os_error().unwrap_or(libc::EIO)
}

/// Starts the keeper unless it runs. If that fails, recording stops.
pub fn start() {
    let Some((settings, record)) = runtime::settings().zip(runtime::take_record_descriptor()) else { return };
    if let Err(error) = spawn(settings, &record) {
        runtime::warn(format_args!(
            "cannot start {:?} to keep a rank's record ({error}), so the job runs unprofiled; \
             make that file reachable on every node, or raise `ulimit -u` or `-n`",
            settings.keeper
        ));
        runtime::stop();
    }
}

/// A middle process starts the keeper and exits, so the keeper is no child of the rank. It is cloned with
/// no exit signal, so the program gets no `SIGCHLD`, its `wait` sees nothing, and no fork handler runs.
fn spawn(settings: &Settings, record: &OwnedFd) -> io::Result<()> {
    let (ours, theirs) = UnixStream::pair()?;
    let command = std::ffi::CString::new(handover::KEEPER_COMMAND)?;
    let environment: Vec<_> =
        settings.environment.iter().map(|v| v.as_ptr()).chain([std::ptr::null()]).collect();
    let mut stacks = vec![0u128; 2 * STACK_WORDS];
    let stacks = stacks.as_mut_ptr_range();
    let mut launch = Launch {
        arguments: [settings.keeper.as_ptr(), command.as_ptr(), std::ptr::null()],
        environment: environment.as_ptr(),
        descriptors: [record.as_raw_fd(), theirs.as_raw_fd()],
        stack: stacks.start.wrapping_add(STACK_WORDS).cast(),
        error: 0,
    };
    // SAFETY: both processes have stacks of their own, and are done with our memory when `clone` returns.
    // With all signals blocked, none of the program's handlers runs in them.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let mut start = |exit_signal| {
            let flags = libc::CLONE_VM | libc::CLONE_VFORK | exit_signal;
            libc::clone(middle, stacks.end.cast(), flags, (&raw mut launch).cast())
        };
        // Emulators refuse a process with no exit signal.
        let child = Some(start(0)).filter(|&child| child >= 0 || errno() != libc::EINVAL);
        let child = child.unwrap_or_else(|| start(libc::SIGCHLD));
        if child < 0 {
            launch.error = errno();
        } else {
            libc::waitpid(child, std::ptr::null_mut(), libc::__WALL);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
    }
    if launch.error != 0 {
        return Err(io::Error::from_raw_os_error(launch.error));
    }
    let socket = ours.into_raw_fd();
    SOCKET.get_or_init(|| (socket, identity(socket).unwrap_or_default()));
    Ok(())
}

extern "C" fn middle(launch: *mut c_void) -> c_int {
    let place = launch.cast::<Launch>();
    // SAFETY: `spawn` passes its `Launch`, and waits.
    unsafe {
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        if libc::clone(become_keeper, (*place).stack, flags, launch) < 0 {
            (*place).error = errno();
        }
    }
    0
}

extern "C" fn become_keeper(launch: *mut c_void) -> c_int {
    const FIRST_FREE: RawFd = handover::SOCKET_DESCRIPTOR + 1;
    // SAFETY: as in `middle`. This process has its own descriptors, and makes only system calls.
    unsafe {
        let launch = &mut *launch.cast::<Launch>();
        libc::setsid();
        let [record, socket] = launch.descriptors.map(|from| libc::fcntl(from, libc::F_DUPFD, FIRST_FREE));
        if libc::dup2(record, handover::RECORD_DESCRIPTOR) >= 0
            && libc::dup2(socket, handover::SOCKET_DESCRIPTOR) >= 0
        {
            for standard in 0..3 {
                libc::close(standard);
                libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
            }
            // Linux has this call since 5.9.
            if libc::syscall(libc::SYS_close_range, FIRST_FREE, c_int::MAX, 0) != 0 {
                for descriptor in FIRST_FREE..libc::sysconf(libc::_SC_OPEN_MAX).min(1 << 16) as RawFd {
                    libc::close(descriptor);
                }
            }
            libc::execve(launch.arguments[0], launch.arguments.as_ptr(), launch.environment);
        }
        launch.error = errno();
    }
    127
}

fn identity(descriptor: RawFd) -> Option<(u64, u64)> {
    // SAFETY: zeroes are a valid `stat`, and `fstat` takes any descriptor.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::fstat(descriptor, &mut status) == 0).then_some((status.st_dev, status.st_ino))
    }
}

/// The socket, if the message went out on it.
pub fn tell(message: u8) -> Option<RawFd> {
    let &(socket, _) = SOCKET.get().filter(|&&(socket, known)| identity(socket) == Some(known))?;
    // SAFETY: the buffer is one valid byte.
    let sent = unsafe {
        libc::send(socket, (&raw const message).cast(), 1, libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT)
    };
    (sent == 1).then_some(socket)
}

/// Has the keeper write the rank's file, and waits for that with a time limit.
pub fn flush(usage: &Usage) {
    store_usage(usage);
    let Some(socket) = tell(handover::FLUSH) else { return };
    let deadline = Instant::now() + Duration::from_millis(handover::FLUSH_LIMIT_MS);
    let mut readable = libc::pollfd { fd: socket, events: libc::POLLIN, revents: 0 };
    let mut answers = [0u8; 8];
    // SAFETY: `readable` and `answers` are valid for the lengths given.
    unsafe {
        let remaining = || deadline.saturating_duration_since(Instant::now()).as_millis() as c_int;
        while libc::poll(&mut readable, 1, remaining()) < 0 && errno() == libc::EINTR {}
        libc::recv(socket, answers.as_mut_ptr().cast(), answers.len(), libc::MSG_DONTWAIT);
    }
}

fn store_usage(usage: &Usage) {
    // SAFETY: zeroes are a valid `rusage`, which the call fills.
    let figures = unsafe {
        let mut figures: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut figures);
        figures
    };
    let nanoseconds = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
    usage.user_ns.set(nanoseconds(figures.ru_utime));
    usage.system_ns.set(nanoseconds(figures.ru_stime));
    usage.max_rss_bytes.set(figures.ru_maxrss as u64 * 1024);
    usage.minor_faults.set(figures.ru_minflt as u64);
    usage.major_faults.set(figures.ru_majflt as u64);
    usage.voluntary_switches.set(figures.ru_nvcsw as u64);
    usage.involuntary_switches.set(figures.ru_nivcsw as u64);
    usage.stored.publish(1);
}
