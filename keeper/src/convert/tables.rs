//! Copies the record's tables. Objects, sites, callers, paths, resources and regions keep their row numbers.

use std::collections::BTreeMap;

use mprof_record as record;
use mprof_record::{Record, Text, handle_kind, resource_kind, role};
use mprof_store::rank::{
    Caller, Handles, Object, Path, Peer, RankFile, Region, Resource, Site, Slot, Stretch,
};
use mprof_store::terms::{ResourceKind, Role, Volume};

use super::functions::Functions;
use super::time::Time;

pub fn text(record: Record, text: &Text) -> String {
    String::from_utf8_lossy(&record.text(text)).into_owned()
}

pub fn slots(record: Record, time: Time, functions: &mut Functions) -> Vec<Slot> {
    let copy = |(thread, slot): (u32, &record::Slot)| {
        let (key, ticks) = (slot.key, slot.ticks.get());
        let volume = Volume::new(slot.calls.get(), slot.bytes_sent.get(), slot.bytes_received.get());
        // A running rank may be halfway through these fields.
        let greatest = slot.greatest_ticks.get().min(ticks);
        let least = if volume.calls == 0 { 0 } else { slot.least_ticks.get().min(greatest) };
        (ticks != 0 || volume != Volume::default()).then(|| Slot {
            thread,
            function: functions.row(key.function.into()),
            site: key.path,
            path: None,
            resource: key.resource,
            region: key.region,
            size_class: key.size_class,
            role: match key.role {
                role::ROOT => Role::Root,
                role::FAILED_POLL => Role::FailedPoll,
                role::IDLE => Role::Idle,
                role::SENDS_ONLY => Role::SendsOnly,
                role::UNTIMED => Role::Untimed,
                _ => Role::Plain,
            },
            volume,
            total_ns: time.ns(ticks),
            least_ns: time.ns(least),
            greatest_ns: time.ns(greatest),
        })
    };
    record.rows().filter_map(copy).collect()
}

pub fn stretches(record: Record, time: Time) -> Vec<Stretch> {
    let copy = |(thread, stretch): (u32, &record::Stretch)| Stretch {
        thread,
        after: stretch.after,
        before: stretch.before,
        after_path: None,
        before_path: None,
        count: stretch.count.get(),
        total_ns: time.ns(stretch.ticks.get()),
        squared_ns: f64::from_bits(stretch.squared_ticks.get()) * time.nanoseconds_per_tick.powi(2),
        greatest_ns: time.ns(stretch.greatest_ticks.get()),
    };
    record.rows().map(copy).filter(|stretch| stretch.count > 0).collect()
}

/// In rank order.
pub fn peers(record: Record, time: Time) -> Vec<Peer> {
    let mut peers = BTreeMap::new();
    for (_, row) in record.rows::<record::Peer>() {
        let rank = row.rank as u32;
        let peer = peers.entry(rank).or_insert_with(|| Peer { rank, ..Peer::default() });
        peer.messages += row.messages.get();
        peer.bytes += row.bytes.get();
        peer.blocked_ns += time.ns(row.blocked_ticks.get());
        peer.jointly_blocked_ns += time.ns(row.jointly_blocked_ticks.get());
        let (sent, received) = (row.one_sided_bytes_sent.get(), row.one_sided_bytes_received.get());
        peer.one_sided += Volume::new(row.one_sided_calls.get(), sent, received);
    }
    peers.into_values().filter(|peer| *peer != Peer { rank: peer.rank, ..Peer::default() }).collect()
}

pub fn handles(record: Record) -> Vec<Handles> {
    let count = |(kind, name): (usize, &&str)| {
        let threads = || record.rows::<record::Thread>().map(|(_, thread)| thread);
        let freed = threads().map(|thread| thread.freed[kind].get()).sum();
        Handles { kind: name.to_string(), made: threads().map(|thread| thread.made[kind].get()).sum(), freed }
    };
    handle_kind::NAMES.iter().enumerate().map(count).filter(|row| row.made + row.freed > 0).collect()
}

