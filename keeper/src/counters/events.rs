//! Counts perf events over all threads of the rank.

use std::io;

use mprof_store::rank::Counter;
use perf_event::Builder;
use perf_event::events::Software;

use super::names::{DEFAULT_EVENTS, Event};
use super::rights::refusal;
use super::row::counter;
use crate::procfs::Proc;

/// Each event is opened on the threads that exist, and the kernel hands it on to those that they start.
pub struct Events(Vec<(Event, Result<Vec<perf_event::Counter>, String>)>);

impl Events {
    pub fn open(pid: u32, proc: &Proc, names: &[String]) -> Self {
        let mut events: Vec<(Event, _)> = Vec::new();
        for event in
            DEFAULT_EVENTS.into_iter().chain(names.iter().map(String::as_str)).filter_map(Event::named)
        {
            if events.iter().all(|(opened, _)| opened.key != event.key) {
                let counters = open_on_every_thread(&event, pid, proc);
                events.push((event, counters));
            }
        }
        Self(events)
    }

    pub fn read(&mut self) -> Vec<Counter> {
        let read = |(event, counters): &mut (Event, Result<Vec<perf_event::Counter>, String>)| {
            let read_one = |counter: &mut perf_event::Counter| match counter.read_count_and_time() {
                Ok(read) => Ok([read.count, read.time_enabled, read.time_running]),
                Err(error) => Err(format!("a perf event could not be read: {error}")),
            };
            let readings: Result<Vec<_>, String> = (counters.as_mut().map_err(|reason| reason.clone()))
                .and_then(|counters| counters.iter_mut().map(read_one).collect());
            match readings.and_then(|readings| scale(&readings)) {
                Ok((value, measured_share)) => Counter { measured_share, ..counter(&event.key, Ok(value)) },
                Err(reason) => counter(&event.key, Err(reason)),
            }
        };
        self.0.iter_mut().map(read).collect()
    }
}

fn open_on_every_thread(event: &Event, pid: u32, proc: &Proc) -> Result<Vec<perf_event::Counter>, String> {
    // Whether a thread that starts meanwhile inherits the event is unknown, so then we begin again.
    for _ in 0..20 {
        let threads = proc.thread_ids();
        let targets = if threads.is_empty() { vec![pid] } else { threads.clone() };
        let counters: io::Result<Vec<_>> = targets.iter().map(|&thread| open(event, thread)).collect();
        let is_refused = counters.as_ref().is_err_and(|error| error.raw_os_error() != Some(libc::ESRCH));
        if is_refused || proc.thread_ids() == threads {
            return counters.map_err(|error| match error.kind() {
                io::ErrorKind::PermissionDenied if event.happens_in_the_kernel() => {
                    "events in the kernel need kernel.perf_event_paranoid 1".into()
                }
                _ => refusal(&error),
            });
        }
    }
    Err("threads started and ended too quickly to attach to them all".into())
}

fn open(event: &Event, thread: u32) -> io::Result<perf_event::Counter> {
    let mut builder = Builder::new(Software::DUMMY);
    (builder.attrs_mut().type_, builder.attrs_mut().config) = (event.kind, event.config);
    builder
        .observe_pid(thread as i32)
        .exclude_kernel(!event.happens_in_the_kernel())
        .inherit(true)
        .enabled(true);
    // Before Linux 5.13, child processes cannot be left out.
    builder.inherit_thread(true).build().or_else(|_| builder.inherit_thread(false).build())
}

/// The estimated count, and the share of the time that was measured, from each thread's count, time
/// enabled and time on a counter.
fn scale(readings: &[[u64; 3]]) -> Result<(u64, f64), String> {
    let sum = |field: usize| readings.iter().map(|reading| u128::from(reading[field])).sum::<u128>();
    let (count, enabled, running) = (sum(0), sum(1), sum(2));
    match running {
        0 if enabled == 0 => Err("the rank ended before it could be measured".into()),
        0 => Err("all hardware counters were taken by others".into()),
        _ => Ok(((count * enabled / running) as u64, running as f64 / enabled as f64)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_multiplexed_count_is_scaled_and_one_never_measured_is_not_zero() {
        assert_eq!(scale(&[[300, 40, 10], [100, 40, 10]]), Ok((1600, 0.25)));
        assert_eq!(scale(&[[7, 40, 40], [0, 0, 0]]), Ok((7, 1.0)));
        assert!(scale(&[[0, 40, 0]]).is_err());
    }
}
