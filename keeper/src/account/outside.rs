//! The time before MPI started, and after it ended.

use mprof_record::{Header, Phase};
use mprof_store::rank::Process;
use mprof_store::terms::PartsNs;

use super::kernel::Counts;
use crate::convert::Time;
use crate::procfs::{Proc, TICK_NS};
use crate::system;

/// Call it while the rank lives.
pub fn before_init_ns(header: &Header) -> Option<u64> {
    let born_ns = Proc::of(header.pid.get()).stat()?.born * TICK_NS;
    let init_start = Some(header.init_start.get()).filter(|&start| start != 0)?;
    Some(
        system::since_boot_ns().saturating_sub(Time::of(header).ns_since(init_start)).saturating_sub(born_ns),
    )
}

/// `None` unless the rank has finalized.
pub fn after_finalize_ns(header: &Header) -> Option<u64> {
    (header.phase() == Phase::Finalized).then(|| Time::of(header).ns_since(header.finalize_end.get()))
}

pub fn fill(header: &Header, before_init_ns: Option<u64>, process: &mut Process) {
    process.before_init_ns = before_init_ns;
    process.read_before_init_bytes = header.read_before_init.get().checked_sub(1);
    process.after_finalize_ns = after_finalize_ns(header);
    // Another thread's figures do not reach back to the start.
    let counts =
        Counts::stored(&header.times_before_init).filter(|counts| counts.thread_id == header.pid.get());
    if let Some((counts, mut rest)) = counts.zip(before_init_ns) {
        let mut take = |time_ns: u64| {
            let taken = time_ns.min(rest);
            rest -= taken;
            taken
        };
        let [work_ns, kernel_ns, no_cpu_ns] =
            [counts.cpu_ns - counts.system_ns, counts.system_ns, counts.runnable_ns].map(&mut take);
        process.before_init =
            PartsNs { work_ns, kernel_ns, no_cpu_ns, blocked_ns: rest, ..PartsNs::default() };
    }
}
