//! Keeps the events of kernels and copies until the device has finished them, and then counts their times.
//!
//! We ask, and set no callbacks: those would wake a thread of the runtime's for each command.

use std::collections::BTreeMap;
use std::sync::Mutex;

use mprof_probe::devices::{self, Device, Work};
use mprof_probe::{lock, remarks, runtime};
use mprof_record::Loss;
use mprof_record::layers::Layer;

use super::api::{self, Api};

const MOST_PENDING: usize = 65_536;
/// So many are looked through at any wait. More than that are looked through when their number has doubled.
const FEW: usize = 64;

struct Pending {
    event: usize,
    work: Work,
    /// By our clock.
    queued_at: u64,
}

struct Finished {
    work: Work,
    queued_at: u64,
    /// These are by the device's clock.
    queued_ns: u64,
    start_ns: u64,
    end_ns: u64,
}

struct Commands {
    pending: Vec<Pending>,
    /// How many were unfinished at the last look.
    unfinished: usize,
}

static COMMANDS: Mutex<Commands> = Mutex::new(Commands { pending: Vec::new(), unfinished: 0 });

pub fn device_of(api: &Api, queue: usize) -> Option<&'static Device> {
    static DEVICES: Mutex<BTreeMap<usize, &Device>> = Mutex::new(BTreeMap::new());
    let handle = api.number(api::QUEUE_DEVICE, queue)?;
    let known = lock(&DEVICES).get(&handle).copied();
    known.or_else(|| {
        let name = api.text(api::DEVICE_NAME, handle)?;
        let identity = api.identity(handle, &name);
        Some(
            *lock(&DEVICES)
                .entry(handle)
                .or_insert_with(|| Device::new(Layer::OpenCl, name.trim_ascii(), identity)),
        )
    })
}

/// Takes over one reference to the event.
pub fn add(api: &Api, event: usize, work: Work, queued_at: u64) {
    let mut commands = lock(&COMMANDS);
    if commands.pending.len() < MOST_PENDING {
        return commands.pending.push(Pending { event, work, queued_at });
    }
    drop(commands);
    api.release(event);
    work.count(queued_at, 0);
    runtime::note(Loss::DeviceTimes);
    remarks::add(format_args!(
        "over 65,536 OpenCL commands were waiting at once, so the times of some are missing"
    ));
}

/// Runs after each call that hands the device work or waits for it.
pub fn count_finished(has_waited: bool) {
    let mut commands = lock(&COMMANDS);
    let (count, has_doubled) = (commands.pending.len(), commands.pending.len() >= 2 * commands.unfinished);
    // After a wait, a list that can no longer double would otherwise stay full for good.
    let is_due = match has_waited {
        true => count <= FEW || has_doubled || 2 * commands.unfinished > MOST_PENDING,
        false => count > FEW && has_doubled,
    };
    if count > 0 && is_due {
        let pending = std::mem::take(&mut commands.pending);
        drop(commands);
        look_through(pending);
    }
}

pub fn at_wall_end() {
    runtime::contained(|| {
        let pending = std::mem::take(&mut lock(&COMMANDS).pending);
        look_through(pending);
    });
}

#[inline(never)]
fn look_through(mut pending: Vec<Pending>) -> Option<()> {
    let (api, scale) = (Api::known()?, devices::ticks_per_nanosecond(runtime::header()?));
    let mut finished = Vec::new();
    pending.retain(|command| {
        // A status counts down to 0, and is below that after a failure.
        let status = api.number::<i32>(api::EVENT_STATUS, command.event).unwrap_or(-1);
        if status == 0 {
            finished.extend(times_of(&api, command));
        }
        if status <= 0 {
            api.release(command.event);
        }
        status > 0
    });
    finished
        .chunk_by(|one, other| one.work.shares_device_with(&other.work))
        .for_each(|alike| count(alike, scale));
    let mut commands = lock(&COMMANDS);
    commands.unfinished = pending.len();
    pending.append(&mut commands.pending);
    commands.pending = pending;
    Some(())
}

fn times_of(api: &Api, &Pending { event, work, queued_at }: &Pending) -> Option<Finished> {
    let [Some(queued_ns), Some(start_ns), Some(end_ns)] =
        [api::QUEUED_AT, api::STARTED_AT, api::ENDED_AT].map(|moment| api.number(moment, event))
    else {
        work.count(queued_at, 0);
        runtime::note(Loss::DeviceTimes);
        remarks::add(format_args!(
            "an OpenCL queue was made where mprof could not see it, as before MPI was loaded, so its kernels and copies have no times"
        ));
        return None;
    };
    Some(Finished { work, queued_at, queued_ns, start_ns, end_ns })
}

/// We read our clock before the runtime read the device's, so the command with the least delay ties them best.
fn count(finished: &[Finished], scale: f64) {
    let ticks = |from: u64, to: u64| (to.wrapping_sub(from) as i64 as f64 * scale).round() as i64;
    let (base_ns, now) = (finished[0].queued_ns, runtime::now());
    let bases = finished
        .iter()
        .map(|command| command.queued_at.saturating_add_signed(ticks(command.queued_ns, base_ns)));
    let base = bases.max().unwrap_or(0);
    for &Finished { work, queued_at, start_ns, end_ns, .. } in finished {
        let length = ticks(start_ns, end_ns).max(0) as u64;
        let start = base.saturating_add_signed(ticks(base_ns, start_ns));
        work.count(start.min(now.saturating_sub(length)).max(queued_at), length);
    }
}
