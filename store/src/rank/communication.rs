//! A rank file's tables of calls, of all layers. A reference to a row may also be `NONE` or `OTHER`.

use bitcode::{Decode, Encode};
use mprof_record::layers::{self, Layer};
use serde::{Deserialize, Serialize};

use crate::terms::{Class, ResourceKind, Role, Volume};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Function {
    pub name: String,
    pub class: Class,
    /// The name of its layer. Format 1 knows only MPI, and leaves it empty.
    #[serde(default)]
    pub layer: String,
    /// Its layer's time is a part of compute, not of MPI time. The file says so, since a reader may not know the layer.
    #[serde(default)]
    pub is_compute: bool,
}

impl Function {
    pub fn of_mpi(name: &str, class: Class) -> Self {
        Self { name: name.into(), class, layer: Layer::Mpi.description().name.into(), is_compute: false }
    }

    pub fn layer_name(&self) -> &str {
        if self.layer.is_empty() { Layer::Mpi.description().name } else { &self.layer }
    }

    /// Whether its calls add to a rank's MPI time.
    pub fn is_mpi_time(&self) -> bool {
        !self.is_compute && self.class.is_within_wall_time()
    }
}

impl From<layers::Function> for Function {
    fn from(function: layers::Function) -> Self {
        let (layers::Function { name, class, .. }, layer) = (function, function.layer.description());
        Self {
            name: name.into(),
            class: class.into(),
            layer: layer.name.into(),
            is_compute: !layer.is_mpi_time,
        }
    }
}

/// A program or shared library.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Object {
    pub path: String,
    /// In hexadecimal; empty if it has none. The size and time then tell a rebuild.
    pub build_id: String,
    pub file_bytes: u64,
    pub modified_unix_ns: u64,
}

/// What tells one build of an object from every other.
pub fn build_name(object: &Object) -> String {
    if object.build_id.is_empty() {
        format!("{} {} {}", object.path, object.file_bytes, object.modified_unix_ns)
    } else {
        object.build_id.clone()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Site {
    pub function: u32,
    /// `NONE` for Python code and for addresses outside every object.
    pub object: u32,
    /// The return address, as the object's ELF headers count addresses.
    pub offset: u64,
    /// For Python code: the calling function, its file and the line.
    pub script_function: String,
    pub script_file: String,
    pub script_line: u32,
}

/// A frame further out than a site. A parent comes before its children.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Caller {
    /// The next frame outwards: `NONE` at the thread's start, `OTHER` where it is unknown.
    pub parent: u32,
    /// These are as for a [`Site`].
    pub object: u32,
    pub offset: u64,
    pub script_function: String,
    pub script_file: String,
    pub script_line: u32,
}

/// A site, with the chain of frames that led to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Path {
    pub site: u32,
    /// The innermost of them; else as [`Caller::parent`].
    pub callers: u32,
}

/// What a call works on, such as a communicator, a window or a file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Resource {
    /// The same on every member.
    pub id: u64,
    /// Tells the two sides of an intercommunicator apart.
    pub group: u64,
    pub kind: ResourceKind,
    pub name: String,
    /// This process's rank in the local group.
    pub rank: u32,
    pub size: u32,
    pub remote_size: u32,
    /// The site that made it.
    pub site: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Slot {
    pub thread: u32,
    pub function: u32,
    pub site: u32,
    #[serde(rename = "channel")]
    pub resource: u32,
    /// The innermost region.
    pub region: u32,
    /// 0 for no bytes or an unknown size, else `k` for 2^(k-1) to 2^k - 1 bytes.
    pub size_class: u8,
    pub role: Role,
    /// Without calls where the row holds only time, or only bytes; `least_ns` is then 0 too.
    pub volume: Volume,
    pub total_ns: u64,
    pub least_ns: u64,
    pub greatest_ns: u64,
    /// Absent in format 1, and where `site` is `OTHER`.
    pub path: Option<u32>,
}

/// The compute between the end of a call at one site and the start of one at another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Stretch {
    pub thread: u32,
    pub after: u32,
    pub before: u32,
    pub count: u64,
    pub total_ns: u64,
    pub squared_ns: f64,
    pub greatest_ns: u64,
    /// As [`Slot::path`]. Two sites have a row for each pair of their paths.
    pub after_path: Option<u32>,
    pub before_path: Option<u32>,
}

/// Dealings with one rank of the same world, summed over threads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Peer {
    pub rank: u32,
    /// Point-to-point, to that rank.
    pub messages: u64,
    pub bytes: u64,
    /// Time in calls that could wait for this peer alone, with the polling that led up to them.
    pub blocked_ns: u64,
    /// The whole time of calls that could wait for this peer among others.
    pub jointly_blocked_ns: u64,
    #[serde(rename = "one_sided_")]
    pub one_sided: Volume,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode,
)]
#[serde(rename_all = "snake_case")]
pub enum Doing {
    /// Outside MPI, after the call that the position describes.
    #[default]
    Computing,
    Calling,
    /// In a run of failed tests or probes.
    Polling,
}

/// Where a live thread was. It may have one for MPI and one for another layer. A finalized rank has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Position {
    pub thread: u32,
    pub doing: Doing,
    pub for_ns: u64,
    pub function: u32,
    pub site: u32,
    #[serde(rename = "channel")]
    pub resource: u32,
    pub tag: i32,
    /// It may wait for more peers than `awaited` names.
    pub has_more_peers: bool,
    pub path: Option<u32>,
    /// For a call of another layer: the file or the lock, in words.
    #[serde(default)]
    pub subject: String,
}

/// A peer that a thread's present call may be waiting for. Collectives name none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Awaited {
    pub thread: u32,
    /// A world rank, `ANY_PEER` or `FOREIGN_PEER`.
    pub peer: i32,
}

/// How many handles of one kind the program made and freed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Handles {
    /// `request`, `communicator`, `datatype`, `window` or `file`.
    pub kind: String,
    pub made: u64,
    pub freed: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Region {
    pub name: String,
    pub parent: u32,
    /// Over all threads.
    pub calls: u64,
    /// That of `thread`, which spent longest in it, with nested regions and an open visit.
    pub total_ns: u64,
    pub thread: u32,
}
