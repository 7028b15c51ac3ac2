//! Compares the times of files on file systems that keep only whole seconds.

use std::cmp::Ordering;

pub const SECOND_NS: u64 = 1_000_000_000;

/// By whole seconds if either has no more. Lustre keeps none, and may show them for a while on the node that
/// wrote the file.
pub fn compare_file_times(one_ns: u64, other_ns: u64) -> Ordering {
    let unit =
        if one_ns.is_multiple_of(SECOND_NS) || other_ns.is_multiple_of(SECOND_NS) { SECOND_NS } else { 1 };
    (one_ns / unit).cmp(&(other_ns / unit))
}
