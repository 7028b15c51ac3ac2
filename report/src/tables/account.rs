//! The columns of the tables of files, parallel regions, kinds of work and page faults, and of time itself.

use mprof_store::profile::{Highlight, Interval, Rank, RankInterval};
use mprof_store::terms::{Class, Part, Parts};

use super::location::located;
use crate::table::{Table, TableBuilder};
use crate::time_split::{rank_parts, sum};
use crate::units::{Unit, ratio};
use crate::view::View;
use crate::{account, names};

fn parts<'a, T>(
    table: TableBuilder<'a, T>,
    view: &'a View<'a>,
    get: impl Fn(usize, &'a T) -> Option<&'a Parts<f64>> + Copy + 'a,
) -> TableBuilder<'a, T> {
    let column = |table: TableBuilder<'a, T>, part: Part| {
        let is_measured = view.profile.account.totals.measures(part);
        table.indexed(part.key(), Unit::Seconds, move |at, row| {
            Some(*get(at, row)?.get(part)).filter(|_| is_measured)
        })
    };
    Part::ALL.into_iter().fold(table, column)
}

pub(super) fn of_ranks<'a>(table: TableBuilder<'a, Rank>, view: &'a View<'a>) -> TableBuilder<'a, Rank> {
    let own = move |row| rank_parts(view.profile, row);
    let compute = move |row, _| own(row).filter(|own| own.has_parts).map(|own| &own.compute);
    let before = move |row| own(row).map(|own| &own.before_init).filter(|parts| sum(parts) > 0.0);
    let before_parts = |table| {
        let column = |table: TableBuilder<'a, Rank>, part: Part| {
            table.indexed(part.key(), Unit::Seconds, move |row, _| Some(*before(row)?.get(part)))
        };
        let table = [Part::Work, Part::Kernel, Part::Blocked, Part::NoCpu].into_iter().fold(table, column);
        table.indexed("read_bytes", Unit::Bytes, move |row, _| own(row)?.read_before_init_bytes)
    };
    table
        .group("compute_parts", |table| parts(table, view, compute))
        .indexed("before_init_s", Unit::Seconds, move |row, _| own(row)?.before_init_s)
        .group("before_init", before_parts)
        .indexed("after_finalize_s", Unit::Seconds, move |row, _| own(row)?.after_finalize_s)
        .indexed("serial_s", Unit::Seconds, move |row, _| own(row)?.serial_s)
}

pub(super) fn io_files<'a>(view: &'a View<'a>) -> Table<'a> {
    let paths = &view.profile.paths;
    Table::of(&view.profile.account.io_files)
        .name("path", |file| &file.path)
        .figure("ranks", Unit::Count, |file| file.ranks)
        .figure("opens", Unit::Count, |file| file.opens)
        .figure("reads", Unit::Count, |file| file.reads)
        .figure("writes", Unit::Count, |file| file.writes)
        .figure("syncs", Unit::Count, |file| file.syncs)
        .figure("bytes_read", Unit::Bytes, |file| file.bytes_read)
        .figure("bytes_written", Unit::Bytes, |file| file.bytes_written)
        .times("time_s", |file| &file.time_s)
        .figure("flushes", Unit::Count, |file| file.flushes)
        .figure("other_calls", Unit::Count, |file| file.other_calls)
        .name("shared", |file| file.is_shared)
        .indexed("id", Unit::None, |row, _| row)
        .name("call_path", |file| file.top_path)
        .name("call", |file| Some(names::site(&paths.get(file.top_path? as usize)?.own)))
        .for_people()
        .build()
}

pub(super) fn io_sizes<'a>(view: &'a View<'a>) -> Table<'a> {
    let account = &view.profile.account;
    Table::of(&account.io_sizes)
        .name("file", |size| size.file)
        .name("path", |size| Some(&account.io_files.get(size.file as usize)?.path))
        .name("direction", |size| if size.is_write { "write" } else { "read" })
        .figure("least_bytes", Unit::Bytes, |size| size.least_bytes)
        .figure("greatest_bytes", Unit::Bytes, |size| size.greatest_bytes)
        .figure("calls", Unit::Count, |size| size.calls)
        .figure("bytes", Unit::Bytes, |size| size.bytes)
        .figure("time_s", Unit::Seconds, |size| size.time_s)
        .build()
}

pub(super) fn parallel_regions<'a>(view: &'a View<'a>) -> Table<'a> {
    located(Table::of(&view.profile.account.parallel_regions), "function", |region| &region.location)
        .figure("calls", Unit::Count, |region| region.calls)
        .figure("threads", Unit::Count, |region| region.threads)
        .times("time_s", |region| &region.time_s)
        .times("idle_s", |region| &region.idle_s)
        .times("imbalance_s", |region| &region.imbalance_s)
        .times("before_s", |region| &region.before_s)
        .name("source", |region| &region.source)
        .name("at", |region| names::line_or_offset(&region.location))
        .for_people()
        .build()
}

