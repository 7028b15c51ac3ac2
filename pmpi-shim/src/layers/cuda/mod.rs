//! The layer of CUDA. The driver loads the library that `CUDA_INJECTION64_PATH` names, so it also reaches a program
//! with a static runtime, OpenACC or OpenMP offload. CUPTI then hands us buffers of what the devices have done.

mod cupti;
mod records;

use std::collections::BTreeMap;
use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use mprof_probe::devices::{self, Device};
use mprof_probe::index::digest_bytes;
use mprof_probe::thunks::Call;
use mprof_probe::{handler, lock, remarks, runtime};
use mprof_record::Loss;
use mprof_record::layers::Layer;

use super::imports::Row;
use cupti::{Cupti, Function};
use records::{Record, Task};

/// Small, since a killed rank loses the records in the buffer that is being filled.
const BUFFER_BYTES: usize = 256 << 10;
const FLUSH_UNFINISHED_TOO: usize = 1;

static CUPTI: OnceLock<Cupti> = OnceLock::new();
static IS_ENABLED: AtomicBool = AtomicBool::new(false);
static HAS_GIVEN_WAY: AtomicBool = AtomicBool::new(false);
/// By CUDA's number.
static DEVICES: Mutex<BTreeMap<u32, &Device>> = Mutex::new(BTreeMap::new());

/// CUPTI serves one tool, and these calls announce another, such as PyTorch's profiler.
pub static ROWS: &[Row] =
    &[rival(c"cuptiSubscribe"), rival(c"cuptiSubscribe_v2"), rival(c"cuptiActivityRegisterCallbacks")];

const fn rival(symbol: &'static CStr) -> Row {
    Row::of_any_library(symbol, Layer::Cuda.function(0), handler!(give_way))
}

fn remark(text: std::fmt::Arguments<'_>) {
    runtime::contained(|| remarks::add(format_args!("the layer \"cuda\" {text}")));
}

unsafe fn give_way(call: Call) -> usize {
    if runtime::may_record() && !HAS_GIVEN_WAY.swap(true, SeqCst) {
        remark(format_args!(
            "gave way to the program's own use of CUPTI, so later kernels and copies are missing"
        ));
        runtime::note(Loss::DeviceTimes);
        stop();
    }
    // SAFETY: this is the program's call.
    unsafe { call.forward() }
}

/// Afterwards CUPTI holds no buffer of ours, which another tool would take for its own.
fn stop() {
    if let Some(cupti) = CUPTI.get().filter(|_| IS_ENABLED.swap(false, SeqCst)) {
        // SAFETY: each takes one number.
        unsafe {
            records::KINDS.into_iter().for_each(|kind| _ = cupti.call(Function::Disable, [kind as usize]));
            let _ = cupti.call(Function::FlushAll, [FLUSH_UNFINISHED_TOO]);
        }
    }
}

pub fn at_wall_end() {
    stop();
}

#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    if runtime::wants(Layer::Cuda) && !HAS_GIVEN_WAY.load(SeqCst) && CUPTI.get().is_none() {
        match runtime::contained(Cupti::load).flatten() {
            Some(cupti) => start(CUPTI.get_or_init(|| cupti)),
            None => {
                remark(format_args!("found no libcupti; add its folder to LD_LIBRARY_PATH, or set CUDA_HOME"))
            }
        }
    }
    1
}

fn start(cupti: &Cupti) {
    extern "C" fn ignore() {}
    let mut subscriber = 0usize;
    // SAFETY: these are the arguments that CUPTI's manual gives.
    let started = unsafe {
        // Subscribing fails if another tool has. We need no callbacks, so we do not keep the place.
        cupti
            .call(
                Function::Subscribe,
                [(&raw mut subscriber).expose_provenance(), ignore as *const () as usize, 0],
            )
            .and_then(|()| {
                cupti.call(Function::Unsubscribe, [subscriber])?;
                cupti.call(
                    Function::RegisterCallbacks,
                    [lend_buffer as *const () as usize, take_buffer as *const () as usize],
                )?;
                IS_ENABLED.store(true, SeqCst);
                records::KINDS.into_iter().try_for_each(|kind| cupti.call(Function::Enable, [kind as usize]))
            })
    };
    if let Err(error) = started {
        stop();
        remark(format_args!(
            "is off, since CUPTI gave error {error}: another tool has it, or it does not fit the driver"
        ));
    }
}

