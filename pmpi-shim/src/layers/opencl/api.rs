//! Asks the program's own OpenCL library what we need to know. The numbers are those of the OpenCL 3 standard.
//!
//! No lock of ours may be held during these calls: a runtime may hold its own while it calls the program back.

use std::ffi::CStr;
use std::sync::Mutex;

use mprof_probe::index::digest_bytes;
use mprof_probe::loader::{self, Name};
use mprof_probe::{lock, runtime, thunks};

pub const SUCCESS: i32 = 0;

pub const QUEUE_DEVICE: (Function, usize) = (Function::QueueInfo, 0x1091);
pub const EVENT_QUEUE: (Function, usize) = (Function::EventInfo, 0x11d0);
pub const EVENT_STATUS: (Function, usize) = (Function::EventInfo, 0x11d3);
pub const QUEUED_AT: (Function, usize) = (Function::EventTimes, 0x1280);
pub const STARTED_AT: (Function, usize) = (Function::EventTimes, 0x1282);
pub const ENDED_AT: (Function, usize) = (Function::EventTimes, 0x1283);
pub const KERNEL_NAME: (Function, usize) = (Function::KernelInfo, 0x1190);
pub const PIXEL_BYTES: (Function, usize) = (Function::ImageInfo, 0x1111);
pub const DEVICE_NAME: (Function, usize) = (Function::DeviceInfo, 0x102b);
const DEVICE_TYPE: (Function, usize) = (Function::DeviceInfo, 0x1000);
const DEVICE_UUID: (Function, usize) = (Function::DeviceInfo, 0x106a);
const DEVICE_BUS_ADDRESS: (Function, usize) = (Function::DeviceInfo, 0x410f);
const IS_CPU: u64 = 2;

#[derive(Clone, Copy)]
pub enum Function {
    QueueInfo,
    EventInfo,
    EventTimes,
    KernelInfo,
    ImageInfo,
    DeviceInfo,
    RetainEvent,
    ReleaseEvent,
}

const NAMES: [&CStr; 8] = [
    c"clGetCommandQueueInfo",
    c"clGetEventInfo",
    c"clGetEventProfilingInfo",
    c"clGetKernelInfo",
    c"clGetImageInfo",
    c"clGetDeviceInfo",
    c"clRetainEvent",
    c"clReleaseEvent",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Api([usize; NAMES.len()]);

/// With the count of unloads at which it was found.
static KNOWN: Mutex<Option<(u64, Api)>> = Mutex::new(None);

impl Api {
    /// That of the library which holds this function, unless one is known. Any serves all objects of OpenCL.
    pub fn beside(function: usize) -> Option<Self> {
        Self::known().or_else(|| Self::look_up(function))
    }

    /// `None` once the library has been unloaded.
    pub fn known() -> Option<Self> {
        let (unloads, api) = (*lock(&KNOWN))?;
        if unloads == runtime::unloads() {
            Some(api)
        } else {
            Self::look_up(api.0[0]).filter(|found| *found == api)
        }
    }

    #[inline(never)]
    fn look_up(function: usize) -> Option<Self> {
        let (unloads, symbols) = (runtime::unloads(), loader::object_at(function)?.symbols()?);
        let api = Self(NAMES.map(|name| symbols.address_of(Name::new(name)).unwrap_or(0)));
        (!api.0.contains(&0)).then(|| lock(&KNOWN).insert((unloads, api)).1)
    }

    fn call(&self, function: Function, words: [usize; 5]) -> Option<()> {
        let [a, b, c, d, e] = words;
        // SAFETY: each caller passes a handle that the library has accepted, and room for the answer.
        (unsafe { thunks::call(self.0[function as usize], [a, b, c, d, e, 0]) } as i32 == SUCCESS)
            .then_some(())
    }

    pub fn number<T: Default>(&self, (function, question): (Function, usize), handle: usize) -> Option<T> {
        let mut answer = T::default();
        self.call(function, [handle, question, size_of::<T>(), (&raw mut answer).expose_provenance(), 0])
            .map(|()| answer)
    }

    pub fn text(&self, (function, question): (Function, usize), handle: usize) -> Option<Vec<u8>> {
        let mut length = 0usize;
        self.call(function, [handle, question, 0, 0, (&raw mut length).expose_provenance()])?;
        let mut text = mprof_probe::heap::filled(length, 0u8)?;
        self.call(function, [handle, question, length, text.as_mut_ptr().expose_provenance(), 0])?;
        text.truncate(text.iter().position(|&byte| byte == 0).unwrap_or(length));
        Some(text)
    }

    /// What tells a device from the others of its node; 0 where its driver does not say.
    pub fn identity(&self, device: usize, name: &[u8]) -> u64 {
        let unique = |question| self.number::<[u8; 16]>(question, device).filter(|bytes| *bytes != [0; 16]);
        match unique(DEVICE_UUID).or_else(|| unique(DEVICE_BUS_ADDRESS)) {
            Some(bytes) => digest_bytes(&bytes),
            None if self.number::<u64>(DEVICE_TYPE, device).is_some_and(|kind| kind & IS_CPU != 0) => {
                digest_bytes(name)
            }
            None => 0,
        }
    }

    pub fn retain(&self, event: usize) -> Option<()> {
        self.call(Function::RetainEvent, [event, 0, 0, 0, 0])
    }

    pub fn release(&self, event: usize) {
        self.call(Function::ReleaseEvent, [event, 0, 0, 0, 0]);
    }
}
