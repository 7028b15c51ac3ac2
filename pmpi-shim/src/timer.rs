//! Sampling with a timer signal.

use mprof_record::Record;

pub fn start(_record: Record) {}
