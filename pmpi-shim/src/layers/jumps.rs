//! Notices `longjmp`, by which a signal handler may leave a sleep or a read for good.

use mprof_probe::thunks::{Call, Handler};
use mprof_probe::{gate, handler};
use mprof_record::layers::Layer;

use super::imports::Row;

const JUMP: Handler = handler!(jump);

const fn row(symbol: &'static std::ffi::CStr) -> Row {
    Row::new(symbol, Layer::Threads.function(0), JUMP)
}

pub static ROWS: &[Row] = &[row(c"longjmp"), row(c"_longjmp"), row(c"siglongjmp"), row(c"__longjmp_chk")];

unsafe fn jump(call: Call) -> usize {
    gate::note_jump();
    // SAFETY: this is the program's call, and nothing in this frame needs dropping.
    unsafe { call.forward() }
}
