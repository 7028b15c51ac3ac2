//! A profile's tables of MPI calls.

use serde::{Deserialize, Serialize};

use super::Spread;
use crate::terms::{ChannelKind, Class};

/// Counts are sums over ranks and threads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub class: Class,
    pub calls: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// The MPI function.
    pub function: String,
    pub caller: Location,
    /// The text of the calling line, where the merge could read it.
    pub source: String,
    pub calls: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub time_s: Spread,
    pub wait_s: Spread,
    /// Of a single call.
    pub least_s: f64,
    pub greatest_s: f64,
}

/// The calls of one site that moved from `least_bytes` to `greatest_bytes` each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SizeClass {
    pub site: u32,
    pub least_bytes: u64,
    pub greatest_bytes: u64,
    pub calls: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub time_s: f64,
    pub least_s: f64,
    pub greatest_s: f64,
}

/// A communicator, window or file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Channel {
    pub kind: ChannelKind,
    /// The name that the program gave it, or empty.
    pub name: String,
    pub size: u32,
    pub remote_size: u32,
    /// The site that made it.
    pub site: Option<u32>,
    pub calls: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub time_s: Spread,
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
    pub calls: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
}

/// One rank's calls at one site. This table can be far larger than memory, so it is no part of
/// [`super::Profile`]: it is written as a stream and read a rank at a time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankSite {
    pub site: u32,
    pub calls: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub time_s: f64,
    pub wait_s: f64,
}
