//! When to write a snapshot. Times are since the keeper started.

use std::time::Duration;

/// The job's end in Unix seconds, where Slurm is too old to set `SLURM_JOB_END_TIME`.
pub const END_TIME_VARIABLE: &str = "MPROF_RANK_END_TIME";

const FIRST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);
/// Large jobs take seconds to start MPI, and a snapshot from then tells only of a start that hangs.
const INTERVAL_BEFORE_MPI: Duration = Duration::from_secs(10);
/// What the file system of a large job is asked to bear.
const SNAPSHOTS_PER_SECOND: f64 = 300.0;
/// A job's steady snapshots take only this part of that, as long as their interval stays within these bounds.
const STEADY_SHARE: f64 = 0.1;
const LONGEST_INTERVAL_OF_SMALL_JOBS: Duration = Duration::from_secs(10);
/// Snapshots come this often around a job's known end, if the turns allow it.
const INTERVAL_AT_THE_END: Duration = Duration::from_millis(500);
/// The clocks of a cluster may differ a little.
const BEFORE_THE_END: Duration = Duration::from_secs(2);
/// Slurm checks time limits only every 30 s, and a busy controller is later still.
const AFTER_THE_END: Duration = Duration::from_secs(65);

/// How long the job has left, if its batch system says so. `variable` looks into the environment.
pub fn time_left(variable: impl Fn(&str) -> Option<String>, unix_now: Duration) -> Option<Duration> {
    let seconds = |name| variable(name)?.trim().parse().ok().filter(|&seconds| seconds > 0);
    let end = Duration::from_secs(["SLURM_JOB_END_TIME", END_TIME_VARIABLE].into_iter().find_map(seconds)?);
    (unix_now < end.saturating_add(AFTER_THE_END)).then(|| end.saturating_sub(unix_now))
}

fn turn_period(world_size: u32) -> Duration {
    Duration::from_secs_f64(f64::from(world_size.max(1)) / SNAPSHOTS_PER_SECOND)
}

/// How soon a live keeper follows up a snapshot that it wrote this long after MPI had started, or before that.
pub fn longest_silence(since_start: Option<Duration>, world_size: u32) -> Duration {
    since_start.map_or(LONGEST_INTERVAL, interval_after) + turn_period(world_size)
}

fn interval_after(age: Duration) -> Duration {
    age.saturating_add(FIRST_INTERVAL).min(LONGEST_INTERVAL)
}

/// Each rank may write only at its own turns, which spreads even a job that hangs all at once.
pub struct Schedule {
    turn_period: Duration,
    first_turn: Duration,
    began: Duration,
    interval: Duration,
    last_write: Duration,
    turn: Option<Duration>,
    /// When the batch system will end the job.
    end: Option<Duration>,
    last_continue: Option<Duration>,
}

impl Schedule {
    pub fn before_mpi(rank: u32, world_size: u32) -> Self {
        Self { interval: INTERVAL_BEFORE_MPI, ..Self::new(rank, world_size, Duration::ZERO) }
    }

    /// For a rank in which MPI has just started.
    pub fn new(rank: u32, world_size: u32, now: Duration) -> Self {
        let turn_period = turn_period(world_size);
        // Multiples of the golden ratio lie evenly apart, for the ranks of one node too.
        let first_turn = turn_period.mul_f64((f64::from(rank) * 0.618_033_988_749_895).fract());
        Self {
            turn_period,
            first_turn,
            began: now,
            interval: FIRST_INTERVAL,
            last_write: now,
            turn: None,
            end: None,
            last_continue: None,
        }
    }

    pub fn ending_at(self, end: Option<Duration>) -> Self {
        Self { end, ..self }
    }

    /// It begins early enough for every rank to have a turn before the end.
    fn is_near_the_end(&self, now: Duration) -> bool {
        self.end.is_some_and(|end| {
            (end.saturating_sub(BEFORE_THE_END + self.turn_period)..end.saturating_add(AFTER_THE_END))
                .contains(&now)
        })
    }

    /// Whether `SIGCONT` is worth a write out of turn. A job that is suspended and resumed again and again
    /// must keep to the budget too.
    pub fn heeds_continue(&mut self, now: Duration) -> bool {
        let heeds = self.last_continue.is_none_or(|last| now >= last + self.turn_period.max(FIRST_INTERVAL));
        if heeds {
            self.last_continue = Some(now);
        }
        heeds
    }

    /// `has_news` says that the rank has become stuck, or is stuck no longer.
    pub fn is_due(&mut self, now: Duration, has_news: bool) -> bool {
        let pause = if has_news { self.interval / 12 } else { self.interval };
        let pause = if self.is_near_the_end(now) { pause.min(INTERVAL_AT_THE_END) } else { pause };
        if self.turn.is_none() && now >= self.last_write + pause {
            let turns = now.saturating_sub(self.first_turn).div_duration_f64(self.turn_period).ceil();
            self.turn = Some(self.first_turn + self.turn_period.mul_f64(turns));
        }
        self.turn.is_some_and(|turn| now >= turn)
    }