/// Open visits last until `wall_ticks`.
pub fn regions(record: Record, time: Time, wall_ticks: u64) -> Vec<Region> {
    let visit = |(thread, visit): (u32, &record::Visit)| {
        let finished = visit.ticks.acquire();
        let open = visit.open_since.get().checked_sub(1).map(|since| wall_ticks.saturating_sub(since));
        (visit.region, thread, visit.calls.get(), time.ns((finished + open.unwrap_or(0)).min(wall_ticks)))
    };
    let visits: Vec<_> = record.rows().map(visit).collect();
    let name = |(_, region): (u32, &record::Region)| Region {
        name: text(record, &region.name),
        parent: region.parent,
        ..Region::default()
    };
    let mut regions: Vec<Region> = record.rows().map(name).collect();
    for (region, thread, calls, total_ns) in visits {
        let Some(region) = regions.get_mut(region as usize) else { continue };
        if total_ns > region.total_ns || region.calls == 0 {
            (region.total_ns, region.thread) = (total_ns, thread);
        }
        region.calls += calls;
    }
    regions
}

pub fn resources(record: Record) -> Vec<Resource> {
    let copy = |(_, resource): (u32, &record::Resource)| Resource {
        id: resource.id,
        group: resource.group,
        kind: match resource.kind {
            resource_kind::COMMUNICATOR => ResourceKind::Communicator,
            resource_kind::INTERCOMMUNICATOR => ResourceKind::Intercommunicator,
            resource_kind::WINDOW => ResourceKind::Window,
            resource_kind::FILE => ResourceKind::File,
            resource_kind::PATH => ResourceKind::Path,
            resource_kind::DEVICE => ResourceKind::Device,
            resource_kind::KERNEL => ResourceKind::Kernel,
            resource_kind::COPY => ResourceKind::Copy,
            resource_kind::FAILURE => ResourceKind::Failure,
            resource_kind::SYMBOL => ResourceKind::Symbol,

            _ => ResourceKind::Other,
        },
        name: text(record, &resource.name),
        rank: resource.rank,
        size: resource.size,
        remote_size: resource.remote_size,
        site: resource.path,
    };
    record.rows().map(copy).collect()
}

pub fn paths(record: Record) -> Vec<Path> {
    record.rows().map(|(_, &record::Path { site, callers })| Path { site, callers }).collect()
}

/// Until the paths have been read, which must come after all that refers to them, a path stands in for its site.
pub fn find_sites(file: &mut RankFile) {
    let find = |site: &mut u32| {
        let path = file.paths.get(*site as usize)?;
        Some(std::mem::replace(site, path.site))
    };
    file.slots.iter_mut().for_each(|slot| slot.path = find(&mut slot.site));
    file.positions.iter_mut().for_each(|position| position.path = find(&mut position.site));
    file.resources.iter_mut().for_each(|resource| _ = find(&mut resource.site));
    for stretch in &mut file.stretches {
        (stretch.after_path, stretch.before_path) = (find(&mut stretch.after), find(&mut stretch.before));
    }
}

pub fn callers(record: Record) -> Vec<Caller> {
    let copy = |(_, caller): (u32, &record::Caller)| Caller {
        parent: caller.parent,
        object: caller.object,
        offset: caller.offset,
        script_function: text(record, &caller.script_function),
        script_file: text(record, &caller.script_file),
        script_line: caller.script_line,
    };
    record.rows().map(copy).collect()
}

pub fn sites(record: Record, functions: &mut Functions) -> Vec<Site> {
    let copy = |(_, site): (u32, &record::Site)| Site {
        function: functions.row(site.function),
        object: site.object,
        offset: site.offset,
        script_function: text(record, &site.script_function),
        script_file: text(record, &site.script_file),
        script_line: site.script_line,
    };
    record.rows().map(copy).collect()
}

pub fn objects(record: Record) -> Vec<Object> {
    let copy = |(_, object): (u32, &record::Object)| Object {
        path: text(record, &object.path),
        build_id: hex::encode(record.text(&object.build_id)),
        file_bytes: object.file_bytes,
        modified_unix_ns: object.modified_unix_ns,
    };
    record.rows().map(copy).collect()
}
