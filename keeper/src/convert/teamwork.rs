//! Adds up the threads' shares in each parallel region.

use std::collections::BTreeMap;

use mprof_record::{Counter, Library, Record, Teamwork, Thread};
use mprof_store::rank::{ParallelRegion, RankFile};

use super::time::Time;

/// Regions that are under way last until `wall_ticks`.
pub fn regions(record: Record, time: Time, wall_ticks: u64) -> Vec<ParallelRegion> {
    let mut regions = BTreeMap::<u32, ParallelRegion>::new();
    let ns = |ticks: &Counter| time.ns(ticks.get());
    for (_, row) in record.rows::<Teamwork>() {
        let region = regions.entry(row.path).or_default();
        region.calls += row.runs.get();
        region.threads = region.threads.max(row.most_threads.get() as u32);
        region.total_ns += ns(&row.ticks);
        region.team_ns += ns(&row.team_ticks);
        region.work_ns += ns(&row.work_ticks);
        region.even_work_ns += ns(&row.busiest_team_ticks);
        region.before_ns += ns(&row.before_ticks);
    }
    let so_far =
        |since: &Counter| since.get().checked_sub(1).map(|since| time.ns(wall_ticks.saturating_sub(since)));
    for (_, Thread { team, .. }) in record.rows() {
        let Some(region) = regions.get_mut(&team.path.get()) else { continue };
        region.work_ns += so_far(&team.working_since).unwrap_or(0);
        if let Some(open_ns) = so_far(&team.region_since) {
            let threads = team.threads.get();
            region.threads = region.threads.max(threads);
            region.total_ns += open_ns;
            region.team_ns += open_ns * u64::from(threads);
            region.even_work_ns += open_ns * u64::from(threads);
        }
    }
    // A running rank may be halfway through these figures.
    let settled = |(path, region): (u32, ParallelRegion)| {
        let work_ns = region.work_ns.min(region.team_ns);
        ParallelRegion {
            path,
            work_ns,
            even_work_ns: region.even_work_ns.clamp(work_ns, region.team_ns),
            ..region
        }
    };
    regions.into_iter().map(settled).filter(|region| region.total_ns > 0).collect()
}

/// A call lies within a region if its path leads through the runtime. The file must have all its tables of calls.
pub fn add_mpi_within(file: &mut RankFile) {
    if file.parallel_regions.is_empty() {
        return;
    }
    let is_runtime = Vec::from_iter(
        file.objects.iter().map(|object| Library::of(object.path.as_bytes()) == Some(Library::OpenMp)),
    );
    let mut is_within: Vec<bool> = Vec::with_capacity(file.callers.len());
    for caller in &file.callers {
        let is_so = |flags: &[bool], row: u32| flags.get(row as usize) == Some(&true);
        is_within.push(is_so(&is_runtime, caller.object) || is_so(&is_within, caller.parent));
    }
    for slot in file.slots.iter().filter(|slot| file.functions[slot.function as usize].is_mpi_time()) {
        let callers =
            slot.path.and_then(|path| is_within.get(file.paths.get(path as usize)?.callers as usize));
        let total_ns = if callers == Some(&true) { slot.total_ns } else { 0 };
        file.process.team_mpi_ns += total_ns;
        file.process.parallel_mpi_ns += if slot.thread == file.process.busiest_thread { total_ns } else { 0 };
    }
}
