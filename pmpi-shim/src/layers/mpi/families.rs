//! The three binary interfaces of MPI.

use std::ffi::c_int;

use mprof_probe::hint::likely;
use mprof_probe::loader::{self, Name, Symbols};

use super::abi::{Abi, Predefined, RawStatus, Status};
use super::library;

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
