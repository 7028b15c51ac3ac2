//! Findings: why the job was slow or stuck, whose doing it was, and what a cure could save.

use mprof_store::profile::{Finding, Position, Profile};
use mprof_store::rank::Doing;

use crate::reduction::{Plan, StretchSums, Sums};
use crate::spread::seconds;

pub struct Evidence<'a> {
    pub profile: &'a Profile,
    pub plan: &'a Plan,
    pub sums: &'a Sums,
    /// In the order of the profile's.
    pub stretches: &'a [&'a StretchSums],
}

pub fn find(evidence: &Evidence) -> (Vec<Finding>, Vec<Position>) {
    let positions = evidence.sums.standings.iter().filter_map(|rank| {
        let place = rank.place.as_ref()?;
        let peer = if let [peer @ (0..)] = place.peers[..] { Some(peer as u32) } else { None };
        Some(Position {
            rank_row: rank.row,
            in_call: place.doing != Doing::Computing,
            for_s: seconds(place.for_ns),
            site: place.site,
            peer,
            waits_for: String::new(),
        })
    });
    (Vec::new(), positions.collect())
}
