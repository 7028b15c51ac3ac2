//! `--sample timer`: each thread's own CPU timer sends it a signal, and the handler copies its registers
//! and the top of its stack into the record. The keeper does the rest, and tells new threads to begin.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use crate::kernel;
use mprof_record::samples::{PERIOD_NS, Registers, STACK_BYTES, TIMER_SIGNAL, TimerSample, TimerSamples};
use mprof_record::{PAGE_BYTES, Phase, Record, handover};

use crate::keeper;
use crate::runtime::KeptErrno;

struct Sampler {
    record: Record,
    samples: &'static TimerSamples,
    /// It has its timer before the keeper asks.
    first_thread: c_int,
}

static SAMPLER: OnceLock<Sampler> = OnceLock::new();

/// Does nothing if the program uses the signal itself, or if the record is small. The keeper says so.
pub fn start(record: Record) {
    // SAFETY: all zeros are a valid `sigaction`.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: `action` is a valid place for the present one.
    let is_free = unsafe { libc::sigaction(TIMER_SIGNAL, std::ptr::null(), &mut action) } == 0
        && action.sa_sigaction == libc::SIG_DFL;
    let has_room = record.spare_bytes() >= 2 * size_of::<TimerSamples>();
    let Some(block) = (is_free && has_room).then(|| record.allocate(size_of::<TimerSamples>())).flatten()
    else {
        return;
    };
    action.sa_sigaction = handle as *const () as usize;
    action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
    // SAFETY: the handler has the form that `SA_SIGINFO` asks for, and the shim is never unloaded.
    unsafe { libc::sigaction(TIMER_SIGNAL, &action, std::ptr::null_mut()) };
    record.header().timer_samples.publish(block.0);
    if let Some(samples) = TimerSamples::of(record) {
        SAMPLER.get_or_init(|| Sampler { record, samples, first_thread: thread_id() });
        start_own_timer();
    }
}

fn thread_id() -> c_int {
    // SAFETY: the call takes no arguments.
    unsafe { libc::syscall(libc::SYS_gettid) as c_int }
}

/// Such a timer stands still while its thread sleeps, and passes to no child and no new program.
/// These are bare system calls, since the C library's may allocate, and this runs in the handler too.
fn start_own_timer() {
    // SAFETY: all zeros are a valid `sigevent`.
    let mut event: libc::sigevent = unsafe { std::mem::zeroed() };
    event.sigev_notify = libc::SIGEV_THREAD_ID;
    event.sigev_signo = TIMER_SIGNAL;
    event.sigev_notify_thread_id = thread_id();
    let period = libc::timespec { tv_sec: 0, tv_nsec: PERIOD_NS as _ };
    let times = libc::itimerspec { it_interval: period, it_value: period };
    let mut timer: c_int = 0;
    // SAFETY: every pointer is to a live value of the type that the kernel expects.
    unsafe {
        if libc::syscall(libc::SYS_timer_create, libc::CLOCK_THREAD_CPUTIME_ID, &event, &mut timer) == 0 {
            libc::syscall(libc::SYS_timer_settime, timer, 0, &times, std::ptr::null_mut::<c_void>());
        }
    }
}

/// The start of a `siginfo_t` that a timer sent.
#[repr(C)]
struct TimerInfo {
    signal_and_error: [c_int; 2],
    code: c_int,
    padding: c_int,
    timer: c_int,
    overrun: c_int,
}

extern "C" fn handle(_signal: c_int, info: &TimerInfo, context: &libc::ucontext_t) {
    let Some(Sampler { record, samples, first_thread }) = SAMPLER.get() else { return };
    let _errno = KeptErrno::keep();
    match info.code {
        libc::SI_TKILL if thread_id() != *first_thread => start_own_timer(),
        libc::SI_TIMER if record.header().phase() == Phase::Running => {
            let (thread, ticks) = (thread_id() as u32, record.header().clock().now());
            samples.put(|sample| {
                sample.ticks = ticks;
                sample.thread_id = thread;
                sample.periods = info.overrun.unsigned_abs().saturating_add(1);
                sample.registers = registers(context);
                // SAFETY: the call writes one integer.
                let _ = unsafe { kernel::call(libc::SYS_getcpu, [kernel::place(&mut sample.cpu)]) };
                copy_stack(sample);
            });
            if samples.take_awaited() {
                keeper::tell(handover::SAMPLED);
            }
        }
        _ => {}
    }
}

/// The kernel does the copying, since the stack may end anywhere.
fn copy_stack(sample: &mut TimerSample) {
    let start = sample.registers.stack as usize;
    let into = libc::iovec { iov_base: sample.stack.as_mut_ptr().cast(), iov_len: STACK_BYTES };
    // A copy is only sure to stop between two parts, so each page is one.
    let pages: [libc::iovec; STACK_BYTES / PAGE_BYTES + 1] = std::array::from_fn(|number| {
        let page = (start & !(PAGE_BYTES - 1)).wrapping_add(number * PAGE_BYTES);
        let skipped = if number == 0 { start % PAGE_BYTES } else { 0 };
        libc::iovec { iov_base: page.wrapping_add(skipped) as *mut c_void, iov_len: PAGE_BYTES - skipped }
    });
    // SAFETY: `into` is the sample's own buffer, and the kernel checks the other side.
    let copied =
        unsafe { libc::process_vm_readv(thread_id(), &into, 1, pages.as_ptr(), pages.len() as _, 0) };
    sample.stack_bytes = u32::try_from(copied).unwrap_or(0);
}

#[cfg(target_arch = "x86_64")]
fn registers(context: &libc::ucontext_t) -> Registers {
    let [instruction, stack, frame, spare] = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP, libc::REG_RBX]
        .map(|name| context.uc_mcontext.gregs[name as usize] as u64);
    Registers { instruction, stack, frame, link: 0, spare }
}

#[cfg(target_arch = "aarch64")]
fn registers(context: &libc::ucontext_t) -> Registers {
    let machine = &context.uc_mcontext;
    let [frame, link] = [machine.regs[29], machine.regs[30]];
    Registers { instruction: machine.pc, stack: machine.sp, frame, link, spare: 0 }
}
