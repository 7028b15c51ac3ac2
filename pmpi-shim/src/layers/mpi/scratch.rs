//! The room that a thread's calls need for their statuses and requests.

use mprof_probe::hint::likely;
use mprof_probe::{heap, runtime};

use super::abi::Abi;
use super::channels::Channel;
use super::requests::{Entry, Finished, Pending, REQUESTS, Work};

const WORDS_PER_STATUS: usize = 4;

/// A request as it was before the call, which overwrites its handle.
#[derive(Clone, Copy)]
pub struct Watched {
    pub handle: usize,
    pub entry: &'static Entry,
    /// 0 if it is null, inactive, already finished or unknown.
    pub serial: u64,
}

/// A thread's room for the duration of a call. It grows to the longest list of requests.
#[derive(Default)]
pub struct Scratch {
    pub status: [u64; WORDS_PER_STATUS],
    pub finished: Finished,
    /// In requests, the other two are at least as long as this.
    pub watched: Vec<Watched>,
    pub statuses: Vec<[u64; WORDS_PER_STATUS]>,
    /// Filled only where another thread could reuse a handle, and so its entry, before we read that.
    pub copies: Vec<Pending>,
    /// The distinct peers of the completed receives, as far as they fit.
    pub senders: [i32; 32],
}

impl Scratch {
    /// Without memory for that, recording has stopped.
    #[inline(always)]
    pub fn make_room(&mut self, count: usize) -> bool {
        likely(count <= self.watched.len()) || runtime::contained(|| self.grow(count)).flatten().is_some()
    }

    #[cold]
    fn grow(&mut self, count: usize) -> Option<()> {
        let count = count.next_power_of_two();
        (self.statuses, self.copies, self.watched) = (
            heap::filled(count, Default::default())?,
            heap::filled(count, Pending::new(Work::Idle, Channel::NONE))?,
            heap::filled(count, Watched::unread(0))?,
        );
        Some(())
    }
}

impl Watched {
    #[inline(always)]
    pub fn unread(handle: usize) -> Self {
        Self { handle, entry: Entry::vacant(), serial: 0 }
    }

    #[inline(always)]
    pub fn read<A: Abi>(handle: usize) -> Self {
        let entry = REQUESTS.find::<A>(handle);
        Self { handle, entry, serial: entry.serial() }
    }
}