pub(super) fn work_kinds<'a>(view: &'a View<'a>) -> Table<'a> {
    Table::of(&view.profile.account.work_kinds)
        .name("kind", |row| &row.kind)
        .times("time_s", |row| &row.time_s)
        .figure("share", Unit::Share, |row| row.share)
        .name("label", |row| account::kind_name(&row.kind))
        .for_people()
        .build()
}

pub(super) fn page_faults<'a>(view: &'a View<'a>) -> Table<'a> {
    let paths = &view.profile.paths;
    let all: u64 =
        paths.iter().filter(|path| path.class == Class::PageFault).map(|path| path.own.volume.calls).sum();
    let table = Table::of(paths).only(|path| path.class == Class::PageFault);
    let mut table = located(table, "caller", |path| &path.own.caller)
        .name("via", |path| &path.own.via)
        .figure("faults", Unit::Count, |path| path.own.volume.calls)
        .figure("share", Unit::Share, move |path| ratio(path.own.volume.calls as f64, all as f64))
        .indexed("path", Unit::None, |row, _| row)
        .name("source", |path| &path.own.source)
        .name("at", |path| names::line_or_offset(&path.own.caller))
        .for_people()
        .build();
    table.sort("faults", usize::MAX);
    table
}

pub(super) fn over_time<'a>(view: &'a View<'a>) -> Table<'a> {
    let account = &view.profile.account;
    let table = Table::of(&account.over_time)
        .figure("from_s", Unit::Seconds, |interval| interval.from_s)
        .figure("to_s", Unit::Seconds, |interval| interval.to_s)
        .times("mpi_s", |interval| &interval.mpi_s)
        .times("compute_s", |interval| &interval.compute_s);
    let column = |table: TableBuilder<'a, Interval>, part: Part| {
        let is_measured = account.totals.measures(part);
        table.spread(part.key(), Unit::Seconds, move |interval| {
            is_measured.then(|| interval.compute.get(part))
        })
    };
    let hottest = |interval: usize, is_path: bool| {
        let mut rows = account.hot_over_time.iter();
        rows.find(|row| row.interval as usize == interval && row.path.is_some() == is_path)
    };
    Part::ALL
        .into_iter()
        .fold(table, column)
        .indexed("hottest", Unit::None, move |row, _| Some(names::code(&hottest(row, false)?.location)))
        .for_people()
        .indexed("costliest", Unit::None, move |row, _| Some(highlight(view, hottest(row, true)?)))
        .for_people()
        .build()
}

fn during<'a, T>(
    table: TableBuilder<'a, T>,
    view: &'a View<'a>,
    interval: fn(&T) -> u32,
) -> TableBuilder<'a, T> {
    let interval = move |row| view.profile.account.over_time.get(interval(row) as usize);
    table.figure("from_s", Unit::Seconds, move |row| Some(interval(row)?.from_s)).figure(
        "to_s",
        Unit::Seconds,
        move |row| Some(interval(row)?.to_s),
    )
}

pub(super) fn rank_over_time<'a>(view: &'a View<'a>) -> Table<'a> {
    let rank = |row: &RankInterval| view.profile.ranks.get(row.rank_row as usize);
    let table = Table::of(&view.profile.account.rank_over_time)
        .only(|row| rank(row).is_some_and(|rank| view.includes(rank.world, rank.rank)))
        .name("world", move |row| Some(rank(row)?.world))
        .name("rank", move |row| Some(rank(row)?.rank));
    let table = during(table, view, |row| row.interval)
        .figure("mpi_s", Unit::Seconds, |row| row.mpi_s)
        .figure("compute_s", Unit::Seconds, |row| sum(&row.compute));
    parts(table, view, |_, row| Some(&row.compute))
        .name("label", move |row| rank(row).map(names::rank))
        .for_people()
        .build()
}

pub(super) fn hot_over_time<'a>(view: &'a View<'a>) -> Table<'a> {
    let call = |row: &Highlight| Some(&view.profile.paths.get(row.path? as usize)?.own.function);
    let table = during(Table::of(&view.profile.account.hot_over_time), view, |row| row.interval);
    located(table, "function", |row| &row.location)
        .name("call", call)
        .name("path", |row| row.path)
        .figure("time_s", Unit::Seconds, |row| row.time_s)
        .name("label", |row| highlight(view, row))
        .for_people()
        .build()
}

fn highlight(view: &View, row: &Highlight) -> String {
    let path = row.path.and_then(|path| view.profile.paths.get(path as usize));
    path.map_or_else(|| names::code(&row.location), |path| names::site(&path.own))
}
