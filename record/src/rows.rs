//! The rows of the record's tables. Times are ticks; a row's number is its position in its table.
//!
//! Objects, sites, callers, paths, resources and regions are shared by all threads. The other tables exist once per
//! thread, and pass to a new thread when theirs exits. A row is published before any row refers to it,
//! so a reader takes the per-thread tables first.

use std::sync::atomic::{Ordering, fence};

use crate::{Counter, OpenCall, Row, Table, TeamPlace, Text, Word};

/// In place of a row number: there is none.
pub const NONE: u32 = u32::MAX;
/// In place of a row number: its table was full.
pub const OTHER: u32 = u32::MAX - 1;

/// In place of a world rank: `MPI_PROC_NULL`, or a call that has no peer.
pub const NO_PEER: i32 = -1;
/// In place of a world rank: `MPI_ANY_SOURCE`.
pub const ANY_PEER: i32 = -2;
/// In place of a world rank: a process of another world.
pub const FOREIGN_PEER: i32 = -3;

/// 0 for no bytes, else `k` for 2^(k-1) to 2^k - 1 bytes.
#[inline(always)]
pub fn size_class(bytes: u64) -> u8 {
    (u64::BITS - bytes.leading_zeros()) as u8
}

/// A loaded program or shared library.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Object {
    pub path: Text,
    /// Raw bytes; empty if the object has none.
    pub build_id: Text,
    /// Size and modification time of the file, which tell a rebuild where there is no build id.
    pub file_bytes: u64,
    pub modified_unix_ns: u64,
}

/// A function and the place that calls it.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Site {
    /// The return address as the object's own ELF headers count addresses.
    pub offset: u64,
    /// [`NONE`] for Python code and for addresses outside every object.
    pub object: u32,
    /// The number of a [`crate::layers::Function`].
    pub function: u32,
    /// For Python code: the calling function, its file and the line.
    pub script_function: Text,
    pub script_file: Text,
    pub script_line: u32,
}

/// A frame further out than a site. Callers form a tree, in which a parent comes before its children.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Caller {
    /// As for a [`Site`].
    pub offset: u64,
    pub object: u32,
    /// The next frame outwards: [`NONE`] at the thread's start, [`OTHER`] where it is unknown.
    pub parent: u32,
    pub script_function: Text,
    pub script_file: Text,
    pub script_line: u32,
}

/// A site, with the chain of frames that led to it.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Path {
    pub site: u32,
    /// The innermost of them; else as [`Caller::parent`].
    pub callers: u32,
}

/// The values of [`Resource::kind`].
pub mod resource_kind {
    pub const COMMUNICATOR: u32 = 0;
    pub const INTERCOMMUNICATOR: u32 = 1;
    pub const WINDOW: u32 = 2;
    pub const FILE: u32 = 3;
    /// A file, directory or pipe that the program reaches through the C library.
    pub const PATH: u32 = 4;
    /// A device, as one of its lanes shows it. `rank` is the lane's number among the threads, `group` tells the rank's
    /// devices apart, and `id` those of the node, or is 0.
    pub const DEVICE: u32 = 5;
    /// Its name is the kernel's, a tab, and the device's.
    pub const KERNEL: u32 = 6;
    /// Its name is a direction.
    pub const COPY: u32 = 7;
    /// Its name is the function's, a tab, and the error's.
    pub const FAILURE: u32 = 8;
    /// Its name is a wrapped function's, a tab, and its library's.
    pub const SYMBOL: u32 = 9;
}

/// What a call works on: a communicator, a window or a file. All openings of one file name share a row.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Resource {
    /// The same on every member.
    pub id: u64,
    /// A hash of the local group's members, which tells the sides of an intercommunicator apart.
    pub group: u64,
    pub name: Text,
    pub kind: u32,
    /// This process's rank in the local group.
    pub rank: u32,
    pub size: u32,
    pub remote_size: u32,
    /// The path that made it, or [`NONE`].
    pub path: u32,
}

