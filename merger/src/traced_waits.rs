//! Waiting as a trace has measured it.

use mprof_store::rank::RankFile;
use mprof_store::terms::Role;
use mprof_store::trace::{SiteWait, is_measured};
use rustc_hash::FxHashMap;

use crate::waits::Wait;

/// Replaces the estimates by what a trace shows, shared among the slots of each path by their time.
pub fn replace_by_measured(file: &RankFile, measured: &[SiteWait], waits: &mut [Wait]) {
    let mut sites = FxHashMap::<(u32, u32, Option<u32>, &str), (u128, u128)>::default();
    let measurable = || {
        file.slots.iter().enumerate().filter_map(|(at, slot)| {
            let function = file.functions.get(slot.function as usize)?;
            let site = (slot.thread, slot.site, slot.path, function.name.as_str());
            // A trace matches the calls of no other layer.
            let is_of_mpi = function.layer_name() == "mpi";
            (is_of_mpi && is_measured(function.class) && slot.role != Role::Unfinished).then_some((
                at,
                site,
                slot.total_ns,
            ))
        })
    };
    for (_, site, time_ns) in measurable() {
        sites.entry(site).or_default().0 += u128::from(time_ns);
    }
    for wait in measured {
        sites.entry((wait.thread, wait.site, wait.path, &wait.function)).or_default().1 +=
            u128::from(wait.total_ns());
    }
    for (at, site, time_ns) in measurable() {
        let (site_ns, waited_ns) = sites[&site];
        let share =
            waited_ns.min(site_ns).saturating_mul(time_ns.into()).checked_div(site_ns).unwrap_or(0) as u64;
        waits[at] = Wait { low_ns: share, upper_ns: share };
    }
}
