//! The system calls that watch a rank: inherited descriptors, signals, and the rank's end.

use std::fs::File;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::time::{Duration, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, PidfdFlags, Resource, Rlimit};
use rustix::thread::CpuSet;

use crate::procfs::{Proc, Stat};

/// Takes over a descriptor that the shim left open. Call it once for each.
pub fn inherited(descriptor: i32) -> io::Result<OwnedFd> {
    // SAFETY: the call only asks whether the descriptor is open.
    if unsafe { libc::fcntl(descriptor, libc::F_GETFD) } < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: it is open, and the keeper has opened nothing yet, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}

/// Makes the process a small guest that fits within tight limits.
pub fn settle_in() {
    // Each thread's own arena would reserve 64 MB of `ulimit -v`.
    #[cfg(target_env = "gnu")]
    // SAFETY: no other thread exists yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
    // Perf events take a descriptor for each thread of the rank.
    let Rlimit { maximum, .. } = rustix::process::getrlimit(Resource::Nofile);
    let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let _ = rustix::thread::set_name(c"mprof-keeper");
}

/// Threads count against `ulimit -u`, of which the job needs its share.
pub fn threads_are_scarce() -> bool {
    rustix::process::getrlimit(Resource::Nproc).current.is_some_and(|limit| limit < 1024)
}

/// What a signal says about the job's end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omen {
    /// Slurm sends `SIGCONT` just before `SIGTERM`, but also to resume a suspended job.
    Continue,
    Terminate,
}

/// Keeps every signal blocked, and reports `SIGCONT` and `SIGTERM`. With `SIGXFSZ` blocked, a write just fails.
pub struct Termination(Option<File>);

impl Termination {
    pub fn watch() -> Self {
        let mut set = MaybeUninit::<libc::sigset_t>::uninit();
        // SAFETY: the set is initialised before each use, and the new descriptor has no other owner.
        unsafe {
            libc::sigfillset(set.as_mut_ptr());
            libc::sigprocmask(libc::SIG_SETMASK, set.as_ptr(), std::ptr::null_mut());
            libc::sigemptyset(set.as_mut_ptr());
            libc::sigaddset(set.as_mut_ptr(), libc::SIGTERM);
            libc::sigaddset(set.as_mut_ptr(), libc::SIGCONT);
            let descriptor = libc::signalfd(-1, set.as_ptr(), libc::SFD_NONBLOCK);
            Self((descriptor >= 0).then(|| File::from_raw_fd(descriptor)))
        }
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.0.as_ref().map(File::as_fd)
    }

    /// The gravest since the last call.
    pub fn take(&self) -> Option<Omen> {
        let next = || {
            let mut info = [0; size_of::<libc::signalfd_siginfo>()];
            self.0.as_ref()?.read_exact(&mut info).ok()?;
            let signal = i32::from_ne_bytes(*info.first_chunk()?);
            Some(if signal == libc::SIGTERM { Omen::Terminate } else { Omen::Continue })
        };
        std::iter::from_fn(next).max()
    }
}

