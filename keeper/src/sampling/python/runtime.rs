//! Finds CPython's threads, from the symbols of its program or library.

use std::ops::Range;

use gimli::UnwindContext;
use mprof_record::instructions::{self, Target};
use mprof_record::python::Layout;

use crate::sampling::frame_rules::UnwindTable;
use crate::sampling::image::Image;
use crate::sampling::live::Live;

const MOST_INTERPRETERS: usize = 64;
const MOST_THREADS: usize = 1024;
/// In a thread's state.
const NEXT_THREAD: u64 = 8;
const OWN_INTERPRETER: u64 = 16;
/// 3.9's offset of the thread's `pthread_t`.
const THREAD_HANDLE: u64 = 176;

/// Offsets of the lists: in the runtime, and in an interpreter's state.
#[derive(Clone, Copy)]
struct Lists {
    first_interpreter: u64,
    next_interpreter: u64,
    first_thread: u64,
}

pub struct Runtime {
    pub minor: u32,
    /// It gives each instruction's distance from the start of its code object, from 3.11 on.
    pub layout: Layout,
    /// The offsets in its file of the function that runs Python code, and of its rarely used part.
    pub evaluation: [Range<u64>; 2],
    address: u64,
    lists: Lists,
}

impl Runtime {
    /// The error names a version that we cannot read.
    pub fn of(image: &Image, bias: u64, live: &mut Live) -> Result<Self, String> {
        let address_of = |name| image.symbol(name).map(|found| found.start.wrapping_add(bias));
        let minor = match address_of("Py_Version").and_then(|address| live.word(address)) {
            Some(version) => (version >> 16 & 0xff) as u32,
            None if image.defines("Py_NewRef") => 10,
            None if image.defines("PyFrame_GetCode") => 9,
            None => return Err("Python before 3.9".into()),
        };
        if image.defines("_Py_MergeZeroLocalRefcount") {
            return Err(format!("free-threaded Python 3.{minor}"));
        }
        let mut find = || {
            let address = address_of("_PyRuntime")?;
            let lists = match minor {
                9 | 10 => [32, 0, 8],
                11 => [40, 0, 16],
                12 => [40, 0, 72],
                // The runtime now begins with a table of offsets, for debuggers.
                _ => [live.field(address, 40)?, live.field(address, 64)?, live.field(address, 72)?],
            };
            let [first_interpreter, next_interpreter, first_thread] = lists;
            let evaluation = image.symbol("_PyEval_EvalFrameDefault")?;
            Some(Self {
                minor,
                layout: Layout::of(minor, 0)?,
                evaluation: [cold_part(image, &evaluation).unwrap_or_default(), evaluation],
                address,
                lists: Lists { first_interpreter, next_interpreter, first_thread },
            })
        };
        find().ok_or_else(|| format!("Python 3.{minor}"))
    }

    /// The addresses of their states, the oldest of each interpreter last.
    pub fn threads(&self, live: &mut Live) -> Vec<u64> {
        let mut threads = Vec::new();
        let mut next = live.pointer(self.address, self.lists.first_interpreter);
        for _ in 0..MOST_INTERPRETERS {
            let Some(interpreter) = next else { break };
            let mut thread = live.pointer(interpreter, self.lists.first_thread);
            while let Some(state) = thread
                && live.field(state, OWN_INTERPRETER) == Some(interpreter)
                && threads.len() < MOST_THREADS
            {
                threads.push(state);
                thread = live.pointer(state, NEXT_THREAD);
            }
            next = live.pointer(interpreter, self.lists.next_interpreter);
        }
        threads
    }

    /// For 3.9, whose frames do not tell on which stack they run. The C library keeps a thread's own data just
    /// above its stack. The main thread's lie elsewhere, but it is Python's oldest.
    pub fn thread_above(&self, live: &mut Live, stack_pointer: u64) -> Option<u64> {
        const MOST_DISTANCE: u64 = 256 << 20;
        let threads = self.threads(live);
        let distance =
            |&state: &u64| Some((live.field(state, THREAD_HANDLE)?.checked_sub(stack_pointer)?, state));
        let nearest =
            threads.iter().filter_map(distance).min().filter(|&(distance, _)| distance < MOST_DISTANCE);
        nearest.map(|(_, state)| state).or(threads.last().copied())
    }
}

/// A compiler moves a function's rare branches elsewhere, with no symbol. Most jumps out of the function lead there.
fn cold_part(image: &Image, function: &Range<u64>) -> Option<Range<u64>> {
    const LEAST_JUMPS: usize = 16;
    let (bytes, (text_start, text)) = (image.bytes(function.clone())?, image.section(".text")?);
    let is_elsewhere = |to: u64| !function.contains(&to) && to.wrapping_sub(text_start) < text.len() as u64;
    let leads_out = |(at, address)| match instructions::jump_at(&bytes[at..], address)? {
        Target::Address(to) => is_elsewhere(to).then_some(to),
        _ => None,
    };
    let mut targets: Vec<u64> = (0..bytes.len()).zip(function.start..).filter_map(leads_out).collect();
    targets.sort_unstable();
    let part = UnwindTable::of(image)?
        .rule(*targets.get(targets.len() / 2)?, 0, &mut UnwindContext::new())?
        .function;
    targets.dedup();
    (targets.iter().filter(|to| part.contains(to)).count() >= LEAST_JUMPS).then_some(part)
}
