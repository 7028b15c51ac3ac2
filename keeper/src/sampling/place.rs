//! A frame of a sampled stack, in terms that hold on every rank.

use mprof_store::terms::NONE;

use super::entries::Entry;
use super::owner::Owner;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The number of a loaded object, or `NONE` for Python and for code that was made at run time.
    pub object: u32,
    pub offset: u64,
    pub owner: Owner,
    /// The MPI function that it lies in.
    pub entry: Option<Entry>,
    /// The number of a line of Python.
    pub script_line: Option<u32>,
}

impl Place {
    pub const UNKNOWN: Self =
        Self { object: NONE, offset: 0, owner: Owner::Program, entry: None, script_line: None };
}