/// The name of a function that no layer lists: see [`crate::layers::Function::member`].
#[derive(Debug, Default)]
#[repr(C)]
pub struct FunctionName {
    pub name: Text,
}

/// A warning in a layer's own words.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Remark {
    pub text: Text,
}

/// A named region, within its parent or [`NONE`].
#[derive(Debug, Default)]
#[repr(C)]
pub struct Region {
    pub name: Text,
    pub parent: u32,
}

/// The values of [`SlotKey::role`].
pub mod role {
    pub const PLAIN: u8 = 0;
    /// The root of a rooted collective.
    pub const ROOT: u8 = 1;
    /// A test or probe that found nothing. Its time includes the gaps of a tight polling loop.
    pub const FAILED_POLL: u8 = 2;
    /// A call that had nobody to wait for: `MPI_PROC_NULL`, an error, or only finished requests.
    pub const IDLE: u8 = 3;
    /// A completion call that completed no receive and no collective.
    pub const SENDS_ONLY: u8 = 4;
    /// A call that was counted and not timed, as one that a stream's buffer serves.
    pub const UNTIMED: u8 = 5;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct SlotKey {
    /// A path, or [`OTHER`].
    pub path: u32,
    /// A resource, [`NONE`] or [`OTHER`]. A completion call takes that of its first request.
    pub resource: u32,
    /// The innermost region, or [`NONE`].
    pub region: u32,
    pub function: u16,
    /// Of the larger of the bytes sent and received; for a completion call, of the bytes that it
    /// completes. A non-blocking receive cannot know its size yet, and has class 0.
    pub size_class: u8,
    pub role: u8,
}

/// The calls of one kind by one thread. `calls` is 0 where the thread only completed another's receives.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Slot {
    pub key: SlotKey,
    pub calls: Counter,
    pub bytes_sent: Counter,
    pub bytes_received: Counter,
    pub ticks: Counter,
    /// `u64::MAX` before the first call.
    pub least_ticks: Counter,
    pub greatest_ticks: Counter,
}

/// The compute between the end of one call and the start of the next.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Stretch {
    /// Paths, or [`OTHER`].
    pub after: u32,
    pub before: u32,
    pub count: Counter,
    pub ticks: Counter,
    /// The bits of an `f64`.
    pub squared_ticks: Counter,
    pub greatest_ticks: Counter,
}

/// One thread's dealings with one world rank.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Peer {
    pub rank: u64,
    /// Point-to-point, as the sender counts it.
    pub messages: Counter,
    pub bytes: Counter,
    /// Time in calls that could wait for this peer alone, with the polling that led up to them.
    pub blocked_ticks: Counter,
    /// The whole time of calls that could wait for this peer among others.
    pub jointly_blocked_ticks: Counter,
    pub one_sided_calls: Counter,
    pub one_sided_bytes_sent: Counter,
    pub one_sided_bytes_received: Counter,
}

/// One thread's visits to one region.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Visit {
    pub region: u32,
    /// Counted at the begin.
    pub calls: Counter,
    /// Of finished visits, within the rank's wall time and less pauses.
    pub ticks: Counter,
    /// While a visit is open, 1 + the rank's unpaused wall time at its begin; else 0.
    pub open_since: Counter,
}

/// One thread's share in the runs of one parallel region.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Teamwork {
    pub path: u32,
    pub work_ticks: Counter,
    /// The rest is of the runs that this thread started.
    pub runs: Counter,
    pub most_threads: Counter,
    pub ticks: Counter,
    /// Each run's time, times its number of threads.
    pub team_ticks: Counter,
    /// The same for the work of each run's busiest thread.
    pub busiest_team_ticks: Counter,
    /// From the end of the region before.
    pub before_ticks: Counter,
}

