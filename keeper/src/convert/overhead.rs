//! Estimates the time that the shim has taken from its rank.
//!
//! The shim times its rare and slow work. Timing the usual call would double its cost, so that is reckoned
//! in pairs of clock reads, which scale with the machine; docs/performance.md has the measurements.

use std::hint::black_box;
use std::sync::OnceLock;

use mprof_record::clock::{self, Clock};
use mprof_record::{Record, Thread};
use mprof_store::rank::{RankFile, Slot};
use mprof_store::terms::Role;

use super::Time;

const PER_CALL: f64 = 1.8;
const MORE_FOR_TRACING: f64 = 0.4;
const MORE_FROM_PYTHON: f64 = 2.0;
const MORE_PER_CALLER: f64 = 0.03;
const PER_UNTIMED_CALL: f64 = 0.2;
/// For a begin and an end.
const PER_REGION: f64 = 4.0;

/// `file` must have its slots, sites, paths and regions.
pub fn in_rank(record: Record, time: Time, file: &RankFile) -> u64 {
    let threads = || record.rows::<Thread>().map(|(_, thread)| thread);
    let per_call =
        PER_CALL + if threads().any(|thread| thread.ring.get() != 0) { MORE_FOR_TRACING } else { 0.0 };
    let is_python =
        |site: u32| file.sites.get(site as usize).is_some_and(|site| !site.script_file.is_empty());
    let mut depths: Vec<u32> = Vec::with_capacity(file.callers.len());
    for caller in &file.callers {
        depths.push(depths.get(caller.parent as usize).map_or(1, |depth| depth + 1));
    }
    // Other threads make the calls of other layers side by side.
    let delays = |slot: &&Slot| {
        slot.thread == file.process.busiest_thread || !file.functions[slot.function as usize].is_compute
    };
    let in_calls = file.slots.iter().filter(delays).map(|slot| {
        if slot.role == Role::Untimed {
            return slot.volume.calls as f64 * PER_UNTIMED_CALL;
        }
        let callers = slot.path.and_then(|path| depths.get(file.paths.get(path as usize)?.callers as usize));
        let for_path = MORE_PER_CALLER * f64::from(callers.copied().unwrap_or(0));
        slot.volume.calls as f64
            * (per_call + for_path + if is_python(slot.site) { MORE_FROM_PYTHON } else { 0.0 })
    });
    let in_regions = file.regions.iter().map(|region| region.calls as f64 * PER_REGION);
    let usual = in_calls.chain(in_regions).sum::<f64>() * 2.0 * clock_read_ns(record.header().clock());
    usual as u64 + time.ns(threads().map(|thread| thread.overhead_ticks.get()).max().unwrap_or(0))
}

/// The best of a few short tries, so that a preemption does not count.
fn clock_read_ns(clock: Clock) -> f64 {
    const READS: u32 = 200;
    static COST: OnceLock<f64> = OnceLock::new();
    let attempt = |_| {
        let start = clock::monotonic_ns();
        (0..READS).for_each(|_| _ = black_box(clock.now()));
        clock::monotonic_ns() - start
    };
    *COST.get_or_init(|| (0..5).map(attempt).min().unwrap_or(0) as f64 / f64::from(READS))
}
