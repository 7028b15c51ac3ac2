//! Starts the rank's keeper, and asks it to write.

use std::io;
use std::sync::OnceLock;
use std::time::Duration;

use crate::daemon;
use crate::kernel::{self, Descriptor, Watched};
use mprof_record::{Phase, Usage, handover};

use crate::runtime;
use crate::settings::Settings;

const _: () = assert!(handover::RECORD_DESCRIPTOR == daemon::FIRST_DESCRIPTOR);
const _: () = assert!(handover::SOCKET_DESCRIPTOR == daemon::FIRST_DESCRIPTOR + 1);
const _: () = assert!(handover::MEMORY_DESCRIPTOR == daemon::FIRST_DESCRIPTOR + 2);

static SOCKET: OnceLock<Watched> = OnceLock::new();

/// Starts the keeper unless it runs. If that fails, recording stops.
pub fn start() {
    let Some((settings, record)) = runtime::settings().zip(runtime::take_record_descriptor()) else { return };
    let Some(record) = record.take_back() else {
        runtime::warn(format_args!(
            "the program closed mprof's descriptor between its first region and MPI_Init, so the job runs \
             unprofiled; begin regions after that"
        ));
        return runtime::stop();
    };
    if let Err(error) = spawn(settings, &record) {
        runtime::warn(format_args!(
            "cannot start {:?} to keep a rank's record ({error}), so the job runs unprofiled; \
             make that file reachable on every node, or raise `ulimit -u` or `-n`",
            settings.keeper
        ));
        runtime::stop();
    }
}

fn spawn(settings: &Settings, record: &Descriptor) -> io::Result<()> {
    let [ours, theirs] = Descriptor::socket_pair()?;
    let ours = ours.keep()?;
    let command = std::ffi::CString::new(handover::KEEPER_COMMAND)?;
    let memory = Descriptor::open_to_read(c"/proc/self/mem").ok();
    let descriptors = [Some(record), Some(&theirs), memory.as_ref()];
    match daemon::start(&settings.keeper, &command, &settings.environment, descriptors) {
        Ok(()) => _ = SOCKET.set(ours),
        Err(error) => {
            drop(ours.take_back());
            return Err(error);
        }
    }
    Ok(())
}

/// The socket, if the message went out on it.
pub fn tell(message: u8) -> Option<Watched> {
    SOCKET.get().copied().filter(|socket| socket.send(message))
}

/// Has the keeper write the rank's file, and waits for that with a time limit.
pub fn flush(usage: &Usage) {
    store_usage(usage);
    ask_to_write();
}

fn ask_to_write() {
    if let Some(socket) = tell(handover::FLUSH) {
        socket.await_answer(Duration::from_millis(handover::FLUSH_LIMIT_MS));
    }
}

/// For a rank that exits without `MPI_Finalize`. A batch system may kill its keeper the moment it is gone.
pub fn announce_early_exit() {
    let is_running = |header: &&mprof_record::Header| {
        header.phase() == Phase::Running && header.pid.get() == kernel::process_id()
    };
    if let Some(header) = runtime::header().filter(is_running) {
        header.is_exiting.set(1);
        flush(&header.usage);
    }
}

/// For a rank that has gone on for a while after `MPI_Finalize`, whose file does not yet say so.
pub fn announce_late_exit() {
    let is_late = |header: &&mprof_record::Header| {
        let now = header.clock().reading();
        let ticks = now.ticks.saturating_sub(header.finalize_end.get());
        header.phase() == Phase::Finalized
            && header.pid.get() == kernel::process_id()
            && ticks as f64 * now.nanoseconds_per_tick_since(header.origin())
                >= handover::LEAST_AFTER_FINALIZE_NS as f64
    };
    if runtime::header().filter(is_late).is_some() {
        ask_to_write();
    }
}

fn store_usage(usage: &Usage) {
    let figures = kernel::usage(libc::RUSAGE_SELF);
    usage.user_ns.set(kernel::nanoseconds(figures.ru_utime));
    usage.system_ns.set(kernel::nanoseconds(figures.ru_stime));
    usage.max_rss_bytes.set(figures.ru_maxrss as u64 * 1024);
    usage.minor_faults.set(figures.ru_minflt as u64);
    usage.major_faults.set(figures.ru_majflt as u64);
    usage.voluntary_switches.set(figures.ru_nvcsw as u64);
    usage.involuntary_switches.set(figures.ru_nivcsw as u64);
    usage.stored.publish(1);
}
