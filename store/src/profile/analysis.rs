//! A profile's conclusions: efficiencies, findings, and the code between calls.

use serde::{Deserialize, Serialize};

use super::{Location, Spread};

/// From 0 to 1, as the POP project defines them; `None` where there was no time to divide by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Efficiency {
    pub parallel: Option<f64>,
    pub load_balance: Option<f64>,
    pub communication: Option<f64>,
}

/// Its sentences quote the program's own names as they are; a report escapes them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Such as `load_imbalance`.
    pub kind: String,
    /// Those that cause it, as ranges such as `0-6,8`.
    pub ranks: String,
    /// The wall time that a cure could save.
    pub cost_s: f64,
    /// One sentence: "Load imbalance: rank 1 waited for rank 0 for 99% of the run."
    pub headline: String,
    /// One sentence: "Even work would save up to 2.0 s (50%); a faster network, under 0.01 s."
    pub saving: String,
    /// What shows it, and where in the code.
    pub evidence: String,
    /// What to try.
    pub advice: String,
    /// The site where the time is spent, and the stretch where the late ranks lose it.
    pub site: Option<u32>,
    pub stretch: Option<u32>,
    /// The path to `site` on which most of that time is spent.
    pub path: Option<u32>,
    /// The user's code that has the trouble; empty if there is none to name.
    pub location: Location,
    /// Set where the trouble has only a part of the run, counted as `account.over_time` does.
    pub from_s: Option<f64>,
    pub to_s: Option<f64>,
    /// It asks for no action, so the summary leaves it out.
    pub is_minor: bool,
}

/// The compute after a call at one site and before a call at another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    pub after: u32,
    pub before: u32,
    pub count: u64,
    pub time_s: Spread,
    pub greatest_s: f64,
}

/// The part of a stretch that lies between calls on two paths.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PathStretch {
    pub stretch: u32,
    pub after_path: u32,
    pub before_path: u32,
    pub count: u64,
    pub time_s: Spread,
    pub greatest_s: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Region {
    /// Its own name, without those of the regions around it.
    pub name: String,
    pub parent: Option<u32>,
    pub calls: u64,
    /// Both include nested regions.
    pub time_s: Spread,
    pub mpi_s: Spread,
    pub efficiency: Efficiency,
}
