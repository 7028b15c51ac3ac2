//! A profile's tables of calls.

use serde::{Deserialize, Serialize};

use super::Spread;
use crate::terms::{Class, ResourceKind, Volume};

/// Counts are sums over ranks and threads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub class: Class,
    pub volume: Volume,
    pub time_s: Spread,
    pub wait_s: Spread,
}

/// A place in the program. What is unknown is empty, or 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    /// Demangled.
    pub function: String,
    pub file: String,
    pub line: u32,
    pub object: String,
    pub offset: u64,
}

/// An address that a merge has named, kept so that the name outlives a rebuild of the program.
/// Inlined code has a row for each frame, innermost first. Reports do not need this table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Symbol {
    /// The object's build id, or else its path, size and time.
    pub build: String,
    pub address: u64,
    pub function: String,
    pub file: String,
    pub line: u32,
}

/// The calls of one function from one place in the program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename = "embedded")]
pub struct Site {
    pub function: String,
    pub caller: Location,
    /// The text of the calling line, where the merge could read it.
    pub source: String,
    pub volume: Volume,
    pub time_s: Spread,
    pub wait_s: Spread,
    /// Of a single call.
    pub least_s: f64,
    pub greatest_s: f64,
    /// The way from the caller down to the function, in a few words; empty where it makes the call itself.
    pub via: String,
}

/// The calls of one function, of any layer, that came through one chain of source lines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Path {
    pub layer: String,
    pub class: Class,
    /// Its figures, with the frame that the user would edit as the caller.
    pub own: Site,
    /// The row of `sites` for its innermost frame. A layer whose time is a part of compute has none.
    pub site: Option<u32>,
    /// Its innermost frame, a row of `frames`.
    pub frame: u32,
    /// How many frames further out the caller lies.
    pub own_frame: u32,
    /// Its outermost frame had callers, which are unknown.
    pub is_cut_short: bool,
}

impl Path {
    /// The frames beyond its own one, from the innermost on.
    pub fn callers<'a>(&self, frames: &'a [Frame]) -> impl Iterator<Item = &'a Location> + use<'a> {
        Frame::chain(frames, self.frame).skip(self.own_frame as usize + 1)
    }
}

/// A path keeps at most so many frames, inlined ones included.
pub const MOST_FRAMES: usize = 512;

/// A node of the tree of call paths. A parent precedes its children.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// The next frame outwards.
    pub parent: Option<u32>,
    pub location: Location,
}

impl Frame {
    /// From a row of the table outwards.
    pub fn chain(frames: &[Self], innermost: u32) -> impl Iterator<Item = &Location> {
        let outwards = |frame: &&Self| frames.get(frame.parent? as usize);
        std::iter::successors(frames.get(innermost as usize), outwards)
            .take(MOST_FRAMES)
            .map(|frame| &frame.location)
    }
}

/// The calls of one site that moved from `least_bytes` to `greatest_bytes` each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SizeClass {
    pub site: u32,
    pub least_bytes: u64,
    pub greatest_bytes: u64,
    pub volume: Volume,
    pub time_s: f64,
    pub least_s: f64,
    pub greatest_s: f64,
}

/// What the calls of one layer work on, such as a communicator, a window or a file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub kind: ResourceKind,
    /// The name that the program gave it, or empty.
    pub name: String,
    pub size: u32,
    pub remote_size: u32,
    /// The site that made it.
    pub site: Option<u32>,
    pub volume: Volume,
    pub time_s: Spread,
    /// Empty for MPI time.
    pub layer: String,
}

/// Point-to-point, as the sender counts it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    pub world: u32,
    pub from: u32,
    pub to: u32,
    pub messages: u64,
    pub bytes: u64,
}

/// One-sided access, as the origin counts it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OneSidedTraffic {
    pub world: u32,
    pub origin: u32,
    pub target: u32,
    pub volume: Volume,
}

/// One rank's calls at one site. This table can be far larger than memory, so it is no part of
/// [`super::Profile`]: it is written as a stream and read a rank at a time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankSite {
    pub site: u32,
    pub volume: Volume,
    pub time_s: f64,
    pub wait_s: f64,
}
