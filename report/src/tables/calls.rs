//! The columns of the tables of calls.

use mprof_store::profile::{Frame, Function, Path, Resource, Site};
use mprof_store::terms::ResourceKind;

use super::location::located;
use crate::names;
use crate::table::{Table, TableBuilder, Value};
use crate::units::{Unit, ratio};
use crate::view::View;

const LISTED_CALLERS: usize = 3;

pub(super) fn functions<'a>(view: &'a View<'a>) -> Table<'a> {
    let wall_s = view.wall_total_s;
    Table::of(&view.functions)
        .name("name", |function: &Function| &function.name)
        .volume(|function| function.volume)
        .times("time_s", |function| &function.time_s)
        .times("wait_s", |function| &function.wait_s)
        .figure("share", Unit::Share, move |function| {
            ratio(function.time_s.total, wall_s).filter(|_| function.class.is_within_wall_time())
        })
        .for_people()
        .build()
}

pub(super) fn sites<'a>(view: &'a View<'a>) -> Table<'a> {
    // The shortest and longest call are kept only over all ranks.
    let has_extremes = view.selection.ranks.is_none();
    let table = calls_from(Table::of(&view.sites), |site| site, has_extremes)
        .indexed("id", Unit::None, |row, _| view.site_ids[row])
        .name("offset", |site| (!site.caller.object.is_empty()).then_some(site.caller.offset));
    with_source(table, |site| site).build()
}

pub(super) fn paths<'a>(view: &'a View<'a>) -> Table<'a> {
    let frames = &view.profile.frames;
    let table = Table::of(&view.profile.paths).name("layer", |path| &path.layer);
    let table = calls_from(table, |path| &path.own, true)
        .indexed("id", Unit::None, |row, _| row)
        .name("site", |path| path.site)
        .name("via", |path| &path.own.via)
        .name("own_frame", |path| path.own_frame)
        .name("cut_short", |path| path.is_cut_short)
        .name("frames", |path| Value::Frames(frames, path.frame))
        .name("called_from", |path| called_from(path, frames))
        .for_people();
    with_source(table, |path| &path.own).build()
}

fn calls_from<'a, T>(
    table: TableBuilder<'a, T>,
    site: fn(&T) -> &Site,
    has_extremes: bool,
) -> TableBuilder<'a, T> {
    let called = move |row| {
        // Calls that are counted and not timed have no longest one.
        Some(site(row)).filter(|site| has_extremes && site.volume.calls > 0 && site.greatest_s > 0.0)
    };
    located(table.name("function", move |row| &site(row).function), "caller", move |row| &site(row).caller)
        .volume(move |row| site(row).volume)
        .times("time_s", move |row| &site(row).time_s)
        .times("wait_s", move |row| &site(row).wait_s)
        .figure("least_s", Unit::Seconds, move |row| Some(called(row)?.least_s))
        .figure("greatest_s", Unit::Seconds, move |row| Some(called(row)?.greatest_s))
}

fn with_source<'a, T>(table: TableBuilder<'a, T>, site: fn(&T) -> &Site) -> TableBuilder<'a, T> {
    table
        .name("source", move |row| &site(row).source)
        .name("at", move |row| names::line_or_offset(&site(row).caller))
        .for_people()
}

/// The first few frames beyond the path's own, and how it ends.
fn called_from(path: &Path, frames: &[Frame]) -> String {
    let mut callers = path.callers(frames);
    let mut parts = vec![names::chain(callers.by_ref().take(LISTED_CALLERS))];
    parts.extend(callers.next().map(|_| "...".to_owned()));
    parts.extend(path.is_cut_short.then(|| "(cut short)".to_owned()));
    parts.retain(|part| !part.is_empty());
    parts.join(" < ")
}

pub(super) fn sizes<'a>(view: &'a View<'a>) -> Table<'a> {
    let profile = view.profile;
    Table::of(&profile.sizes)
        .name("site", |size| size.site)
        .name("function", |size| profile.sites.get(size.site as usize).map(|site| &site.function))
        .figure("least_bytes", Unit::Bytes, |size| size.least_bytes)
        .figure("greatest_bytes", Unit::Bytes, |size| size.greatest_bytes)
        .volume(|size| size.volume)
        .figure("time_s", Unit::Seconds, |size| size.time_s)
        .figure("least_s", Unit::Seconds, |size| (size.volume.calls > 0).then_some(size.least_s))
        .figure("greatest_s", Unit::Seconds, |size| (size.volume.calls > 0).then_some(size.greatest_s))
        .name("call", |size| names::site_at(profile, size.site))
        .for_people()
        .build()
}

pub(super) fn communicators<'a>(view: &'a View<'a>) -> Table<'a> {
    let is_inter = |resource: &Resource| resource.kind == ResourceKind::Intercommunicator;
    resources(view, &[ResourceKind::Communicator, ResourceKind::Intercommunicator])
        .figure("remote_size", Unit::Count, move |resource| {
            is_inter(resource).then_some(resource.remote_size)
        })
        .build()
}

pub(super) fn windows<'a>(view: &'a View<'a>) -> Table<'a> {
    resources(view, &[ResourceKind::Window]).build()
}

pub(super) fn files<'a>(view: &'a View<'a>) -> Table<'a> {
    resources(view, &[ResourceKind::File]).build()
}

fn resources<'a>(view: &'a View<'a>, kinds: &[ResourceKind]) -> TableBuilder<'a, Resource> {
    let profile = view.profile;
    Table::of(&profile.resources)
        .only(|resource| kinds.contains(&resource.kind))
        .name("name", |resource| &resource.name)
        .figure("size", Unit::Count, |resource| resource.size)
        .volume(|resource| resource.volume)
        .times("time_s", |resource| &resource.time_s)
        .name("site", |resource| resource.site)
        .name("label", |resource| match resource.site.and_then(|site| names::site_at(profile, site)) {
            _ if !resource.name.is_empty() => resource.name.clone(),
            Some(site) => format!("made by {site}"),
            None => "unnamed".to_owned(),
        })
        .for_people()
}
