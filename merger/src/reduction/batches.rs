//! Shares a pass out among the cores.

use anyhow::Result;
use rayon::prelude::*;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::request::Request;

/// Each batch has its own partial result, so they are few; a few for each thread even out the load.
const BATCHES_PER_THREAD: usize = 8;
/// Threads do not pay for fewer files than this.
const LEAST_BATCH: usize = if cfg!(test) { 2 } else { 32 };

/// Works on batches in parallel, merges their partial results, and joins their lists in order.
pub fn in_batches<T: Sync, P: Default + Send, L: Send>(
    items: &[T],
    request: &Request,
    work: impl Fn(&[T]) -> Result<(P, Vec<L>)> + Sync,
    merge: fn(&mut P, P),
) -> Result<(P, Vec<L>)> {
    // Under a low `ulimit -u` there may be no threads to be had.
    let is_parallel = items.len() > LEAST_BATCH && request.threads != Some(1);
    let builder = rayon::ThreadPoolBuilder::new().num_threads(request.threads.unwrap_or(0));
    let parent_cpu = sched_getcpu();
    let builder = builder.start_handler(move |thread| move_apart(parent_cpu, thread));
    let pool = is_parallel.then(|| builder.build().ok()).flatten();
    let Some(pool) = pool else { return work(items) };
    let size = items.len().div_ceil(pool.current_num_threads() * BATCHES_PER_THREAD).max(LEAST_BATCH);
    let join = |(mut partial, mut list): (P, Vec<L>), (other, more): (P, Vec<L>)| {
        merge(&mut partial, other);
        list.extend(more);
        Ok((partial, list))
    };
    let joined = pool.install(|| items.par_chunks(size).map(&work).try_reduce_with(join));
    joined.unwrap_or_else(|| Ok(Default::default()))
}

/// Linux may start all threads on their parent's CPU, and take a tenth of a second to part them. So each moves
/// `steps` CPUs on from there, and is then free again.
fn move_apart(parent_cpu: usize, steps: usize) {
    let Ok(allowed) = sched_getaffinity(None) else { return };
    let onwards = (parent_cpu..CpuSet::MAX_CPU).chain(0..parent_cpu.min(CpuSet::MAX_CPU));
    if let Some(cpu) = onwards.filter(|&cpu| allowed.is_set(cpu)).nth(steps) {
        let mut one = CpuSet::new();
        one.set(cpu);
        let _ = sched_setaffinity(None, &one).and_then(|()| sched_setaffinity(None, &allowed));
    }
}
