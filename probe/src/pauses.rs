//! Pauses of the whole rank, which the program begins and ends.

use std::sync::Mutex;

use mprof_record::Header;

use crate::lock;
use crate::{runtime, wall};

/// Pauses or resumes the recording of the whole rank.
pub fn set_paused(header: &Header, is_paused: bool) {
    static SWITCH: Mutex<()> = Mutex::new(());
    let _alone = lock(&SWITCH);
    let (since, now) = (header.paused_since.get(), header.clock().now());
    if is_paused == (since != 0) {
        return;
    }
    if !is_paused {
        header.paused_ticks.add(now.saturating_sub(since));
    }
    header.pauses.toggle(now);
    header.paused_since.publish(if is_paused { now } else { 0 });
    wall::set_running(!is_paused && header.wall_end.get() == 0 && runtime::is_recording());
    runtime::outdate_calls();
}

/// The rank's wall time at `now`, less pauses.
#[inline]
pub fn elapsed(header: &Header, now: u64) -> u64 {
    let limits = [header.paused_since.acquire(), header.wall_end.get()];
    let until = limits.into_iter().filter(|&limit| limit != 0).fold(now, u64::min);
    match header.wall_start.get() {
        0 => 0,
        start => until.saturating_sub(start + header.paused_ticks.get()),
    }
}
