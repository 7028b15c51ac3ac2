//! Tells when a thread gets and gives up its CPU too often to be sampled all the time.
//!
//! At each such switch the kernel must put away the perf events of one thread, and set up those of the next.

use crate::procfs::Turns;

/// Measured in a virtual machine.
const SWITCH_NS: u64 = 3_000;
/// Switches may take one part in so many of a thread's time, and the allowance on top. So a short job keeps all its
/// samples.
const FREE_PART: u64 = 50;
const ALLOWANCE_NS: u64 = 1_000_000_000;
/// Two quiet seconds pay off this much, and end the rationing.
const PAID_OFF_NS: u64 = 2_000_000_000 / FREE_PART;
/// A thread that waits far longer than it runs is waiting for others' work, not for their switches.
const MOST_CROWDING: f64 = 7.0;
/// A rationed thread still pays one part in so many.
const RATIONED_PART: u64 = 4;

/// What one thread's switches cost.
#[derive(Default)]
pub struct Budget {
    /// With the moment of that reading.
    last: Option<(u64, Turns)>,
    /// As if the event had been on all the time.
    debt_ns: u64,
    pub is_rationed: bool,
    /// The delay that the thread has really had.
    pub spent_ns: u64,
}

impl Budget {
    pub fn note(&mut self, now_ns: u64, turns: Turns) {
        let Some((then_ns, before)) = self.last.replace((now_ns, turns)) else { return };
        let cpu_ns = turns.cpu_ns.saturating_sub(before.cpu_ns);
        let own_ns = (turns.count.saturating_sub(before.count) * SWITCH_NS).min(cpu_ns);
        // While it waits for a CPU, it waits for the switches of others like it too.
        let crowding = turns.runnable_ns.saturating_sub(before.runnable_ns) as f64 / cpu_ns.max(1) as f64;
        let cost_ns = (own_ns as f64 * (1.0 + crowding.min(MOST_CROWDING))) as u64;
        self.spent_ns += if self.is_rationed { cost_ns / RATIONED_PART } else { cost_ns };
        let free_ns = now_ns.saturating_sub(then_ns) / FREE_PART;
        self.debt_ns = (self.debt_ns + cost_ns).saturating_sub(free_ns).min(ALLOWANCE_NS);
        self.is_rationed =
            self.debt_ns == ALLOWANCE_NS || self.is_rationed && self.debt_ns > ALLOWANCE_NS - PAID_OFF_NS;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOOK_NS: u64 = 100_000_000;

    /// Whether the thread is rationed after each look. It has a CPU in one part of its time, and waits for one in others.
    fn run(looks: impl Iterator<Item = u64>, cpu_part: u64, waiting_parts: u64) -> Vec<bool> {
        let (mut budget, mut turns) = (Budget::default(), Turns::default());
        budget.note(0, turns);
        let look = |(switches, number)| {
            turns.count += switches;
            turns.cpu_ns += LOOK_NS / cpu_part;
            turns.runnable_ns += LOOK_NS / cpu_part * waiting_parts;
            budget.note(number * LOOK_NS, turns);
            budget.is_rationed
        };
        looks.zip(1..).map(look).collect()
    }

    #[test]
    fn only_switches_that_delay_the_thread_are_rationed_and_not_for_ever() {
        let steady = |switches| std::iter::repeat_n(switches, 100);
        assert!(!run(steady(600), 1, 0).contains(&true));
        assert!(!run(steady(600), 10, 0).contains(&true));
        // It yields at once to a rank that computes.
        assert!(!run(steady(33), 500, 499).contains(&true));
        // 14.4 ms a look, of which 2 are free.
        assert_eq!(run(steady(600), 8, 7).iter().position(|&is_rationed| is_rationed), Some(80));
        let burst = run(std::iter::repeat_n(40_000, 12).chain(steady(0)), 1, 0);
        assert_eq!(burst.iter().filter(|&&is_rationed| is_rationed).count(), 2 + 19);
    }
}
