//! The three binary interfaces of MPI, behind one trait.

use std::ffi::c_int;

use mprof_probe::hint::likely;
use mprof_probe::loader::{self, Name, Symbols};

use crate::library;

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

#[inline(always)]
fn joined(low: c_int, high: u32) -> u64 {
    u64::from(low as u32) | u64::from(high) << 32
}

#[derive(Clone, Copy)]
pub struct OpenMpi;

impl Abi for OpenMpi {
    const HANDLE_BYTES: usize = 8;
    const STATUS_WORDS: usize = 6;
    const STATUS_IGNORE: usize = 0;
    const IN_PLACE: usize = 1;
    const ANY_SOURCE: c_int = -1;
    const PROC_NULL: c_int = -2;
    const ROOT: c_int = -4;
    const CART: c_int = 1;
    const GRAPH: c_int = 2;
    const DIST_GRAPH: c_int = 3;
    const ERR_IN_STATUS: c_int = 18;
    const ERR_PENDING: c_int = 19;
    const THREAD_MULTIPLE: c_int = 3;
    const REQUEST_SPACING_BITS: u32 = 9;
    const DESCRIBES_EXCHANGES: bool = true;

    fn is_communicator(word: usize) -> bool {
        word >> 56 != 0xff && word >= 4096
    }

    fn predefined(library: &Symbols) -> Option<Predefined> {
        // The program may hold the copy of a variable that the library uses too.
        let variable =
            |name| loader::find_before_us(Name::new(name)).or_else(|| library.address_of(Name::new(name)));
        Some(Predefined {
            comm_world: variable(c"ompi_mpi_comm_world")?,
            comm_self: variable(c"ompi_mpi_comm_self")?,
            comm_null: variable(c"ompi_mpi_comm_null")?,
            datatype_null: variable(c"ompi_mpi_datatype_null")?,
            request_finished: variable(c"ompi_request_empty").unwrap_or(0),
            no_op: variable(c"ompi_mpi_op_no_op")?,
        })
    }

    #[inline(always)]
    fn status(word: impl Fn(usize) -> c_int) -> Status {
        let bytes = joined(word(4), word(5) as u32);
        Status { source: word(0), tag: word(1), error: word(2), is_cancelled: word(3) != 0, bytes }
    }

    #[inline(always)]
    fn is_shared_request(handle: usize, predefined: &Predefined) -> bool {
        handle == predefined.request_finished
    }
}

/// Also Intel MPI, MVAPICH and Cray MPICH.
#[derive(Clone, Copy)]
pub struct Mpich;

impl Abi for Mpich {
    const HANDLE_BYTES: usize = 4;
    const STATUS_WORDS: usize = 5;
    const STATUS_IGNORE: usize = 1;
    const IN_PLACE: usize = usize::MAX;
    const ANY_SOURCE: c_int = -2;
    const PROC_NULL: c_int = -1;
    const ROOT: c_int = -3;
    const CART: c_int = 2;
    const GRAPH: c_int = 1;
    const DIST_GRAPH: c_int = 3;
    const ERR_IN_STATUS: c_int = 17;
    const ERR_PENDING: c_int = 18;
    const THREAD_MULTIPLE: c_int = 3;

    fn is_communicator(word: usize) -> bool {
        word >> 32 == u32::MAX as usize && word >> 26 & 0xf == 1
    }

    fn predefined(_: &Symbols) -> Option<Predefined> {
        Some(Predefined {
            comm_world: 0x4400_0000,
            comm_self: 0x4400_0001,
            comm_null: 0x0400_0000,
            datatype_null: 0x0c00_0000,
            request_finished: 0,
            no_op: 0x5800_000e,
        })
    }

    #[inline(always)]
    fn status(word: impl Fn(usize) -> c_int) -> Status {
        let bytes = joined(word(0), word(1) as u32 >> 1);
        Status { source: word(2), tag: word(3), error: word(4), is_cancelled: word(1) & 1 != 0, bytes }
    }

    #[inline(always)]
    fn evident_size(datatype: usize) -> Option<u64> {
        likely(datatype >> 24 == 0x4c).then_some(datatype as u64 >> 8 & 0xff)
    }
}

/// The ABI of MPI 5.
#[derive(Clone, Copy)]
pub struct Standard;

impl Abi for Standard {
    const HANDLE_BYTES: usize = 8;
    const STATUS_WORDS: usize = 8;
    const STATUS_IGNORE: usize = 0;
    const IN_PLACE: usize = 1;
    const ANY_SOURCE: c_int = -1;
    const PROC_NULL: c_int = -3;
    const ROOT: c_int = -4;
    const CART: c_int = 211;
    const GRAPH: c_int = 212;
    const DIST_GRAPH: c_int = 213;
    const ERR_IN_STATUS: c_int = 19;
    const ERR_PENDING: c_int = 18;
    const THREAD_MULTIPLE: c_int = 4096;

    fn is_communicator(word: usize) -> bool {
        word >> 56 != 0xff
    }

    fn predefined(_: &Symbols) -> Option<Predefined> {
        Some(Predefined {
            comm_world: 0x101,
            comm_self: 0x102,
            comm_null: 0x100,
            datatype_null: 0x200,
            request_finished: 0,
            no_op: 0x3d,
        })
    }

    /// The standard leaves the rest of a status to the library, so we ask it.
    fn status(word: impl Fn(usize) -> c_int) -> Status {
        const BYTE: usize = 0x247;
        let raw: RawStatus = std::array::from_fn(word);
        let (bytes, is_cancelled) = library::get().bytes_and_cancellation(&raw, BYTE);
        Status { source: raw[0], tag: raw[1], error: raw[2], is_cancelled, bytes }
    }
}
