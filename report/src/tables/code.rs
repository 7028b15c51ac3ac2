//! The columns of the tables of conclusions, and of the code between MPI calls.

use mprof_store::profile::Finding;
use mprof_store::profile::Site;

use crate::names;
use crate::table::{Table, Value};
use crate::units::Unit;
use crate::view::View;

/// All its sentences in one.
fn finding_text(finding: &Finding) -> String {
    let sentences = [&finding.headline, &finding.saving, &finding.evidence, &finding.advice];
    sentences.map(String::as_str).into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ")
}

pub(super) fn findings<'a>(view: &'a View<'a>) -> Table<'a> {
    Table::of(&view.profile.findings)
        .name("kind", |finding| &finding.kind)
        .name("ranks", |finding| Value::Ranks(&finding.ranks))
        .figure("cost_s", Unit::Seconds, |finding| finding.cost_s)
        .name("text", finding_text)
        .name("headline", |finding| &finding.headline)
        .name("saving", |finding| &finding.saving)
        .name("evidence", |finding| &finding.evidence)
        .name("advice", |finding| &finding.advice)
        .name("site", |finding| finding.site)
        .name("stretch", |finding| finding.stretch)
        .name("path", |finding| finding.path)
        .figure("from_s", Unit::Seconds, |finding| finding.from_s)
        .figure("to_s", Unit::Seconds, |finding| finding.to_s)
        .name("function", |finding| &finding.location.function)
        .name("file", |finding| &finding.location.file)
        .name("line", |finding| Some(finding.location.line).filter(|&line| line != 0))
        .build()
}

pub(super) fn warnings<'a>(view: &'a View<'a>) -> Table<'a> {
    Table::of(&view.profile.warnings).name("text", |warning| &warning.text).build()
}

pub(super) fn stretches<'a>(view: &'a View<'a>) -> Table<'a> {
    let profile = view.profile;
    let known = |site: u32| ((site as usize) < profile.sites.len()).then_some(site);
    let call = |site: u32| profile.sites.get(site as usize).map(call_at);
    Table::of(&profile.stretches)
        .indexed("id", Unit::None, |row, _| row)
        .name("after", move |stretch| known(stretch.after))
        .name("before", move |stretch| known(stretch.before))
        .name("after_call", move |stretch| call(stretch.after))
        .name("before_call", move |stretch| call(stretch.before))
        .figure("count", Unit::Count, |stretch| stretch.count)
        .times("time_s", |stretch| &stretch.time_s)
        .figure("greatest_s", Unit::Seconds, |stretch| stretch.greatest_s)
        .build()
}

pub(super) fn path_stretches<'a>(view: &'a View<'a>) -> Table<'a> {
    let call = |path: u32| view.profile.paths.get(path as usize).map(|path| call_at(&path.own));
    Table::of(&view.profile.path_stretches)
        .name("stretch", |part| part.stretch)
        .name("after_path", |part| part.after_path)
        .name("before_path", |part| part.before_path)
        .name("after_call", move |part| call(part.after_path))
        .name("before_call", move |part| call(part.before_path))
        .figure("count", Unit::Count, |part| part.count)
        .times("time_s", |part| &part.time_s)
        .figure("greatest_s", Unit::Seconds, |part| part.greatest_s)
        .build()
}

fn call_at(site: &Site) -> String {
    let place = names::file_and_line(&site.caller).unwrap_or_else(|| names::code(&site.caller));
    format!("{} at {place}", site.function)
}

pub(super) fn regions<'a>(view: &'a View<'a>) -> Table<'a> {
    let regions = &view.profile.regions;
    Table::of(regions)
        .name("name", |region| Value::Text(region.name.as_str().into()))
        .figure("calls", Unit::Count, |region| region.calls)
        .times("time_s", |region| &region.time_s)
        .times("mpi_s", |region| &region.mpi_s)
        .group("efficiency", |table| {
            table
                .figure("parallel", Unit::Share, |region| region.efficiency.parallel)
                .figure("load_balance", Unit::Share, |region| region.efficiency.load_balance)
                .figure("communication", Unit::Share, |region| region.efficiency.communication)
        })
        .indexed("id", Unit::None, |row, _| row)
        .name("parent", |region| region.parent)
        .name("path", |region| names::region_path(regions, region))
        .build()
}
