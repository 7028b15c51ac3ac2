//! The few words that each thread has to itself.

use std::cell::Cell;
use std::ptr::NonNull;

use mprof_record::layers::LAYER_COUNT;
use mprof_record::{Slot, Thread};

/// All zeroes at first.
pub struct Local {
    /// See [`crate::gate`].
    pub gate: Cell<u32>,
    /// What one entry point of a layer leaves for the next, along with a state of the gate.
    pub note: Cell<usize>,
    /// One layer, whose calls are the most frequent, may keep its part of the recorder here.
    pub shortcut: Cell<Option<NonNull<()>>>,
    pub(crate) recorder: Cell<Option<NonNull<()>>>,
    /// Each layer's part of it, once the thread has used that.
    pub(crate) parts: [Cell<Option<NonNull<()>>>; LAYER_COUNT],
    /// The recorder's row, which nested calls may use.
    pub row: Cell<Option<&'static Thread>>,
    /// By a hash of their sites.
    pub(crate) last_counted: [LastCounted; 8],
}

/// A call that was counted and not timed.
pub(crate) struct LastCounted {
    pub site: Cell<usize>,
    pub generation: Cell<u64>,
    pub bytes: Cell<u64>,
    pub slot: Cell<Option<&'static Slot>>,
}

impl Local {
    /// Takes the thread's recorder from it, as the thread exits or recording stops.
    pub(crate) fn detach(&self) -> Option<NonNull<()>> {
        self.row.set(None);
        self.shortcut.set(None);
        self.last_counted.iter().for_each(|last| last.slot.set(None));
        self.parts.iter().for_each(|part| part.set(None));
        self.recorder.take()
    }
}

// The compiler's own thread-locals cost a call in a shared library. A preloaded one may use static storage.
std::arch::global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".balign 8",
    ".globl mprof_local",
    ".hidden mprof_local",
    "mprof_local: .zero {size}",
    ".popsection",
    size = const size_of::<Local>(),
);

/// The calling thread's state. It is not `Sync`, so the reference stays with the thread.
#[inline(always)]
pub fn local() -> &'static Local {
    let address: *const Local;
    // SAFETY: these are the standard sequences for a variable in static thread-local storage. That is this
    // thread's own, and all zeroes are a valid `Local`.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + mprof_local@GOTTPOFF]",
            out(reg) address,
            options(nostack, pure, nomem),
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "mrs {address}, tpidr_el0",
            "adrp {offset}, :gottprel:mprof_local",
            "ldr {offset}, [{offset}, #:gottprel_lo12:mprof_local]",
            "add {address}, {address}, {offset}",
            address = out(reg) address,
            offset = out(reg) _,
            options(nostack, pure, nomem),
        );
        &*address
    }
}
