//! Reads CUPTI's activity records. These fields have kept their places through all versions of CUDA 12 and 13, which a
//! test checks against NVIDIA's headers.

use std::ffi::{CStr, c_char};

use mprof_probe::devices::Direction;

const COPY: u32 = 1;
const DEVICE: u32 = 8;
const CONCURRENT_KERNEL: u32 = 10;
const PEER_COPY: u32 = 22;
/// The other kind of record for kernels would make them run one after another.
pub const KINDS: [u32; 4] = [DEVICE, CONCURRENT_KERNEL, COPY, PEER_COPY];

const START: usize = 16;
const END: usize = 24;
const KERNEL_DEVICE: usize = 40;
const KERNEL_NAME: usize = 104;
const COPY_KIND: usize = 4;
const COPY_BYTES: usize = 8;
const COPY_DEVICE: usize = 32;
const DEVICE_NUMBER: usize = 112;
const DEVICE_UUID: usize = 120;
const DEVICE_NAME: usize = 136;

pub enum Record<'a> {
    Device {
        number: u32,
        uuid: [u8; 16],
        name: &'a [u8],
    },
    /// Times are CUPTI's nanoseconds, or 0 where the device has not finished.
    Work {
        device: u32,
        start: u64,
        end: u64,
        task: Task<'a>,
    },
}

pub enum Task<'a> {
    Kernel(&'a [u8]),
    Copy(Direction, u64),
}

impl Record<'_> {
    /// # Safety
    /// The address must be one that `cuptiActivityGetNextRecord` has given, in a buffer that outlasts the result.
    pub unsafe fn at(address: usize) -> Option<Self> {
        // SAFETY: the caller's promise; each kind of record has the fields that are read of it.
        unsafe {
            let (word, long) = (|at| field::<u32>(address, at), |at| field::<u64>(address, at));
            let text = |at| {
                field::<*const c_char>(address, at)
                    .as_ref()
                    .map_or(&b"unnamed"[..], |text| CStr::from_ptr(text).to_bytes())
            };
            let work =
                |device, task| Self::Work { device: word(device), start: long(START), end: long(END), task };
            Some(match word(0) {
                DEVICE => Self::Device {
                    number: word(DEVICE_NUMBER),
                    uuid: field(address, DEVICE_UUID),
                    name: text(DEVICE_NAME),
                },
                CONCURRENT_KERNEL => work(KERNEL_DEVICE, Task::Kernel(text(KERNEL_NAME))),
                COPY | PEER_COPY => {
                    work(COPY_DEVICE, Task::Copy(direction(field(address, COPY_KIND))?, long(COPY_BYTES)))
                }
                _ => return None,
            })
        }
    }
}

unsafe fn field<T>(record: usize, offset: usize) -> T {
    // SAFETY: the promise made to `Record::at`.
    unsafe { ((record + offset) as *const T).read_unaligned() }
}

/// A copy from host to host is none of the device's.
fn direction(kind: u8) -> Option<Direction> {
    match kind {
        1 | 3 => Some(Direction::ToDevice),
        2 | 4 => Some(Direction::ToHost),
        5..=8 | 10 => Some(Direction::OnDevice),
        _ => None,
    }
}