/// Sleeps until a descriptor is readable or the time is up. Tells which of `named` are readable, and whether any
/// of `others` is.
pub fn wait<const N: usize>(
    named: [Option<BorrowedFd<'_>>; N],
    others: &[BorrowedFd<'_>],
    limit: Duration,
) -> ([bool; N], bool) {
    let mut polled: Vec<_> =
        named.iter().flatten().chain(others).map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    let limit = Timespec { tv_sec: limit.as_secs() as i64, tv_nsec: limit.subsec_nanos().into() };
    if rustix::event::poll(&mut polled, Some(&limit)).is_err() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let mut ready = polled.iter().map(|fd| !fd.revents().is_empty());
    (
        named.map(|descriptor| descriptor.is_some() && ready.next() == Some(true)),
        ready.any(|is_ready| is_ready),
    )
}

pub fn has_hung_up(descriptor: BorrowedFd<'_>) -> bool {
    let mut polled = [PollFd::new(&descriptor, PollFlags::empty())];
    rustix::event::poll(&mut polled, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
}

/// Where the calling thread may run.
pub struct Cpus(CpuSet);

impl Cpus {
    pub fn own() -> Self {
        Self(rustix::thread::sched_getaffinity(None).unwrap_or_default())
    }

    pub fn only(cpu: u32) -> Self {
        let mut set = CpuSet::new();
        Some(cpu as usize).filter(|&cpu| cpu < CpuSet::MAX_CPU).inspect(|&cpu| set.set(cpu));
        Self(set)
    }

    /// The kernel refuses an empty set, and then nothing changes.
    pub fn adopt(&self) {
        let _ = rustix::thread::sched_setaffinity(None, &self.0);
    }
}

/// Since Linux 6.12, a thread that asks for short turns gets the CPU as soon as it wakes. Earlier kernels ignore it.
pub fn ask_for_short_turns() {
    const TURN_NS: u64 = 300_000;
    const BYTES: usize = size_of::<libc::sched_attr>();
    // SAFETY: all zeros are a valid `sched_attr`, and both calls get one of the size that they are told.
    unsafe {
        let mut wishes: libc::sched_attr = std::mem::zeroed();
        if libc::syscall(libc::SYS_sched_getattr, 0, &mut wishes, BYTES, 0) == 0 {
            wishes.sched_runtime = TURN_NS;
            libc::syscall(libc::SYS_sched_setattr, 0, &wishes, 0);
        }
    }
}

/// Tells when a process that is not our child has ended.
pub struct Life {
    pid: u32,
    pidfd: Option<OwnedFd>,
    proc: Proc,
    /// Tells the rank from a later process with its id.
    born: Option<u64>,
}

impl Life {
    pub fn of(pid: u32) -> Self {
        let open = |pid| rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok();
        Self { pidfd: Pid::from_raw(pid as i32).and_then(open), ..Self::without_pidfd(pid) }
    }

    fn without_pidfd(pid: u32) -> Self {
        let proc = Proc::of(pid);
        Self { pid, pidfd: None, born: proc.stat().map(|stat| stat.born), proc }
    }

    /// Readable once the process has ended. Kernels before 5.3 have none.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.pidfd.as_ref().map(OwnedFd::as_fd)
    }

    pub fn has_ended(&self) -> bool {
        if self.pidfd.is_some() {
            return wait([self.descriptor()], &[], Duration::ZERO).0[0];
        }
        match (self.born, self.proc.stat()) {
            (Some(born), Some(stat)) => stat.born != born || stat.has_ended(),
            _ => Pid::from_raw(self.pid as i32)
                .is_none_or(|pid| rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::SRCH)),
        }
    }

    /// The exit code, or 128 plus the signal: from `/proc` until the launcher reaps the process, and
    /// since Linux 6.15 from the pidfd afterwards.
    pub fn exit_status(&self) -> Option<i32> {
        let zombie = self.proc.stat().filter(|stat| Some(stat.born) == self.born).filter(Stat::has_ended);
        let status = zombie.and_then(|stat| stat.wait_status).or_else(|| self.reaped_status())?;
        Some(if libc::WIFSIGNALED(status) { 128 + libc::WTERMSIG(status) } else { libc::WEXITSTATUS(status) })
    }

    fn reaped_status(&self) -> Option<i32> {
        const PIDFD_GET_INFO: u32 = 0xc040_ff0b;
        const PIDFD_INFO_EXIT: u64 = 1 << 3;
        #[repr(C)]
        struct Info {
            mask: u64,
            identities: [u32; 13],
            wait_status: i32,
        }
        let mut info = Info { mask: PIDFD_INFO_EXIT, identities: [0; 13], wait_status: 0 };
        // SAFETY: `info` has the 64 bytes that the request names.
        let result = unsafe { libc::ioctl(self.pidfd.as_ref()?.as_raw_fd(), PIDFD_GET_INFO as _, &mut info) };
        (result == 0 && info.mask & PIDFD_INFO_EXIT != 0).then_some(info.wait_status)
    }
}

/// The CPU time of all threads, past and present, of a process; 0 stands for the keeper itself.
pub fn cpu_ns(pid: u32) -> Option<u64> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: both calls get valid places for their results.
    let found = unsafe {
        libc::clock_getcpuclockid(pid as i32, &mut clock) == 0 && libc::clock_gettime(clock, &mut time) == 0
    };
    found.then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

pub fn signal_thread(pid: u32, thread: u32, signal: i32) -> bool {
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_tgkill, pid, thread, signal) == 0 }
}

pub fn page_bytes() -> u64 {
    // SAFETY: the call takes no pointers.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// The clock of `Stat::born`.
pub fn since_boot_ns() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    Duration::try_from(time).map_or(0, |time| time.as_nanos() as u64)
}

pub fn unix_ns() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_a_process_is_seen_with_and_without_a_pidfd() {
        let mut child = std::process::Command::new("sleep").arg("600").spawn().unwrap();
        let lives = [Life::of(child.id()), Life::without_pidfd(child.id())];
        let ended_early = lives.iter().any(Life::has_ended);
        child.kill().unwrap();
        assert!(!ended_early);
        while !lives.iter().all(Life::has_ended) {
            std::thread::yield_now();
        }
        assert_eq!(lives.each_ref().map(Life::exit_status), [Some(128 + libc::SIGKILL); 2]);
        child.wait().unwrap();
        assert!(lives.iter().all(Life::has_ended));
    }
}
