//! The columns of the tables about ranks, nodes, threads and what passes between them.

use mprof_store::profile::{Counter, Rank, Spread};
use mprof_store::terms::State;
use mprof_store::units::percent;

use crate::names;
use crate::table::{Table, TableBuilder, Value};
use crate::units::Unit;
use crate::view::View;

/// Scripts rely on these keys, so they are there even when nothing measured them.
const PROMISED_COUNTERS: [&str; 5] = ["user_s", "system_s", "max_rss_bytes", "read_bytes", "written_bytes"];

fn recorded(rank: &Rank) -> Option<&Rank> {
    (rank.state != State::Missing).then_some(rank)
}

pub(super) fn ranks<'a>(view: &'a View<'a>) -> Table<'a> {
    let profile = view.profile;
    let time = |get: fn(&Rank) -> f64| move |rank: &'a Rank| recorded(rank).map(get);
    let table = Table::of(&profile.ranks)
        .only(|rank| view.includes(rank.world, rank.rank))
        .name("world", |rank| rank.world)
        .name("rank", |rank| rank.rank)
        .name("host", |rank| Some(&profile.nodes.get(recorded(rank)?.node as usize)?.host))
        .name("state", |rank| names::state(rank.state))
        .group("in_call", |table| position(table, view, true))
        .figure("wall_s", Unit::Seconds, time(|rank| rank.wall_s))
        .figure("compute_s", Unit::Seconds, time(|rank| rank.compute_s))
        .figure("mpi_s", Unit::Seconds, time(|rank| rank.mpi_s))
        .figure("wait_s", Unit::Seconds, time(|rank| rank.wait_s))
        .figure("wait_upper_s", Unit::Seconds, time(|rank| rank.wait_upper_s))
        .figure("paused_s", Unit::Seconds, time(|rank| rank.paused_s))
        .group("counters", |table| rank_counters(table, view))
        .group("after_call", |table| position(table, view, false))
        .figure("age_s", Unit::Seconds, |rank| rank.age_s)
        .name("cpu_binding", |rank| &rank.cpu_binding)
        .name("abort_code", |rank| rank.abort_code)
        .name("exit_status", |rank| rank.exit_status)
        .indexed("call_path", Unit::None, |row, _| view.position(row)?.path);
    super::account::of_ranks(table, view)
        .group("held_up", |table| holdup(table, view))
        .name("label", |rank| if rank.world == 0 { Value::from(rank.rank) } else { names::rank(rank).into() })
        .for_people()
        .build()
}

/// The call that a rank is in, or the one after which it computes.
fn position<'a>(table: TableBuilder<'a, Rank>, view: &'a View<'a>, in_call: bool) -> TableBuilder<'a, Rank> {
    let at = move |row| view.position(row).filter(|position| position.in_call == in_call);
    let own = move |row| names::own_call(view.profile, at(row)?.path, at(row)?.site);
    let site = move |row| view.profile.sites.get(at(row)?.site as usize).or_else(|| own(row));
    let mut table = table.indexed("function", Unit::None, move |row, _| Some(&site(row)?.function));
    if in_call {
        table = table.indexed("peer", Unit::None, move |row, _| at(row)?.peer).indexed(
            "waits_for",
            Unit::None,
            move |row, _| Some(&at(row)?.waits_for),
        );
    }
    table
        .indexed("for_s", Unit::Seconds, move |row, _| Some(at(row)?.for_s))
        .indexed("caller", Unit::None, move |row, _| Some(&site(row)?.caller.function))
        .indexed("file", Unit::None, move |row, _| Some(&site(row)?.caller.file))
        .indexed("line", Unit::None, move |row, _| Some(site(row)?.caller.line).filter(|&line| line != 0))
}

/// The call on a file, or the wait outside MPI, that a rank is in.
fn holdup<'a>(table: TableBuilder<'a, Rank>, view: &'a View<'a>) -> TableBuilder<'a, Rank> {
    let call = move |row| Some(&view.profile.paths.get(view.holdup(row)?.path as usize)?.own);
    table
        .indexed("function", Unit::None, move |row, _| Some(&call(row)?.function))
        .indexed("on", Unit::None, move |row, _| Some(&view.holdup(row)?.subject))
        .indexed("for_s", Unit::Seconds, move |row, _| Some(view.holdup(row)?.for_s))
        .indexed("caller", Unit::None, move |row, _| Some(&call(row)?.caller.function))
        .indexed("file", Unit::None, move |row, _| Some(&call(row)?.caller.file))
        .indexed("line", Unit::None, move |row, _| Some(call(row)?.caller.line).filter(|&line| line != 0))
        .indexed("path", Unit::None, move |row, _| Some(view.holdup(row)?.path))
}

fn rank_counters<'a>(mut table: TableBuilder<'a, Rank>, view: &'a View<'a>) -> TableBuilder<'a, Rank> {
    let activity = &view.profile.activity;
    for (index, counter) in activity.counters.iter().enumerate() {
        let unit = Unit::of_counter(&counter.name);
        table = table.indexed(&counter.name, unit, move |row, rank| {
            recorded(rank)?;
            let value = activity.rank_counters.get(row * activity.counters.len() + index)?.value?;
            let is_whole = matches!(unit, Unit::Count | Unit::Bytes) && value >= 0.0 && value.fract() == 0.0;
            Some(if is_whole { Value::Whole(value as u64) } else { value.into() })
        });
    }
    for name in PROMISED_COUNTERS {
        if activity.counters.iter().all(|counter| counter.name != name) {
            table = table.name(name, |_| Value::Null);
        }
    }
    table
}

