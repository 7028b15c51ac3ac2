//! The finding about MPI calls that samples met but the shim did not count.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use mprof_store::profile::Finding;
use mprof_store::ranges;
use mprof_store::units::seconds;

use crate::activity::{ActivitySummary, MissedTime};
use crate::wording::time_and_share;

/// From this share of a rank's wall time on, the other figures are in doubt. It is low, since samples see
/// neither time in the kernel nor time without a CPU.
const NOTABLE_SHARE: f64 = 0.02;
/// Three samples.
const NOTABLE_NS: u64 = 25_000_000;

/// It keeps the verdict from calling a job healthy whose figures are wrong.
pub fn missed_calls(activity: &ActivitySummary) -> Option<Finding> {
    let is_notable = |time: &&MissedTime| {
        time.missed_ns >= NOTABLE_NS && time.missed_ns as f64 >= NOTABLE_SHARE * time.wall_ns as f64
    };
    let notable = || activity.missed.ranks.iter().filter(is_notable);
    let &MissedTime { rank, missed_ns, wall_ns } = notable().min_by_key(|time| Reverse(time.missed_ns))?;
    let cost_s = seconds(missed_ns.min(wall_ns));
    let amount = time_and_share(cost_s, seconds(wall_ns));
    let numbers: BTreeSet<u32> = notable().map(|time| time.rank).collect();
    Some(Finding {
        kind: "missed_calls".into(),
        ranks: ranges::fold(numbers),
        cost_s,
        headline: format!(
            "Missed calls: rank {rank} spent at least {amount} in MPI calls that mprof could not count."
        ),
        saving: "The times for compute, MPI and waiting are wrong, and may hide a bottleneck.".into(),
        evidence: format!("Samples show that {}.", activity.missed.culprits),
        advice:
            "Call MPI by its MPI_ names rather than its PMPI_ names, and leave no error handler by longjmp."
                .into(),
        ..Finding::default()
    })
}
