//! Turns the record into the tables of calls of a rank file: ticks to nanoseconds, numbers to names.

mod functions;
mod open_calls;
mod overhead;
mod positions;
mod tables;
mod teamwork;
#[cfg(test)]
mod tests;
mod time;

use std::collections::BTreeMap;

use mprof_record::{Header, Loss, Phase, Record, Remark, Slot};
use mprof_store::rank::RankFile;
use mprof_store::terms::{Line, State};

pub use functions::describe_function;
pub use open_calls::Open;
pub use positions::Stuck;
pub use time::Time;

use crate::system;
use functions::Functions;

/// Changes whenever the file of a finalized rank would.
#[derive(Debug, PartialEq, Eq)]
pub struct Fingerprint {
    phase: Phase,
    losses: usize,
    calls: u64,
    kinds_of_handle: usize,
}

impl Fingerprint {
    pub fn of(record: Record) -> Self {
        let calls = record.rows::<Slot>().fold(0, |sum: u64, (_, slot)| sum.wrapping_add(slot.calls.get()));
        let losses = record.header().losses().count() + record.rows::<Remark>().count();
        Self { phase: record.header().phase(), losses, calls, kinds_of_handle: tables::handles(record).len() }
    }
}

/// In ticks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wall {
    pub unpaused: u64,
    pub paused: u64,
}

impl Wall {
    pub fn of(header: &Header, now: u64) -> Self {
        let (start, end) = (header.wall_start.get(), header.wall_end.get());
        if start == 0 {
            return Self::default();
        }
        let end = if end == 0 { now } else { end };
        // In this order, a pause that ends meanwhile is not counted twice.
        let finished = header.paused_ticks.acquire();
        let since = Some(header.paused_since.get()).filter(|&since| since != 0);
        let whole = end.saturating_sub(start);
        let paused = (finished + since.map_or(0, |since| end.saturating_sub(since))).min(whole);
        Self { unpaused: whole - paused, paused }
    }
}

/// `otherwise` is the state of a rank that has neither finalized nor aborted. `name_lock` gets a lock's address,
/// and the function that waits for it.
pub fn fill(
    record: Record,
    otherwise: State,
    name_lock: impl FnMut(u64, &str) -> String,
    file: &mut RankFile,
) {
    let header = record.header();
    let phase = header.phase();
    let mut functions = Functions::new(record);

    // The rank may be running. In this order a call is never both finished and unfinished, no call ends
    // after the wall time, and every row that another refers to is there.
    let time = Time::of(header);
    file.slots = tables::slots(record, time, &mut functions);
    file.stretches = tables::stretches(record, time);
    file.peers = tables::peers(record, time);
    file.handles = tables::handles(record);
    let positions = if phase == Phase::Finalized { Vec::new() } else { positions::of_live_threads(record) };
    let open_calls = if phase == Phase::Finalized { Vec::new() } else { open_calls::of_interest(record) };
    let time = Time { now: header.clock().now(), ..time };
    let wall = Wall::of(header, time.now);
    positions::fill(&positions, time, header.paused_since.get() != 0, &mut functions, file);
    let is_timed = header.paused_since.get() == 0 && header.wall_end.get() == 0;
    open_calls::fill(&open_calls, time, is_timed, &mut functions, file);
    file.parallel_regions = teamwork::regions(record, time, wall.unpaused);
    file.regions = tables::regions(record, time, wall.unpaused);
    file.resources = tables::resources(record);
    file.paths = tables::paths(record);
    tables::find_sites(file);
    file.callers = tables::callers(record);
    file.sites = tables::sites(record, &mut functions);
    file.objects = tables::objects(record);
    file.functions = functions.rows;
    open_calls::name_subjects(&open_calls, name_lock, file);

    let (busiest_thread, mpi_ns) = busiest_thread(file);
    let process = &mut file.process;
    process.state = match phase {
        Phase::Finalized => State::Finalized,
        Phase::Aborted => State::Aborted,
        _ if positions.iter().any(|(_, position)| positions::is_aborting(position)) => State::Aborted,
        _ if header.is_exiting.get() != 0 => State::Died,
        _ => otherwise,
    };
    process.abort_code = (phase == Phase::Aborted).then(|| header.abort_code.get() as i32);
    process.exit_status = process.exit_status.filter(|_| process.state == State::Died);
    process.mpi_library = tables::text(record, &header.library).trim_end_matches('\0').trim().into();
    process.observed_unix_ns = system::unix_ns();
    let start = Some(header.wall_start.get()).filter(|&start| start != 0).unwrap_or(time.now);
    process.started_unix_ns = process.observed_unix_ns.saturating_sub(time.ns_since(start));
    process.wall_ns = time.ns(wall.unpaused);
    process.paused_ns = time.ns(wall.paused);
    process.busiest_thread = busiest_thread;
    process.mpi_ns = mpi_ns.min(process.wall_ns);
    teamwork::add_mpi_within(file);
    file.process.overhead_ns = overhead::in_rank(record, time, file);

    header.losses().for_each(|loss| warn(file, loss.warning()));
    file.process.lacks_device_times = record.header().losses().any(|noted| noted.loss == Loss::DeviceTimes);
    record.rows::<Remark>().for_each(|(_, remark)| warn(file, tables::text(record, &remark.text)));
}

pub fn warn(file: &mut RankFile, text: impl Into<String>) {
    let line = Line { text: text.into() };
    if !file.warnings.contains(&line) {
        file.warnings.push(line);
    }
}

/// The thread with most MPI time within the wall time, the lowest if several tie, and that time.
fn busiest_thread(file: &RankFile) -> (u32, u64) {
    let mut times = BTreeMap::<u32, u64>::new();
    for slot in &file.slots {
        if file.functions[slot.function as usize].is_mpi_time() {
            let time = times.entry(slot.thread).or_default();
            *time = time.saturating_add(slot.total_ns);
        }
    }
    times.into_iter().rev().max_by_key(|&(_, time)| time).unwrap_or_default()
}
