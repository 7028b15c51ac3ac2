//! Adds the time of rare and slow work to what mprof says that it cost.

use crate::local::local;
use crate::runtime;

#[inline]
pub fn timed<T>(work: impl FnOnce() -> T) -> T {
    let Some(row) = local().row.get() else { return work() };
    // Work within this work is not added twice.
    let (before, start) = (row.overhead_ticks.get(), runtime::now());
    let result = work();
    row.overhead_ticks.set(before + runtime::now().saturating_sub(start));
    result
}

/// [`runtime::contained`], for work that the usual call does not need.
#[inline]
pub fn cold<T>(work: impl FnOnce() -> T) -> Option<T> {
    timed(|| runtime::contained(work))
}
