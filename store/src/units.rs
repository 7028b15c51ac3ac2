//! Times are summed in whole nanoseconds, and kept in profiles as seconds.

pub fn seconds(nanoseconds: impl Into<u128>) -> f64 {
    nanoseconds.into() as f64 / 1e9
}

/// Undoes [`seconds`], exactly for times of up to three weeks.
pub fn nanoseconds(seconds: f64) -> u64 {
    (seconds * 1e9).round() as u64
}