    pub fn wrote(&mut self, now: Duration) {
        let longest = self.turn_period.div_f64(STEADY_SHARE).max(LONGEST_INTERVAL_OF_SMALL_JOBS);
        self.interval = interval_after(now - self.began).min(longest);
        self.last_write = now;
        self.turn = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tenths of a second at which a rank writes.
    fn writes(rank: u32, world_size: u32, tenths: u64, has_news: bool) -> Vec<u64> {
        follow(Schedule::new(rank, world_size, Duration::ZERO), tenths, has_news)
    }

    fn follow(mut schedule: Schedule, tenths: u64, has_news: bool) -> Vec<u64> {
        let writes_at = |&tenth: &u64| {
            let now = Duration::from_millis(100 * tenth);
            schedule.is_due(now, has_news).then(|| schedule.wrote(now)).is_some()
        };
        (0..tenths).filter(writes_at).collect()
    }

    #[test]
    fn intervals_grow_from_a_second_to_ten_in_a_small_job_and_to_a_minute_in_a_large_one() {
        let gaps = |world_size| -> Vec<u64> {
            writes(0, world_size, 4000, false).windows(2).map(|pair| (pair[1] - pair[0]) / 10).collect()
        };
        assert_eq!(writes(0, 4, 20, false).iter().map(|tenth| tenth / 10).collect::<Vec<_>>(), [1]);
        assert!(gaps(4).is_sorted() && gaps(4)[0] == 2 && gaps(4).ends_with(&[10, 10]), "{:?}", gaps(4));
        assert!(gaps(3000).iter().rev().take(2).all(|gap| (60..=70).contains(gap)), "{:?}", gaps(3000));
    }

    #[test]
    fn snapshots_are_fresh_around_a_known_end_and_keep_to_the_budget() {
        // The end is at 100 s, and a kill comes up to 30 s later.
        for (world_size, oldest_tenths) in [(4, 7), (1500, 51)] {
            let mut per_second = [0; 180];
            for rank in 0..world_size {
                let schedule = Schedule::new(rank, world_size, Duration::ZERO);
                let tenths = follow(schedule.ending_at(Some(Duration::from_secs(100))), 1800, false);
                let around = || tenths.windows(2).filter(|pair| pair[1] >= 1000 && pair[0] <= 1300);
                assert!(around().all(|pair| pair[1] - pair[0] <= oldest_tenths), "{tenths:?}");
                assert!(tenths.iter().filter(|&&tenth| tenth > 1700).count() <= 1, "{tenths:?}");
                tenths.iter().for_each(|tenth| per_second[*tenth as usize / 10] += 1);
            }
            assert!(per_second.iter().all(|&count| count <= 310), "{per_second:?}");
        }
    }

    #[test]
    fn slurms_own_end_time_comes_first_and_nonsense_is_ignored() {
        for (slurms, ours, left) in [
            ("1500", "1200", Some(500)),
            ("", "1200", Some(200)),
            ("0", "990", Some(0)),
            ("soon", "-5", None),
            ("7", "", None),
            ("18446744073709551615", "", Some(u64::MAX - 1000)),
        ] {
            let variable =
                |name: &str| Some(if name == END_TIME_VARIABLE { ours } else { slurms }.to_owned());
            let found = time_left(variable, Duration::from_secs(1000));
            assert_eq!(found, left.map(Duration::from_secs), "{slurms} {ours}");
            assert!(!Schedule::new(0, 4, Duration::ZERO).ending_at(found).is_due(Duration::ZERO, false));
        }
    }

    #[test]
    fn a_job_that_is_resumed_often_keeps_to_the_budget() {
        let mut schedule = Schedule::new(0, 30_000, Duration::ZERO);
        let heeded =
            (0..300).step_by(30).filter(|&second| schedule.heeds_continue(Duration::from_secs(second)));
        assert_eq!(heeded.collect::<Vec<_>>(), [0, 120, 240]);
    }

    #[test]
    fn a_large_job_keeps_to_its_budget_even_when_every_rank_has_news() {
        for has_news in [false, true] {
            let mut per_second = [0; 65];
            for rank in 0..6000 {
                let tenths = writes(rank, 6000, 650, has_news);
                assert!(tenths.len() >= 2);
                let [first, second] = [0, 1].map(|write| Duration::from_millis(100 * tenths[write]));
                assert!(second - first <= longest_silence(Some(first), 6000) + Duration::from_millis(200));
                tenths.iter().for_each(|tenth| per_second[*tenth as usize / 10] += 1);
            }
            assert!(per_second.iter().all(|&count| count <= 310), "{per_second:?}");
        }
    }
}
