//! File descriptors in a process whose program may close any of them, and reuse the number.

use std::ffi::{CStr, c_int, c_short};
use std::io;
use std::os::fd::{IntoRawFd, OwnedFd};
use std::time::{Duration, Instant};

use super::calls::{address, call, place, status_at};

/// Far from the numbers that programs choose themselves, yet within the kernel's first table of 64:
/// growing that table stalls a process that has threads.
const OUT_OF_THE_WAY: usize = 56;
const FIRST_AFTER_STANDARD: usize = 3;

/// Closed when dropped.
pub struct Descriptor(c_int);

impl Descriptor {
    pub fn open_to_read(path: &CStr) -> io::Result<Self> {
        let flags = libc::O_RDONLY | libc::O_CLOEXEC;
        // SAFETY: the path is a C string.
        let number =
            unsafe { call(libc::SYS_openat, [libc::AT_FDCWD as usize, address(path), flags as usize]) };
        Ok(Self(number? as c_int))
    }

    pub fn socket_pair() -> io::Result<[Self; 2]> {
        let (kind, mut ends) = (libc::SOCK_STREAM | libc::SOCK_CLOEXEC, [0 as c_int; 2]);
        // SAFETY: `ends` has room for the result.
        unsafe { call(libc::SYS_socketpair, [libc::AF_UNIX as usize, kind as usize, 0, place(&mut ends)]) }?;
        Ok(ends.map(Self))
    }

    pub fn number(&self) -> c_int {
        self.0
    }

    /// For one that stays open. If the program has closed its standard output, ours must not take that place.
    pub fn keep(self) -> io::Result<Watched> {
        // SAFETY: the call takes no pointers.
        let copy_from = |least| unsafe {
            call(libc::SYS_fcntl, [self.0 as usize, libc::F_DUPFD_CLOEXEC as usize, least])
        };
        let copy = copy_from(OUT_OF_THE_WAY).or_else(|_| copy_from(FIRST_AFTER_STANDARD))?;
        Ok(Watched::new(copy as c_int))
    }
}

impl From<OwnedFd> for Descriptor {
    fn from(descriptor: OwnedFd) -> Self {
        Self(descriptor.into_raw_fd())
    }
}

impl io::Read for Descriptor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // SAFETY: the buffer has that length.
        unsafe { call(libc::SYS_read, [self.0 as usize, place(buffer), buffer.len()]) }
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        let _ = unsafe { call(libc::SYS_close, [self.0 as usize]) };
    }
}

/// A descriptor that is used only while its number still stands for the same file.
#[derive(Clone, Copy)]
pub struct Watched {
    number: c_int,
    file: Option<(u64, u64)>,
}

fn file_of(number: c_int) -> Option<(u64, u64)> {
    status_at(number, c"", libc::AT_EMPTY_PATH).map(|status| (status.st_dev, status.st_ino))
}

impl Watched {
    pub fn new(number: c_int) -> Self {
        Self { number, file: file_of(number) }
    }

    fn number(self) -> Option<usize> {
        (self.file.is_some() && file_of(self.number) == self.file).then_some(self.number as usize)
    }

    /// Only for one from [`Descriptor::keep`].
    pub fn take_back(self) -> Option<Descriptor> {
        self.number().map(|_| Descriptor(self.number))
    }

    /// The events that have happened within `limit`.
    fn wait_for(self, events: c_short, limit: Duration) -> c_short {
        let deadline = Instant::now() + limit;
        let mut request = libc::pollfd { fd: self.number, events, revents: 0 };
        loop {
            let rest = deadline.saturating_duration_since(Instant::now());
            let mut rest =
                libc::timespec { tv_sec: rest.as_secs() as _, tv_nsec: rest.subsec_nanos().into() };
            // SAFETY: both pointers are to live values of the expected types.
            match unsafe { call(libc::SYS_ppoll, [place(&mut request), 1, place(&mut rest)]) } {
                Err(error) if error.raw_os_error() == Some(libc::EINTR) => {}
                _ => return request.revents,
            }
        }
    }

    /// Writes nothing where that would block, or raise `SIGPIPE`.
    pub fn write_if_possible(self, bytes: &[u8]) {
        if let Some(number) = self.number()
            && self.wait_for(libc::POLLOUT, Duration::ZERO) == libc::POLLOUT
        {
            // SAFETY: the bytes have that length.
            let _ = unsafe { call(libc::SYS_write, [number, address(bytes), bytes.len()]) };
        }
    }

    /// For a socket. Tells whether the byte went out.
    pub fn send(self, byte: u8) -> bool {
        let flags = (libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT) as usize;
        let Some(number) = self.number() else { return false };
        // SAFETY: the buffer is one valid byte.
        unsafe { call(libc::SYS_sendto, [number, address(&byte), 1, flags]) }.is_ok()
    }

    /// For a socket. Waits until something arrives or the other end closes, and drops what came.
    pub fn await_answer(self, limit: Duration) {
        self.wait_for(libc::POLLIN, limit);
        let mut answers = [0u8; 8];
        if let Some(number) = self.number() {
            let words = [number, place(&mut answers), answers.len(), libc::MSG_DONTWAIT as usize];
            // SAFETY: `answers` has that length.
            let _ = unsafe { call(libc::SYS_recvfrom, words) };
        }
    }
}
