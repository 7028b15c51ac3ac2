//! Begins and ends the rank's wall time. It lasts while MPI or a [guest](super::guest) is running.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use mprof_probe::{keeper, pauses, remarks, runtime, timer, wall};
use mprof_record::{Header, Phase, handover, role};

use super::channels::Channel;
use super::recorder::Recorder;
use super::tally::{Outcome, Tally};

/// The open sessions, and one for `MPI_Init`.
pub static MPI_USERS: AtomicU32 = AtomicU32::new(0);
pub static HAS_GUEST: AtomicBool = AtomicBool::new(false);

pub fn has_guest() -> bool {
    HAS_GUEST.load(Ordering::Relaxed)
}

/// Runs before the library starts.
pub fn prepare() {
    runtime::contained(|| {
        let header = runtime::create_record()?.header();
        if header.init_start.get() == 0 {
            header.init_start.set(header.clock().now());
            wall::store_times(&header.times_before_init);
            header.read_before_init.set(wall::bytes_read().map_or(0, |bytes| 1 + bytes));
        }
        remarks::publish();
        keeper::start();
        Some(())
    });
}

/// Counts the call that has started the library. Our own setting-up is no part of the wall time.
pub fn begin(tally: &mut Tally<'_>) {
    let header = tally.recorder.record.header();
    let is_restart = header.wall_start.get() != 0;
    if !is_restart {
        wall::store_times(&header.times_at_start);
    }
    tally.end = tally.recorder.clock.now();
    tally.recorder.row.last_end.set(tally.end);
    if !is_restart {
        header.wall_start.set(tally.end);
    }
    header.wall_end.set(0);
    tally.finish(Outcome::on(Channel::NONE, role::PLAIN));
    header.enter(Phase::Running);
    wall::set_running(header.paused_since.get() == 0 && runtime::is_recording());
    runtime::contained(|| {
        keeper::tell(handover::STARTED);
        if !is_restart && runtime::settings().is_some_and(|settings| settings.samples_by_timer) {
            timer::start(tally.recorder.record);
        }
    });
}

/// Ends the wall time, and with it any pause.
pub fn stop_wall_clock(header: &Header, recorder: &mut Recorder) {
    pauses::set_paused(header, false);
    recorder.catch_up();
    end_wall_time(header);
}

pub fn end_wall_time(header: &Header) {
    header.wall_end.set(header.clock().now());
    wall::set_running(false);
    wall::store_times(&header.times_at_end);
}

pub fn announce_end(header: &Header) {
    header.finalize_end.set(header.clock().now());
    header.enter(Phase::Finalized);
    runtime::contained(|| keeper::flush(&header.usage));
}
