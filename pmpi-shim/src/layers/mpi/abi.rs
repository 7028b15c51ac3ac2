//! What the accounting must know of a library's binary interface.

use std::ffi::c_int;

use mprof_probe::loader::Symbols;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    Mpich,
    Standard,
}

/// The predefined handles that the shim needs.
#[derive(Clone, Copy)]
pub struct Predefined {
    pub comm_world: usize,
    pub comm_self: usize,
    pub comm_null: usize,
    pub datatype_null: usize,
    /// Open MPI's one request for all that is finished at once.
    pub request_finished: usize,
    pub no_op: usize,
}

impl Predefined {
    pub const NONE: Self =
        Self { comm_world: 0, comm_self: 0, comm_null: 0, datatype_null: 0, request_finished: 0, no_op: 0 };
}

/// A status of any library, with room for the largest.
pub type RawStatus = [c_int; 8];

#[derive(Clone, Copy)]
pub struct Status {
    pub source: c_int,
    pub tag: c_int,
    pub error: c_int,
    pub is_cancelled: bool,
    pub bytes: u64,
}

pub trait Abi: Copy + 'static {
    /// Of every handle but a file, which is always a pointer.
    const HANDLE_BYTES: usize;
    const STATUS_WORDS: usize;
    const STATUS_IGNORE: usize;
    const IN_PLACE: usize;
    const ANY_SOURCE: c_int;
    const PROC_NULL: c_int;
    const ROOT: c_int;
    const CART: c_int;
    const GRAPH: c_int;
    const DIST_GRAPH: c_int;
    const ERR_IN_STATUS: c_int;
    const ERR_PENDING: c_int;
    const THREAD_MULTIPLE: c_int;
    /// Requests made in a row have handles about this many bits apart.
    const REQUEST_SPACING_BITS: u32 = 0;
    /// Whether the status of an `MPI_Isendrecv` describes its receive. MPICH leaves a stale one.
    const DESCRIBES_EXCHANGES: bool = false;

    fn predefined(library: &Symbols) -> Option<Predefined>;

    /// Whether this is how such a library writes a communicator into a word of all ones.
    fn is_communicator(word: usize) -> bool;

    /// `word` gives the status's 32-bit words.
    fn status(word: impl Fn(usize) -> c_int) -> Status;

    /// Whether many finished requests share this handle.
    #[inline(always)]
    fn is_shared_request(handle: usize, _: &Predefined) -> bool {
        // MPICH's built-in requests, which keep their values under its standard ABI.
        handle >> 8 == 0x6c_0000
    }

    /// The size of a datatype whose handle tells it.
    #[inline(always)]
    fn evident_size(_datatype: usize) -> Option<u64> {
        None
    }
}