type Buffer = [u64; BUFFER_BYTES / 8];

/// Without a buffer, CUPTI drops the records.
extern "C" fn lend_buffer(buffer: &mut *mut u64, bytes: &mut usize, most_records: &mut usize) {
    let allocate = || {
        mprof_probe::heap::filled(BUFFER_BYTES / 8, 0u64)
            .map(|words| Box::leak(words.into_boxed_slice()).as_mut_ptr())
    };
    let lent = runtime::may_record().then(|| runtime::contained(allocate)?).flatten();
    (*buffer, *bytes, *most_records) = (lent.unwrap_or_default(), lent.map_or(0, |_| BUFFER_BYTES), 0);
}

unsafe extern "C" fn take_buffer(
    context: usize,
    stream: u32,
    buffer: *mut Buffer,
    _: usize,
    filled_bytes: usize,
) {
    let Some(cupti) = CUPTI.get().filter(|_| !buffer.is_null() && !runtime::is_forked_rank()) else { return };
    runtime::contained(|| {
        let (mut address, mut dropped, mut now_ns) = (0usize, 0usize, 0u64);
        // SAFETY: the buffer is from `lend_buffer`, and ours again; the arguments are those of CUPTI's manual.
        unsafe {
            let buffer = Box::from_raw(buffer);
            let _ = cupti.call(
                Function::DroppedRecords,
                [context, stream as usize, (&raw mut dropped).expose_provenance()],
            );
            let _ = cupti.call(Function::Timestamp, [(&raw mut now_ns).expose_provenance()]);
            let now = runtime::now();
            let mut records = Vec::new();
            while cupti
                .call(
                    Function::NextRecord,
                    [
                        buffer.as_ptr().expose_provenance(),
                        filled_bytes,
                        (&raw mut address).expose_provenance(),
                    ],
                )
                .is_ok()
            {
                records.extend(Record::at(address));
            }
            count(&mut records, now, now_ns);
        }
        if dropped > 0 {
            remark(format_args!("lost records within CUPTI, so its counts are too low"));
            runtime::note(Loss::DeviceTimes);
        }
    });
}

/// `now` and `now_ns` are one moment, by our clock and by CUPTI's.
fn count(records: &mut [Record<'_>], now: u64, now_ns: u64) {
    records.sort_unstable_by_key(|record| if let Record::Work { start, .. } = record { *start } else { 0 });
    let (scale, mut known) = (runtime::header().map(devices::ticks_per_nanosecond), lock(&DEVICES));
    for record in records {
        match (&*record, scale) {
            (Record::Device { number, uuid, name }, _) => {
                known.entry(*number).or_insert_with(|| Device::new(Layer::Cuda, name, digest_bytes(uuid)));
            }
            (&Record::Work { device, start, end, ref task }, Some(scale)) if 0 < start && start <= end => {
                let device = *known.entry(device).or_insert_with(|| {
                    // Nothing then tells which other ranks keep it busy.
                    runtime::note(Loss::DeviceTimes);
                    Device::new(Layer::Cuda, b"CUDA device", 0)
                });
                let work = match *task {
                    Task::Kernel(name) => device.kernel(name),
                    Task::Copy(direction, bytes) => device.copy(direction, bytes),
                };
                let ticks = |nanoseconds: u64| (nanoseconds as f64 * scale).round() as u64;
                work.count(now.saturating_sub(ticks(now_ns.saturating_sub(start))), ticks(end - start));
            }
            _ => {}
        }
    }
}
