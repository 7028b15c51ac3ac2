//! ROCTX and Caliper, which are libraries that the program links. They still get each call, for the user's own tool.

use std::ffi::{CStr, c_char};

use mprof_probe::handler;
use mprof_probe::thunks::{Call, Handler};
use mprof_record::layers::Layer;

use super::regions::{self, with_recorder};
use crate::layers::imports::Row;

/// A region is no call, so the row's function is never used.
const fn row(symbol: &'static CStr, handler: Handler) -> Row {
    Row::of_any_library(symbol, Layer::Threads.function(0), handler)
}

pub static ROWS: &[Row] = &[
    row(c"roctxRangePushA", handler!(begin)),
    row(c"roctxRangePop", handler!(end_innermost)),
    row(c"cali_begin_region", handler!(begin)),
    row(c"cali_end_region", handler!(end_named)),
    row(c"cali_begin_phase", handler!(begin)),
    row(c"cali_end_phase", handler!(end_named)),
    row(c"cali_begin_comm_region", handler!(begin)),
    row(c"cali_end_comm_region", handler!(end_named)),
];

unsafe fn begin(call: Call) -> usize {
    // SAFETY: this is the program's call, whose first argument is the name.
    unsafe {
        regions::begin(regions::text(call.word(0) as *const c_char));
        call.forward()
    }
}

unsafe fn end_named(call: Call) -> usize {
    // SAFETY: as in `begin`.
    let (result, name) = unsafe { (call.forward(), regions::text(call.word(0) as *const c_char)) };
    with_recorder(|recorder| recorder.end_region(Some(name).filter(|name| !name.is_empty())));
    result
}

unsafe fn end_innermost(call: Call) -> usize {
    // SAFETY: this is the program's call.
    let result = unsafe { call.forward() };
    regions::end_innermost();
    result
}
