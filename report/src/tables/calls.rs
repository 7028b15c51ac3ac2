//! The columns of the tables of MPI calls.

use mprof_store::profile::{Channel, Function};
use mprof_store::terms::ChannelKind;

use super::location::located;
use crate::names;
use crate::table::{Table, TableBuilder};
use crate::units::{Unit, ratio};
use crate::view::{SiteRow, View};

pub(super) fn functions<'a>(view: &'a View<'a>) -> Table<'a> {
    let wall_s = view.wall_total_s;
    Table::of(&view.functions)
        .name("name", |function: &Function| &function.name)
        .volume(|function| [function.calls, function.bytes_sent, function.bytes_received])
        .times("time_s", |function| &function.time_s)
        .times("wait_s", |function| &function.wait_s)
        .figure("share", Unit::Share, move |function| {
            ratio(function.time_s.total, wall_s).filter(|_| function.class.is_within_wall_time())
        })
        .for_people()
        .build()
}

pub(super) fn sites<'a>(view: &'a View<'a>) -> Table<'a> {
    let table = Table::of(&view.sites).name("function", |row: &SiteRow| &row.site.function);
    located(table, "caller", |row| &row.site.caller)
        .volume(|row| [row.site.calls, row.site.bytes_sent, row.site.bytes_received])
        .times("time_s", |row| &row.site.time_s)
        .times("wait_s", |row| &row.site.wait_s)
        .figure("least_s", Unit::Seconds, |row| row.extremes_known().then_some(row.site.least_s))
        .figure("greatest_s", Unit::Seconds, |row| row.extremes_known().then_some(row.site.greatest_s))
        .name("id", |row| row.id)
        .name("offset", |row| (!row.site.caller.object.is_empty()).then_some(row.site.caller.offset))
        .name("source", |row| &row.site.source)
        .name("at", |row| names::line_or_offset(&row.site.caller))
        .for_people()
        .build()
}

pub(super) fn sizes<'a>(view: &'a View<'a>) -> Table<'a> {
    let profile = view.profile;
    Table::of(&profile.sizes)
        .name("site", |size| size.site)
        .name("function", |size| profile.sites.get(size.site as usize).map(|site| &site.function))
        .figure("least_bytes", Unit::Bytes, |size| size.least_bytes)
        .figure("greatest_bytes", Unit::Bytes, |size| size.greatest_bytes)
        .volume(|size| [size.calls, size.bytes_sent, size.bytes_received])
        .figure("time_s", Unit::Seconds, |size| size.time_s)
        .figure("least_s", Unit::Seconds, |size| (size.calls > 0).then_some(size.least_s))
        .figure("greatest_s", Unit::Seconds, |size| (size.calls > 0).then_some(size.greatest_s))
        .name("call", |size| names::site_at(profile, size.site))
        .for_people()
        .build()
}

pub(super) fn communicators<'a>(view: &'a View<'a>) -> Table<'a> {
    let is_inter = |channel: &Channel| channel.kind == ChannelKind::Intercommunicator;
    channels(view, &[ChannelKind::Communicator, ChannelKind::Intercommunicator])
        .figure("remote_size", Unit::Count, move |channel| is_inter(channel).then_some(channel.remote_size))
        .build()
}

pub(super) fn windows<'a>(view: &'a View<'a>) -> Table<'a> {
    channels(view, &[ChannelKind::Window]).build()
}

pub(super) fn files<'a>(view: &'a View<'a>) -> Table<'a> {
    channels(view, &[ChannelKind::File]).build()
}

fn channels<'a>(view: &'a View<'a>, kinds: &[ChannelKind]) -> TableBuilder<'a, Channel> {
    let profile = view.profile;
    Table::of(&profile.channels)
        .only(|channel| kinds.contains(&channel.kind))
        .name("name", |channel| &channel.name)
        .figure("size", Unit::Count, |channel| channel.size)
        .volume(|channel| [channel.calls, channel.bytes_sent, channel.bytes_received])
        .times("time_s", |channel| &channel.time_s)
        .name("site", |channel| channel.site)
        .name("label", |channel| match channel.site.and_then(|site| names::site_at(profile, site)) {
            _ if !channel.name.is_empty() => channel.name.clone(),
            Some(site) => format!("made by {site}"),
            None => "unnamed".to_owned(),
        })
        .for_people()
}
