//! The columns of the tables that come from samples: hot functions, hot lines and stacks.

use super::location::located;
use crate::table::Table;
use crate::units::Unit;
use crate::view::View;
use crate::{hot_code, names};

pub(super) fn hotspots<'a>(view: &'a View<'a>) -> Table<'a> {
    located(Table::of(&view.profile.activity.hotspots), "function", |hotspot| &hotspot.location)
        .times("self_s", |hotspot| &hotspot.self_s)
        .times("total_s", |hotspot| &hotspot.total_s)
        .name("caller", |hotspot| &hotspot.caller.function)
        .name("caller_file", |hotspot| &hotspot.caller.file)
        .name("caller_line", |hotspot| Some(hotspot.caller.line).filter(|&line| line != 0))
        .name("via", |hotspot| &hotspot.via)
        .figure("caller_share", Unit::Share, |hotspot| hotspot.caller_share)
        .figure("vector_share", Unit::Share, |hotspot| hotspot.vector_share)
        .name("at", |hotspot| {
            let location = &hotspot.location;
            names::file_and_line(location).unwrap_or_else(|| names::file_name(&location.object).to_owned())
        })
        .for_people()
        .name("called_from", hot_code::caller)
        .for_people()
        .build()
}

pub(super) fn lines<'a>(view: &'a View<'a>) -> Table<'a> {
    located(Table::of(&view.profile.activity.lines), "function", |line| &line.location)
        .name("source", |line| &line.source)
        .times("self_s", |line| &line.self_s)
        .times("total_s", |line| &line.total_s)
        .name("at", |line| names::file_and_line(&line.location))
        .for_people()
        .build()
}

pub(super) fn missing_symbols<'a>(view: &'a View<'a>) -> Table<'a> {
    Table::of(&view.profile.activity.missing_symbols)
        .name("object", |row| &row.object)
        .figure("share_without_lines", Unit::Share, |row| row.share_without_lines)
        .figure("share_without_names", Unit::Share, |row| row.share_without_names)
        .name("advice", |row| &row.advice)
        .name("name", |row| names::file_name(&row.object))
        .for_people()
        .build()
}

pub(super) fn stacks<'a>(view: &'a View<'a>) -> Table<'a> {
    Table::of(&view.profile.activity.stacks)
        .indexed("id", Unit::None, |row, _| row)
        .name("parent", |stack| stack.parent)
        .name("function", |stack| &stack.function)
        .figure("self_s", Unit::Seconds, |stack| stack.self_s)
        .figure("mpi_s", Unit::Seconds, |stack| stack.mpi_s)
        .figure("idle_s", Unit::Seconds, |stack| stack.idle_s)
        .figure("gpu_s", Unit::Seconds, |stack| stack.gpu_s)
        .build()
}
