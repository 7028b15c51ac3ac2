//! Holds the samples of a rationed thread to what the kernel has counted for it.
//!
//! A thread is slower just while it is watched, so samples of a fixed weight would add up to too little.

use mprof_record::samples::PERIOD_NS;

use crate::procfs::Stat;

/// What a sample stands for while the samples match the thread's user time.
pub const USUAL_PERIODS: u64 = 10;
/// A sample makes up one part in so many of the difference. All of it would make the shares of functions rougher.
const MADE_UP_PART: i64 = 4;
/// Time that has had no samples for longer belongs to code that later ones know nothing of. Likewise, later
/// code must not pay for more than this of an earlier surplus.
const MOST_OWED_PERIODS: i64 = 10 * USUAL_PERIODS as i64;

#[derive(Default)]
pub struct Ledger {
    /// The periods of user time and the page faults, at the last look.
    last: Option<(u64, u64)>,
    /// The user time that no sample has stood for. Negative if samples are ahead.
    owed_periods: i64,
}

impl Ledger {
    /// Returns the page faults since the last call.
    pub fn note(&mut self, stat: &Stat) -> u64 {
        let now = (stat.user_ns / PERIOD_NS, stat.minor_faults);
        let before = self.last.replace(now).unwrap_or(now);
        let periods = now.0.saturating_sub(before.0);
        self.owed_periods = self.owed_periods.saturating_add_unsigned(periods).min(MOST_OWED_PERIODS);
        now.1.saturating_sub(before.1)
    }

    /// The periods that the next sample stands for.
    pub fn weigh_sample(&mut self) -> u64 {
        let periods = (USUAL_PERIODS as i64 + self.owed_periods / MADE_UP_PART).max(1);
        self.owed_periods = (self.owed_periods - periods).max(-MOST_OWED_PERIODS);
        periods as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The periods that samples stand for, if the thread works so many between each two.
    fn sampled(gaps: impl Iterator<Item = u64>) -> u64 {
        let (mut ledger, mut stat) = (Ledger::default(), Stat { user_ns: 77 * PERIOD_NS, ..Stat::default() });
        ledger.note(&stat);
        let sample = |gap| {
            stat.user_ns += gap * PERIOD_NS;
            ledger.note(&stat);
            ledger.weigh_sample()
        };
        gaps.map(sample).sum()
    }

    #[test]
    fn samples_add_up_to_the_user_time_whether_they_come_too_rarely_or_too_often() {
        for gaps in [[10, 10, 10], [13, 13, 13], [2, 40, 3], [7, 7, 7], [0, 0, 21]] {
            let (found, worked) =
                (sampled(gaps.into_iter().cycle().take(300)), 100 * gaps.iter().sum::<u64>());
            assert!(found.abs_diff(worked) <= 3 * USUAL_PERIODS, "{found} for {gaps:?}");
        }
    }

    #[test]
    fn a_long_time_without_samples_is_not_charged_to_later_code() {
        let found = sampled([10_000].into_iter().chain([10; 100]));
        assert!(found.abs_diff(100 * 10) <= 11 * USUAL_PERIODS, "{found}");
    }

    #[test]
    fn a_long_surplus_of_samples_is_not_taken_from_later_code() {
        let surplus = || std::iter::repeat_n(0, 1_000);
        let found = sampled(surplus().chain([10; 100])) - sampled(surplus());
        assert!(found.abs_diff(100 * 10) <= 11 * USUAL_PERIODS, "{found}");
    }
}
