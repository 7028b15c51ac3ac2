//! The columns that all tables give to a place in the code.

use mprof_store::profile::Location;

use crate::names;
use crate::table::TableBuilder;

/// `function` names the column that holds the function.
pub(super) fn located<'a, T>(
    table: TableBuilder<'a, T>,
    function: &'a str,
    get: impl Fn(&'a T) -> &'a Location + Copy + 'a,
) -> TableBuilder<'a, T> {
    table
        .name(function, move |row| &get(row).function)
        .name("file", move |row| &get(row).file)
        .name("line", move |row| Some(get(row).line).filter(|&line| line != 0))
        .name("object", move |row| &get(row).object)
        .name("code", move |row| names::code(get(row)))
        .for_people()
}
