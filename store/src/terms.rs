//! The words that rank files and profiles share. Files hold them by name, never by number.

use std::iter::Sum;
use std::ops::AddAssign;

use bitcode::{Decode, Encode};
use mprof_record::layers::mpi::{FUNCTIONS, Parameter, Rule};
use serde::{Deserialize, Serialize};

pub use crate::parts::{Part, Parts, PartsNs};
pub use mprof_record::{ANY_PEER, FOREIGN_PEER, Library, NO_PEER, NONE, OTHER};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode,
)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Finalized,
    /// It called `MPI_Abort`.
    Aborted,
    /// It ended in any other way.
    Died,
    /// It is running, or was last seen running.
    Snapshot,
    #[default]
    Missing,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode,
)]
#[serde(rename_all = "snake_case")]
pub enum ResourceKind {
    #[default]
    Communicator,
    Intercommunicator,
    Window,
    File,
    /// A file, directory or pipe that the program reaches through the C library.
    Path,
    /// This and the next four are described in [`mprof_record::resource_kind`].
    Device,
    Kernel,
    Copy,
    Failure,
    Symbol,
    /// Its layer says what it is. A kind from a later release reads as this too.
    #[serde(other)]
    Other,
}

/// Calls, and the bytes that they moved. Each table that holds one has these columns.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Encode, Decode,
)]
#[serde(rename = "embedded")]
pub struct Volume {
    pub calls: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
}

impl Volume {
    pub fn new(calls: u64, bytes_sent: u64, bytes_received: u64) -> Self {
        Self { calls, bytes_sent, bytes_received }
    }

    /// In both directions.
    pub fn bytes(self) -> u64 {
        self.bytes_sent.saturating_add(self.bytes_received)
    }
}

impl AddAssign for Volume {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.bytes_sent = self.bytes_sent.saturating_add(other.bytes_sent);
        self.bytes_received = self.bytes_received.saturating_add(other.bytes_received);
    }
}

impl Sum for Volume {
    fn sum<I: Iterator<Item = Self>>(volumes: I) -> Self {
        let mut sum = Self::default();
        volumes.for_each(|volume| sum += volume);
        sum
    }
}

/// The part that a rank played in a call.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode,
)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Plain,
    /// The root of a rooted collective.
    Root,
    /// A test or probe that found nothing. Its time includes the gaps of a tight polling loop.
    FailedPoll,
    /// It had nobody to wait for: `MPI_PROC_NULL`, an error, or only finished requests.
    Idle,
    /// A completion call that completed no receive and no collective.
    SendsOnly,
    /// The call had not returned, so it adds time but no call.
    Unfinished,
    /// It was counted and not timed, as one that a stream's buffer serves.
    Untimed,
}

macro_rules! classes {
    ($($class:ident),*) => {
        /// What a function does; [`mprof_record::layers::Class`] describes each.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode)]
        #[serde(rename_all = "snake_case")]
        pub enum Class {
            $($class,)*
            /// A class from a later release reads as this too.
            #[default]
            #[serde(other)]
            Local,
        }

        impl From<mprof_record::layers::Class> for Class {
            fn from(class: mprof_record::layers::Class) -> Self {
                match class {
                    $(mprof_record::layers::Class::$class => Self::$class,)*
                    mprof_record::layers::Class::Local => Self::Local,
                }
            }
        }
    };
}
classes! {
    Start, End, Send, Receive, SendReceive, Begin, Wait, Poll, Barrier, AllToAll, OneToAll, AllToOne, Partial,
    Manage, OneSided, Synchronise, File, CollectiveFile,
    FileOpen, FileRead, FileWrite, FileSync, FileFlush, FileMetadata, Lock, Rendezvous, Sleep,
    Parallel, TeamBarrier, TeamLock, PageFault,
    DeviceWait, DeviceSetup, DeviceBuild, DeviceKernel, DeviceCopy
}

impl Class {
    /// Whether calls of this class lie within a rank's wall time.
    pub fn is_within_wall_time(self) -> bool {
        !matches!(self, Self::Start | Self::End)
    }

    /// Whether its time is a device's, and no thread's.
    pub fn is_on_device(self) -> bool {
        matches!(self, Self::DeviceKernel | Self::DeviceCopy)
    }

    /// The part of compute that the time of such a call is. The waits of OpenMP are added up in another way.
    pub fn part(self) -> Option<Part> {
        use Class::*;
        match self {
            FileOpen | FileRead | FileWrite | FileSync | FileFlush | FileMetadata => Some(Part::Io),
            Lock | Rendezvous => Some(Part::Threads),
            DeviceWait => Some(Part::Gpu),
            Sleep => Some(Part::Blocked),
            _ => None,
        }
    }
}

/// What the table of MPI functions says of a collective, beyond the [`Class`] that files keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Collective {
    pub has_root: bool,
    /// It takes a count for each rank, as `MPI_Gatherv` does, so some pairs of ranks may exchange nothing.
    pub has_counts_per_rank: bool,
}

impl Collective {
    /// `None` for any other function, and for one that this release does not know.
    pub fn of_function(name: &str) -> Option<Self> {
        let row = FUNCTIONS.iter().find(|row| row.name == name)?;
        matches!(row.rule, Rule::Collective(_)).then(|| Self {
            has_root: row.has(Parameter::Root),
            has_counts_per_rank: row.has(Parameter::SendCounts) || row.has(Parameter::RecvCounts),
        })
    }
}

/// Begins a warning that most virtual machines would give in every run, so the summary leaves it out.
pub const DEFAULT_EVENTS_WARNING: &str = "default events not counted";

/// One line of text in a table of its own: an argument of a command, or a warning.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Encode, Decode)]
pub struct Line {
    pub text: String,
}

/// What a file that lacks a column of this enum is read as, where that is not its first variant.
pub(crate) fn default_variant(enum_name: &str) -> Option<&'static str> {
    match enum_name {
        "State" => Some("missing"),
        "Class" => Some("local"),
        _ => None,
    }
}