/// The kinds of handle whose leaks are counted: indices into [`Thread::made`] and [`Thread::freed`].
pub mod handle_kind {
    pub const REQUEST: usize = 0;
    pub const COMMUNICATOR: usize = 1;
    pub const DATATYPE: usize = 2;
    pub const WINDOW: usize = 3;
    pub const FILE: usize = 4;
    /// The others follow it in the order of their names.
    pub const FIRST_OF_OPENCL: usize = 5;
    pub const NAMES: [&str; 12] = [
        "request",
        "communicator",
        "datatype",
        "window",
        "file",
        "OpenCL context",
        "OpenCL queue",
        "OpenCL buffer",
        "OpenCL sampler",
        "OpenCL program",
        "OpenCL kernel",
        "OpenCL event",
    ];
}

/// How many of a call's peers [`Thread`] can name.
pub const NAMED_PEERS: usize = 8;

/// Where one thread is now.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub struct Thread {
    /// The start of the present call, or 0 outside MPI. It is written last and never repeats, so it
    /// is the sequence lock of the fields up to `peers`.
    pub call_start: Counter,
    /// These describe the present call, or the last one.
    pub path: Word,
    pub function: Word,
    pub resource: Word,
    pub tag: Word,
    /// Of whom the call may wait for; it can exceed [`NAMED_PEERS`].
    pub peer_count: Word,
    /// World ranks or [`ANY_PEER`], perhaps repeated. For a rooted collective: none.
    pub peers: [Word; NAMED_PEERS],
    pub region: Word,
    /// The end of the last call; 0 before the first.
    pub last_end: Counter,
    /// The start of the present run of failed polls, however slowly they come; else 0.
    pub polling_since: Counter,
    /// The kernel's id of the thread that has these tables; 0 after it exits.
    pub thread_id: Word,
    /// The [`crate::Block`] of its [`crate::trace::Ring`]; 0 without one.
    pub ring: Counter,
    pub made: [Counter; handle_kind::NAMES.len()],
    pub freed: [Counter; handle_kind::NAMES.len()],
    /// Spent on work that the usual call does not need, such as the first sight of a site.
    pub overhead_ticks: Counter,
    pub open_call: OpenCall,
    pub team: TeamPlace,
}

/// A consistent copy of a [`Thread`]'s call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// `None` outside MPI; the other fields then describe the last call.
    pub call_start: Option<u64>,
    pub last_end: u64,
    pub polling_since: Option<u64>,
    pub path: u32,
    pub function: u32,
    pub resource: u32,
    pub region: u32,
    pub tag: i32,
    pub peers: Vec<i32>,
    pub has_more_peers: bool,
}

impl Thread {
    /// `None` if the thread has made no call yet.
    pub fn position(&self) -> Option<Position> {
        let mut tries = 0;
        loop {
            let (start, last_end) = (self.call_start.acquire(), self.last_end.acquire());
            let peer_count = self.peer_count.get() as usize;
            let position = Position {
                call_start: Some(start).filter(|&start| start != 0),
                last_end,
                polling_since: Some(self.polling_since.get()).filter(|&since| since != 0),
                path: self.path.get(),
                function: self.function.get(),
                resource: self.resource.get(),
                region: self.region.get(),
                tag: self.tag.get() as i32,
                peers: self.peers.iter().take(peer_count).map(|peer| peer.get() as i32).collect(),
                has_more_peers: peer_count > NAMED_PEERS,
            };
            fence(Ordering::Acquire);
            tries += 1;
            // A thread that outruns this many reads is plainly not stuck, and any of its places will do.
            if (self.call_start.get(), self.last_end.get()) == (start, last_end) || tries == 100 {
                return (start != 0 || last_end != 0).then_some(position);
            }
        }
    }
}

macro_rules! tables {
    ($($row:ident),*) => {$(
        // SAFETY: the row is `repr(C)` and holds only integers, so any bytes are a valid value.
        unsafe impl Row for $row {
            const TABLE: Table = Table::$row;
        }
    )*};
}
tables!(
    Object,
    Site,
    Caller,
    Path,
    Resource,
    Region,
    Slot,
    Stretch,
    Peer,
    Visit,
    Thread,
    Teamwork,
    FunctionName,
    Remark
);
