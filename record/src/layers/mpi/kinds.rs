//! The vocabulary of the table: rules, and kinds of parameter.

/// How the shim accounts for a call. Each variant names a type in the shim's `rules`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Initialize,
    Finalize,
    Abort,
    Control,
    /// Sends, receives or both, as its parameters say.
    Message,
    Probe,
    /// Starts persistent requests.
    Activate,
    Complete(Completion),
    FreeRequest,
    Collective(Shape),
    /// Makes a communicator, window or file.
    Make(Kinship),
    Free,
    Rename,
    CommitType,
    FreeType,
    OneSided,
    FileAccess,
    /// Ends a split collective file access.
    FileEnd,
    /// Is only timed.
    Plain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    All,
    Any,
    Some,
}

/// Which of a collective's arguments count on which rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Barrier,
    Bcast,
    Reduce,
    Allreduce,
    Exscan,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    ReduceScatter,
    NeighborAllgather,
    NeighborAlltoall,
}

/// How a new handle relates to the communicator that the call was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kinship {
    /// It has the same members.
    Copy,
    /// All its members passed that communicator.
    Child,
    /// Its members passed different communicators, or none.
    Unrelated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Blocking,
    Nonblocking,
    Persistent,
    /// The first half of a split collective file access.
    Split,
}

/// What a parameter means. Every MPI parameter is an integer or a pointer, so kinds need no types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// One that the accounting does not read.
    X,
    SendBuffer,
    SendCount,
    SendCounts,
    SendType,
    SendTypes,
    RecvBuffer,
    RecvCount,
    RecvCounts,
    RecvType,
    RecvTypes,
    /// Both `SendCount` and `RecvCount`.
    Count,
    /// Both `SendType` and `RecvType`.
    Type,
    Partitions,
    Dest,
    SendTag,
    Source,
    RecvTag,
    Root,
    Target,
    Op,
    Comm,
    Win,
    File,
    /// Pointers to a handle that the call makes.
    NewComm,
    NewWin,
    NewFile,
    NewRequest,
    /// Pointers to a handle that the call frees.
    OldComm,
    OldWin,
    OldFile,
    /// A pointer to a datatype.
    TypePlace,
    Session,
    /// A pointer to a matched message.
    Matched,
    /// An array of requests, whose length is `Length`, or 1.
    Requests,
    Length,
    /// One status, or an array of them.
    Status,
    Flag,
    /// Where the positions of completed requests go, and their number.
    Indices,
    Completed,
    Name,
    /// An exit code, or a profiling level.
    Code,
}

pub(super) const PARAMETER_KINDS: usize = Parameter::Code as usize + 1;
