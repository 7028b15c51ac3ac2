//! What a trace adds to a profile: measured waits and the overview.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::profile::Overview;
use crate::terms::Class;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measured {
    /// By world, as in `rank::Process`, and rank. `None` unless every rank's trace is whole.
    pub waits: Option<BTreeMap<(String, u32), Vec<SiteWait>>>,
    pub overview: Overview,
    pub warnings: Vec<String>,
}

/// How long one thread waited at one site, on one path to it. No moment counts under two causes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SiteWait {
    pub thread: u32,
    /// A row of the rank file's sites, or `OTHER`.
    pub site: u32,
    /// As [`crate::rank::Slot::path`].
    pub path: Option<u32>,
    pub function: String,
    pub late_sender_ns: u64,
    pub late_receiver_ns: u64,
    pub collective_ns: u64,
    pub polling_ns: u64,
}

impl SiteWait {
    pub fn total_ns(&self) -> u64 {
        self.late_sender_ns + self.late_receiver_ns + self.collective_ns + self.polling_ns
    }
}

/// Whether a trace shows whom such calls wait for. For the others the estimate stands.
pub fn is_measured(class: Class) -> bool {
    use Class::*;
    !matches!(class, Start | End | Manage | OneSided | Synchronise | File | CollectiveFile)
}
