//! The accounting, written once for every ABI: a type for each rule of the table of functions.
//!
//! Sizes are worked out only after a call has succeeded, so an erroneous call meets no query of ours.
#![forbid(unsafe_code)]

mod collective;
mod completion;
mod file;
mod handles;
mod lifecycle;
mod message;
mod one_sided;
mod persistent;

use std::ffi::c_int;

pub use collective::Collective;
pub use completion::Complete;
pub use file::{FileAccess, FileEnd};
pub use handles::{CommitType, Free, FreeType, Make, Rename};
pub use lifecycle::{Abort, Control, Finalize, Initialize, notice_start_by_guest};
pub use message::{Message, Probe};
use mprof_record::layers::mpi::Parameter;
pub use one_sided::OneSided;
pub use persistent::{Activate, FreeRequest};

use crate::layers::mpi::abi::Abi;
use crate::layers::mpi::arguments::Arguments;
use crate::layers::mpi::call::{Call, SUCCESS};
use crate::layers::mpi::recorder::Recorder;
use crate::layers::mpi::requests::{Pending, REQUESTS, Work};

/// Each method that returns a code forwards the call exactly once.
pub trait Rule {
    /// It starts or ends MPI, which we must see even through a `PMPI_` name.
    const MARKS_LIFECYCLE: bool = false;

    /// Runs before the thread needs a recorder, if the rule marks the lifecycle.
    fn prepare<A: Abi>(_: Arguments<A>) {}

    /// Handles a call of the application's.
    fn count<A: Abi>(call: Call<'_, A>) -> c_int {
        Plain::count(call)
    }

    /// Handles a call of the application's whose function is not counted.
    fn follow<A: Abi>(arguments: Arguments<A>, _: &mut Recorder, _is_from_fortran: bool) -> c_int {
        Self::watch(arguments)
    }

    /// Handles a call while the process is not being recorded.
    fn pass<A: Abi>(arguments: Arguments<A>) -> c_int {
        arguments.forward()
    }

    /// Handles a call of the library's, a callback's or another tool's: it may change handles that we know.
    fn watch<A: Abi>(arguments: Arguments<A>) -> c_int {
        let result = arguments.forward();
        if result == SUCCESS
            && let Some(handle) = arguments.handle_at(Parameter::NewRequest, 0)
            && let entry = REQUESTS.find::<A>(handle)
            && entry.serial() != 0
        {
            // The handle's last request ended where we did not see it.
            entry.finish(entry.serial(), false);
        }
        result
    }
}

pub struct Plain;

impl Rule for Plain {
    fn count<A: Abi>(mut call: Call<'_, A>) -> c_int {
        let target = call.peer(Parameter::Target);
        call.tally.await_peer(target);
        let result = call.forward();
        if result == SUCCESS {
            call.tally.blame(target, true);
            let serial = call.new_serial();
            call.remember(serial, Pending::new(Work::Other, call.channel()));
        }
        call.finish_plain(result)
    }
}
