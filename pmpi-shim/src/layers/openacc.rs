//! The layer of OpenACC: the calls that GCC makes of its runtime for each construct.

use std::ffi::CStr;

use mprof_probe::thunks::Call;
use mprof_probe::{handler, span};
use mprof_record::NONE;
use mprof_record::layers::Layer;

use super::imports::{Extra, Row};

/// Most of these functions are variadic.
const fn row(symbol: &'static CStr, construct: &str) -> Row {
    Row::of_any_library(symbol, Layer::OpenAcc.function_named(construct), handler!(construct_call))
        .with(Extra::AnySignature)
}

pub static ROWS: &[Row] = &[
    row(c"GOACC_parallel_keyed", "acc compute"),
    row(c"GOACC_parallel", "acc compute"),
    row(c"GOACC_data_start", "acc data"),
    row(c"GOACC_data_end", "acc end data"),
    row(c"GOACC_enter_data", "acc enter data"),
    row(c"GOACC_exit_data", "acc exit data"),
    row(c"GOACC_enter_exit_data", "acc enter or exit data"),
    row(c"GOACC_update", "acc update"),
    row(c"GOACC_wait", "acc wait"),
];

unsafe fn construct_call(call: Call) -> usize {
    // SAFETY: this is the program's call, through one of our rows.
    unsafe { span::around_any(&Row::of(call).function, call, NONE) }
}
