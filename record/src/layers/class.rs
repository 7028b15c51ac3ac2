//! The classes of functions, which all layers share.

/// What a function does, as far as the analysis of a profile cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Starts MPI. Outside the rank's wall time.
    Start,
    /// Ends MPI or the job. Outside the rank's wall time.
    End,
    /// A blocking send.
    Send,
    /// A blocking receive or probe.
    Receive,
    SendReceive,
    /// Begins or prepares a transfer of any kind, and returns without waiting.
    Begin,
    /// Blocks until requests complete.
    Wait,
    /// Tests or probes, and returns without waiting.
    Poll,
    Barrier,
    /// A blocking collective in which every rank needs every other.
    AllToAll,
    /// A blocking collective that flows from a root.
    OneToAll,
    /// A blocking collective that flows to a root.
    AllToOne,
    /// A blocking scan or neighbourhood collective.
    Partial,
    /// Collectively makes or frees a communicator or a window.
    Manage,
    /// Puts, gets or accumulates.
    OneSided,
    /// Opens, closes or flushes an epoch of one-sided access.
    Synchronise,
    /// MPI-IO by one rank.
    File,
    /// MPI-IO by all ranks that opened the file.
    CollectiveFile,
    /// This and the next five are calls of the C library on files.
    FileOpen,
    FileRead,
    FileWrite,
    /// Waits until the data is on the disk.
    FileSync,
    /// Hands a stream's buffer to the kernel.
    FileFlush,
    /// Looks at a file, moves within it, closes, renames or removes it.
    FileMetadata,
    /// Waits for a lock that another thread holds.
    Lock,
    /// Waits for another thread to signal, to arrive or to end.
    Rendezvous,
    /// Waits for time to pass, or for another process.
    Sleep,
    /// A parallel region.
    Parallel,
    /// Waits for the other threads of a parallel region, or for its tasks.
    TeamBarrier,
    /// Waits for a critical section or a lock within a parallel region.
    TeamLock,
    /// No call, but the first touch of a page. The keeper samples these, and gives them paths.
    PageFault,
    /// Hands work to a device, or waits for it.
    DeviceWait,
    /// Makes or frees an object of a device's runtime.
    DeviceSetup,
    /// Compiles a program for a device.
    DeviceBuild,
    /// This and the next are no calls, but what a device did. Their time is the device's own.
    DeviceKernel,
    DeviceCopy,
    /// Needs no other rank.
    Local,
}
