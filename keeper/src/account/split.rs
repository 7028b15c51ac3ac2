//! Splits a thread's time into the parts of compute.
//!
//! The time in calls is known exactly. So is the time that the thread was in the kernel, runnable or asleep, but not
//! how much of that lay within calls. Sleeps and files take what is surely theirs. What is left may be MPI's, which
//! yields its CPU as it waits, or the program's; the samples say how much, within what each stretch of time allows.

use std::ops::AddAssign;

use mprof_record::samples::PERIOD_NS;
use mprof_store::terms::Part;

use super::kernel::States;
use crate::sampling::Periods;

/// What is known of one stretch of time, in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Measured {
    pub wall: f64,
    pub mpi: f64,
    pub io: f64,
    pub waits_for_threads: f64,
    pub sleeps: f64,
    /// Waits in OpenMP, which spin for a while before they sleep.
    pub team: f64,
    /// These may spin too.
    pub waits_for_devices: f64,
    pub states: States,
    pub periods: Periods,
}

macro_rules! sums {
    ($($(#[$meaning:meta])* $field:ident,)*) => {
        /// These add up over stretches.
        #[derive(Clone, Copy, Debug, Default)]
        pub struct Sums {
            $($(#[$meaning])* pub $field: f64,)*
        }

        impl AddAssign for Sums {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }
    };
}

sums! {
    mpi,
    io,
    threads,
    sleeps,
    devices,
    /// Outside all calls.
    rest,
    /// The least and the most of that which can have been anything but work.
    least_lost,
    most_lost,
    /// The time in each state that no sleep or file has taken.
    system,
    runnable,
    asleep,
    user,
    /// Samples: all, and those outside calls.
    periods,
    free_periods,
    free_periods_squared,
    /// Those of the latter that lay in the runtime of a device.
    device_periods,
}

/// Takes as much as is wanted from a store, if it has that.
fn take(store: &mut f64, wanted: f64) -> f64 {
    let taken = wanted.clamp(0.0, *store);
    *store -= taken;
    taken
}

fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole).clamp(0.0, 1.0) } else { 0.0 }
}

impl Sums {
    pub fn of(measured: Measured) -> Self {
        let mut rest = measured.wall;
        let [mpi, io, waits_for_threads, sleeps, team, devices] = [
            measured.mpi,
            measured.io,
            measured.waits_for_threads,
            measured.sleeps,
            measured.team,
            measured.waits_for_devices,
        ]
        .map(|time| take(&mut rest, time));
        let States { user, mut system, mut runnable, mut asleep } = measured.states;
        let delayed_share = share(runnable, user + system + runnable);

        let mut waits = waits_for_threads + sleeps;
        for state in [&mut asleep, &mut runnable, &mut system] {
            waits -= take(state, waits);
        }
        let awake_io = io - take(&mut asleep, io);
        let running_io = awake_io - take(&mut runnable, awake_io * delayed_share);
        take(&mut system, running_io - (measured.periods.in_other_calls * PERIOD_NS) as f64);
        let spinning = mpi + team + devices - take(&mut asleep, team + devices);

        let open = system + runnable + asleep;
        Self {
            mpi,
            io,
            threads: waits_for_threads + team,
            sleeps,
            devices,
            rest,
            least_lost: (open - spinning).clamp(0.0, rest),
            most_lost: open.min(rest),
            system,
            runnable,
            asleep,
            user,
            periods: measured.periods.all as f64,
            free_periods: measured.periods.outside_calls as f64,
            free_periods_squared: measured.periods.outside_calls_squared as f64,
            device_periods: measured.periods.in_device_runtime as f64,
        }
    }

    /// Of the whole run: where between its least and its most the lost time lies, from 0 to 1.
    pub fn lost_share(&self) -> f64 {
        if self.periods == 0.0 {
            return share(self.rest, self.rest + self.mpi);
        }
        let free_share = self.free_periods / self.periods;
        let (lost, range) = (self.rest - self.user * free_share, self.most_lost - self.least_lost);
        let found = share(lost - self.least_lost, range);
        // Most programs lie at one end, and the chance in their samples must not show as kernel time.
        let chance = 2.0 * PERIOD_NS as f64 * (self.free_periods_squared * (1.0 - free_share)).sqrt();
        if found.min(1.0 - found) * range < chance { found.round() } else { found }
    }

    pub fn parts(&self, lost_share: f64) -> [f64; Part::COUNT] {
        let lost = self.least_lost + lost_share * (self.most_lost - self.least_lost);
        // A thread waits for a CPU as much in its own code as elsewhere, unless there is reason to think otherwise.
        let mut runnable = self.runnable;
        let delayed = self.rest * share(runnable, self.user + self.system + runnable);
        let delayed = take(&mut runnable, delayed.min(lost));
        let of = |state: f64| (lost - delayed) * share(state, self.system + runnable + self.asleep);
        let in_runtime = (self.rest - lost) * share(self.device_periods, self.free_periods);
        Part::ALL.map(|part| match part {
            Part::Work => self.rest - lost - in_runtime,
            Part::Gpu => self.devices + in_runtime,
            Part::Kernel => of(self.system),
            Part::Io => self.io,
            Part::Threads => self.threads,
            Part::Blocked => self.sleeps + of(self.asleep),
            Part::NoCpu => delayed + of(runnable),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SECOND: f64 = 1e9;

    /// Seconds of MPI and of files; of user time, system time, being runnable and sleep; and of work.
    fn parts(
        [mpi, io]: [f64; 2],
        [user, system, runnable, asleep]: [f64; 4],
        work: f64,
    ) -> [f64; Part::COUNT] {
        let wall = (user + system + runnable + asleep) * SECOND;
        let periods = |seconds: f64| (seconds * SECOND / PERIOD_NS as f64) as u64;
        let sums = Sums::of(Measured {
            wall,
            mpi: mpi * SECOND,
            io: io * SECOND,
            states: States { user, system, runnable, asleep }.scaled_to(wall),
            periods: Periods {
                all: periods(user),
                outside_calls: periods(work),
                outside_calls_squared: periods(work),
                ..Periods::default()
            },
            ..Measured::default()
        });
        sums.parts(sums.lost_share()).map(|part| (part / SECOND).round())
    }

    #[test]
    fn the_kernels_time_is_the_programs_only_where_mpi_and_files_have_not_had_it() {
        assert_eq!(parts([50.0, 0.0], [60.0, 40.0, 0.0, 0.0], 50.0), [50.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
        assert_eq!(parts([50.0, 0.0], [60.0, 40.0, 0.0, 0.0], 10.0), [10.0, 40.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
        assert_eq!(parts([0.0, 50.0], [30.0, 40.0, 0.0, 30.0], 30.0), [30.0, 20.0, 50.0, 0.0, 0.0, 0.0, 0.0]);
        assert_eq!(parts([40.0, 0.0], [35.0, 15.0, 50.0, 0.0], 30.0), [30.0, 0.0, 0.0, 0.0, 0.0, 0.0, 30.0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(3), ..Default::default() })]

        #[test]
        fn the_parts_and_mpi_add_up_to_the_wall_time(times: [u32; 11], periods: [u8; 3]) {
            let [wall, mpi, io, waits_for_threads, sleeps, team, waits_for_devices, user, system, runnable, asleep] = times.map(f64::from);
            let states = States { user, system, runnable, asleep }.scaled_to(4.0 * wall);
            let [outside_calls, in_other_calls, in_mpi] = periods.map(u64::from);
            let periods = Periods { all: outside_calls + in_other_calls + in_mpi, outside_calls, outside_calls_squared: outside_calls, in_other_calls, in_device_runtime: outside_calls / 2 };
            let sums = Sums::of(Measured { wall: 4.0 * wall, mpi, io, waits_for_threads, sleeps, team, waits_for_devices, states, periods });
            let parts = sums.parts(sums.lost_share());
            prop_assert!(parts.iter().all(|&part| part > -1.0));
            prop_assert!((parts.iter().sum::<f64>() + sums.mpi - 4.0 * wall).abs() < 1.0);
        }
    }
}
