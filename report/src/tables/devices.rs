//! The columns of the tables of devices, and of the functions that `--wrap` has named.

use crate::names;
use crate::table::{Table, Value};
use crate::units::{Unit, ratio};
use crate::view::View;

pub(super) fn devices<'a>(view: &'a View<'a>) -> Table<'a> {
    let wall_s = view.profile.job.wall_s.max;
    Table::of(&view.profile.gpu.devices)
        .name("name", |device| &device.name)
        .name("host", |device| &device.host)
        .name("ranks", |device| Value::Ranks(&device.ranks))
        .figure("kernel_s", Unit::Seconds, |device| device.kernel_s)
        .figure("copy_s", Unit::Seconds, |device| device.copy_s)
        .figure("busy_share", Unit::Share, move |device| {
            ratio((device.kernel_s + device.copy_s).min(wall_s), wall_s)
        })
        .build()
}

pub(super) fn kernels<'a>(view: &'a View<'a>) -> Table<'a> {
    Table::of(&view.profile.gpu.kernels)
        .name("name", |kernel| &kernel.name)
        .name("device", |kernel| &kernel.device)
        .figure("calls", Unit::Count, |kernel| kernel.calls)
        .times("time_s", |kernel| &kernel.time_s)
        .figure("each_s", Unit::Seconds, |kernel| ratio(kernel.time_s.total, kernel.calls as f64))
        .for_people()
        .build()
}

pub(super) fn gpu_copies<'a>(view: &'a View<'a>) -> Table<'a> {
    Table::of(&view.profile.gpu.copies)
        .name("direction", |copies| &copies.direction)
        .figure("calls", Unit::Count, |copies| copies.calls)
        .figure("bytes", Unit::Bytes, |copies| copies.bytes)
        .times("time_s", |copies| &copies.time_s)
        .build()
}

pub(super) fn gpu_errors<'a>(view: &'a View<'a>) -> Table<'a> {
    Table::of(&view.profile.gpu.errors)
        .name("function", |row| &row.function)
        .name("error", |row| &row.error)
        .figure("calls", Unit::Count, |row| row.calls)
        .build()
}

pub(super) fn library_calls<'a>(view: &'a View<'a>) -> Table<'a> {
    Table::of(&view.profile.library_calls)
        .name("name", |row| &row.name)
        .name("object", |row| &row.object)
        .figure("calls", Unit::Count, |row| row.calls)
        .times("time_s", |row| &row.time_s)
        .name("library", |row| names::file_name(&row.object))
        .for_people()
        .build()
}
