//! NVTX. Its header loads the library that `NVTX_INJECTION64_PATH` names, and has it fill tables of functions.
//!
//! The numbers and layouts are those of NVTX's interface for tools.

use std::ffi::{CStr, c_char, c_int, c_uint};

use mprof_probe::index::digest_bytes;
use mprof_probe::runtime;
use mprof_record::layers::Layer;

use super::kept_names::KeptNames;
use super::regions::{self, with_recorder};

const CALLBACKS_TABLE: u32 = 1;
const CORE: c_int = 1;
const CORE_WITH_DOMAINS: c_int = 5;
/// What a push or a pop returns where no tool counts the depth.
const NO_DEPTH: c_int = -2;

#[repr(C)]
struct Callbacks {
    bytes: usize,
    table_of: Option<unsafe extern "C" fn(c_int, *mut *const *mut *const (), *mut c_uint) -> c_int>,
}

#[repr(C)]
struct Attributes {
    unused: [u64; 4],
    message_type: i32,
    message: usize,
}

/// Text in one of NVTX's forms. The handle of a registered one is a C string of ours.
#[derive(Clone, Copy)]
enum Message {
    Narrow(*const c_char),
    Wide(*const u32),
}

impl Message {
    fn of(attributes: Option<&Attributes>) -> Self {
        match attributes {
            Some(&Attributes { message_type: 1 | 3, message, .. }) => Self::Narrow(message as _),
            Some(&Attributes { message_type: 2, message, .. }) => Self::Wide(message as _),
            _ => Self::Narrow(std::ptr::null()),
        }
    }

    fn with<T: Default>(self, work: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            // SAFETY: NVTX's contract.
            Self::Narrow(text) => work(unsafe { regions::text(text) }),
            Self::Wide(text) if text.is_null() => work(&[]),
            Self::Wide(_) if runtime::has_stopped() => T::default(),
            Self::Wide(text) => {
                // SAFETY: as above; the text ends with 0.
                let letters = (0..).map(|at| unsafe { *text.add(at) }).take_while(|&letter| letter != 0);
                let text = runtime::contained(|| String::from_iter(letters.filter_map(char::from_u32)));
                work(text.unwrap_or_default().as_bytes())
            }
        }
    }

    fn push(self) -> c_int {
        self.with(regions::begin);
        NO_DEPTH
    }

    /// The range's id is the digest of its name, or 0 for none.
    fn start(self) -> u64 {
        self.with(|name| {
            regions::begin(name);
            if name.is_empty() { 0 } else { digest_bytes(name) }
        })
    }

    fn register(self) -> *const c_char {
        static TEXTS: KeptNames<CStr> = KeptNames::new();
        self.with(|name| TEXTS.get(name, |name| name)).unwrap_or(c"other").as_ptr()
    }
}

macro_rules! callbacks {
    ($($number:literal => fn($($argument:tt: $type:ty),*) -> $result:ty $body:block)*) => {
        &[$(($number, {
            extern "C" fn callback($($argument: $type),*) -> $result $body
            callback as *const ()
        })),*]
    };
}

fn end(id: u64) {
    with_recorder(|recorder| recorder.end_region_by_digest(Some(id).filter(|&id| id != 0)));
}

fn pop() -> c_int {
    regions::end_innermost();
    NO_DEPTH
}

type Given<'a> = Option<&'a Attributes>;

const OF_CORE: &[(c_uint, *const ())] = callbacks! {
    4 => fn(attributes: Given) -> u64 { Message::of(attributes).start() }
    5 => fn(name: *const c_char) -> u64 { Message::Narrow(name).start() }
    6 => fn(name: *const u32) -> u64 { Message::Wide(name).start() }
    7 => fn(id: u64) -> () { end(id) }
    8 => fn(attributes: Given) -> c_int { Message::of(attributes).push() }
    9 => fn(name: *const c_char) -> c_int { Message::Narrow(name).push() }
    10 => fn(name: *const u32) -> c_int { Message::Wide(name).push() }
    11 => fn() -> c_int { pop() }
};

/// All domains share one stack of regions.
const OF_DOMAINS: &[(c_uint, *const ())] = callbacks! {
    2 => fn(_: usize, attributes: Given) -> u64 { Message::of(attributes).start() }
    3 => fn(_: usize, id: u64) -> () { end(id) }
    4 => fn(_: usize, attributes: Given) -> c_int { Message::of(attributes).push() }
    5 => fn(_: usize) -> c_int { pop() }
    10 => fn(_: usize, name: *const c_char) -> *const c_char { Message::Narrow(name).register() }
    11 => fn(_: usize, name: *const u32) -> *const c_char { Message::Wide(name).register() }
    12 => fn(name: *const c_char) -> *const c_char { Message::Narrow(name).register() }
    13 => fn(name: *const u32) -> *const c_char { Message::Wide(name).register() }
};

/// Each object with NVTX in it calls this once. With 0, its annotations do nothing.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export_table: unsafe extern "C" fn(u32) -> *const Callbacks,
) -> c_int {
    // SAFETY: NVTX's contract. It gives a list of the addresses of its function pointers, and the last index in that.
    unsafe {
        let callbacks = export_table(CALLBACKS_TABLE).as_ref().filter(|_| runtime::wants(Layer::Annotations));
        let Some(table_of) = callbacks.and_then(|callbacks| callbacks.table_of) else { return 0 };
        for (module, ours) in [(CORE, OF_CORE), (CORE_WITH_DOMAINS, OF_DOMAINS)] {
            let (mut table, mut last) = (std::ptr::null(), 0);
            if table_of(module, &mut table, &mut last) != 0 {
                for &(number, callback) in ours.iter().filter(|(number, _)| *number <= last) {
                    (*table.add(number as usize)).as_mut().into_iter().for_each(|place| *place = callback);
                }
            }
        }
    }
    1
}
