//! When the rank paused, so that the keeper can leave out the samples of that time.

use crate::cell::Counter;

const PAUSE_EDGES: usize = 256;

/// The latest moments at which the rank paused and resumed, in turn.
#[derive(Debug)]
#[repr(C)]
pub struct PauseLog {
    count: Counter,
    edges: [Counter; PAUSE_EDGES],
}

impl PauseLog {
    /// One thread at a time calls this, at each pause and each resumption.
    pub fn toggle(&self, now: u64) {
        let count = self.count.get();
        self.edges[count as usize % PAUSE_EDGES].set(now);
        self.count.publish(count + 1);
    }

    /// `None` if the log no longer reaches back to that moment.
    pub fn was_paused(&self, moment: u64) -> Option<bool> {
        let count = self.count.acquire();
        let mut kept = (count.saturating_sub(PAUSE_EDGES as u64)..count).rev();
        match kept.find(|&edge| self.edges[edge as usize % PAUSE_EDGES].get() <= moment) {
            Some(edge) => Some(edge.is_multiple_of(2)),
            None => (count <= PAUSE_EDGES as u64).then_some(false),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_knows_recent_pauses_and_admits_to_forgetting_old_ones() {
        let log = PauseLog { count: Counter::default(), edges: std::array::from_fn(|_| Counter::default()) };
        [10, 20, 30].into_iter().for_each(|edge| log.toggle(edge));
        assert_eq!([5, 15, 25, 35].map(|moment| log.was_paused(moment).unwrap()), [false, true, false, true]);
        (4..=1000).for_each(|edge| log.toggle(10 * edge));
        assert_eq!([15, 9995, 10_005].map(|moment| log.was_paused(moment)), [None, Some(true), Some(false)]);
    }
}