pub(super) fn nodes<'a>(view: &'a View<'a>) -> Table<'a> {
    Table::of(&view.profile.nodes)
        .name("host", |node| &node.host)
        .figure("ranks", Unit::Count, |node| node.ranks)
        .times("compute_s", |node| &node.compute_s)
        .times("mpi_s", |node| &node.mpi_s)
        .times("wait_s", |node| &node.wait_s)
        .build()
}

pub(super) fn traffic<'a>(view: &'a View<'a>) -> Table<'a> {
    Table::of(&view.profile.traffic)
        .only(|pair| view.includes_pair(pair.world, [pair.from, pair.to], view.profile.job.traffic_block))
        .name("from", |pair| pair.from)
        .name("to", |pair| pair.to)
        .figure("messages", Unit::Count, |pair| pair.messages)
        .figure("bytes", Unit::Bytes, |pair| pair.bytes)
        .name("world", |pair| pair.world)
        .name("spawned", |pair| Some(pair.world).filter(|&world| world != 0))
        .for_people()
        .build()
}

pub(super) fn one_sided_traffic<'a>(view: &'a View<'a>) -> Table<'a> {
    Table::of(&view.profile.one_sided_traffic)
        .only(|pair| {
            view.includes_pair(pair.world, [pair.origin, pair.target], view.profile.job.traffic_block)
        })
        .name("origin", |pair| pair.origin)
        .name("target", |pair| pair.target)
        .volume(|pair| pair.volume)
        .name("world", |pair| pair.world)
        .name("spawned", |pair| Some(pair.world).filter(|&world| world != 0))
        .for_people()
        .build()
}

pub(super) fn threads<'a>(view: &'a View<'a>) -> Table<'a> {
    let rank = |row: u32| view.profile.ranks.get(row as usize);
    Table::of(&view.profile.activity.threads)
        .only(|thread| rank(thread.rank_row).is_some_and(|rank| view.includes(rank.world, rank.rank)))
        .name("world", move |thread| Some(rank(thread.rank_row)?.world))
        .name("rank", move |thread| Some(rank(thread.rank_row)?.rank))
        .name("id", |thread| thread.id)
        .name("name", |thread| &thread.name)
        .name("cpu_binding", |thread| &thread.cpu_binding)
        .figure("cpu_s", Unit::Seconds, |thread| thread.cpu_s)
        .figure("work_s", Unit::Seconds, |thread| thread.work_s)
        .figure("mpi_s", Unit::Seconds, |thread| thread.mpi_s)
        .figure("idle_s", Unit::Seconds, |thread| thread.idle_s)
        .name("label", move |thread| rank(thread.rank_row).map(names::rank))
        .for_people()
        .build()
}

pub(super) fn counters<'a>(view: &'a View<'a>) -> Table<'a> {
    let measured = |counter: &'a Counter| (counter.ranks > 0).then_some(counter);
    let over_nodes = move |counter| measured(counter).map(|counter| &counter.over_nodes);
    let host = |row: u32| Some(&view.profile.nodes.get(row as usize)?.host);
    let shown = |get: fn(&Spread) -> f64| {
        move |counter: &'a Counter| {
            Some(Value::Measure(get(&measured(counter)?.over_ranks), Unit::of_counter(&counter.name)))
        }
    };
    let mut table = Table::of(&view.profile.activity.counters)
        .name("name", |counter| &counter.name)
        .figure("ranks", Unit::Count, |counter| counter.ranks)
        .spread("over_ranks", Unit::Count, move |counter| Some(&measured(counter)?.over_ranks))
        .group("over_nodes", |table| {
            table
                .figure("total", Unit::Count, move |counter| Some(over_nodes(counter)?.total))
                .figure("min", Unit::Count, move |counter| Some(over_nodes(counter)?.min))
                .figure("mean", Unit::Count, move |counter| Some(over_nodes(counter)?.mean))
                .figure("max", Unit::Count, move |counter| Some(over_nodes(counter)?.max))
                .figure("stddev", Unit::Count, move |counter| Some(over_nodes(counter)?.stddev))
                .name("min_host", move |counter| host(over_nodes(counter)?.min_rank))
                .name("max_host", move |counter| host(over_nodes(counter)?.max_rank))
        })
        .figure("measured_share", Unit::Share, move |counter| Some(measured(counter)?.measured_share))
        .name("reason", |counter| &counter.reason)
        .name("note", |counter| match counter.measured_share {
            share if counter.reason.is_empty() && share > 0.0 && share < 1.0 => {
                format!("scaled; counted {} of the time", percent(share))
            }
            _ => counter.reason.clone(),
        })
        .for_people();
    table = table.figure("total", Unit::Count, shown(|spread| spread.total)).for_people();
    table = table.figure("min", Unit::Count, shown(|spread| spread.min)).for_people();
    table = table.figure("mean", Unit::Count, shown(|spread| spread.mean)).for_people();
    table.figure("max", Unit::Count, shown(|spread| spread.max)).for_people().build()
}

pub(super) fn series<'a>(view: &'a View<'a>) -> Table<'a> {
    Table::of(&view.profile.activity.series)
        .figure("at_s", Unit::Seconds, |usage| usage.at_s)
        .figure("mean_rss_bytes", Unit::Bytes, |usage| usage.mean_rss_bytes)
        .figure("max_rss_bytes", Unit::Bytes, |usage| usage.max_rss_bytes)
        .figure("mean_cpus", Unit::Count, |usage| usage.mean_cpus)
        .figure("max_cpus", Unit::Count, |usage| usage.max_cpus)
        .build()
}
