//! What an OTF2 archive's events refer to: strings, regions, call paths, locations and communicators.
//!
//! Communicators hold only the selected ranks, so that the archive is complete in itself.

use anyhow::Result;
use mprof_store::terms::{Class, ResourceKind};
use rustc_hash::FxHashMap;

use super::library::Definitions;
use crate::export::call_paths::Frame;
use crate::export::walk::{Figure, Timeline};
use crate::interned::intern;
use crate::traces::{Member, Thread, Traces};

// The values of OTF2's enumerations.
pub const UNDEFINED: u32 = u32::MAX;
const USER_PARADIGM: u8 = 1;
const OPENMP_PARADIGM: u8 = 3;
const MPI_PARADIGM: u8 = 4;
const NO_PARADIGM: u8 = 22;
const UINT64_TYPE: u8 = 4;
const STRING_TYPE: u8 = 11;
const CALLING_CONTEXT_TYPE: u8 = 21;
const PROCESS: u8 = 1;
const CPU_THREAD: u8 = 1;
const ACCELERATOR_STREAM: u8 = 2;
const LOCATIONS_GROUP: u8 = 4;
const COMMUNICATOR_GROUP: u8 = 5;
const FUNCTION_ROLE: u8 = 1;
const CODE_ROLE: u8 = 4;
const PARALLEL_ROLE: u8 = 5;

fn role(class: Class) -> u8 {
    match class {
        Class::TeamLock => 12,
        Class::Barrier | Class::TeamBarrier => 15,
        Class::OneToAll => 23,
        Class::AllToOne => 24,
        Class::AllToAll => 25,
        Class::Partial => 26,
        Class::File | Class::CollectiveFile | Class::FileRead | Class::FileWrite => 27,
        Class::FileOpen | Class::FileSync | Class::FileFlush | Class::FileMetadata => 38,
        Class::Send | Class::Receive | Class::SendReceive => 28,
        Class::OneSided | Class::Synchronise => 29,
        _ => FUNCTION_ROLE,
    }
}

fn paradigm(traces: &Traces, function: Option<usize>) -> u8 {
    match traces.class(function) {
        Class::Parallel | Class::TeamBarrier | Class::TeamLock => OPENMP_PARADIGM,
        _ if traces.is_compute(function) => NO_PARADIGM,
        _ => MPI_PARADIGM,
    }
}

/// A process's first thread has the process's number, since ViTE takes a peer's rank for its location.
pub fn location_id(process: u32, nth_thread: u32) -> u64 {
    u64::from(nth_thread) << 32 | u64::from(process)
}

/// The attributes before it are the [`Figure`]s.
pub const SITE_ATTRIBUTE: u32 = Figure::NAMES.len() as u32;
pub const PATH_ATTRIBUTE: u32 = SITE_ATTRIBUTE + 1;
pub const FILE_ATTRIBUTE: u32 = PATH_ATTRIBUTE + 1;

/// A line that a call path goes through.
pub struct SourceLine {
    /// The function, file and line as one string.
    pub name: u32,
    /// That of the function.
    region: u32,
    file: u32,
    line: u32,
}

pub struct Communicator {
    pub id: u32,
    name: u32,
    /// One group, or the two of an intercommunicator. Members are processes.
    groups: Vec<Vec<u64>>,
    /// By rank: its group, and its place in that group.
    pub places: FxHashMap<usize, (usize, u32)>,
}

impl Communicator {
    pub fn is_between_groups(&self) -> bool {
        self.groups.len() > 1
    }
}

struct Process {
    name: u32,
    node: u32,
}

struct Location {
    id: u64,
    name: u32,
    kind: u8,
    process: u32,
    events: u64,
}

#[derive(Default)]
pub struct Strings {
    ids: FxHashMap<String, u32>,
}

impl Strings {
    fn id(&mut self, text: &str) -> u32 {
        let next = self.ids.len() as u32;
        self.ids.get(text).copied().unwrap_or_else(|| *self.ids.entry(text.into()).or_insert(next))
    }
}

#[derive(Default)]
pub struct Catalog {
    strings: Strings,
    /// Names, roles and paradigms. The functions come first, in their order, and then "unknown".
    regions: Vec<(u32, u8, u8)>,
    named_regions: FxHashMap<(u32, bool), u32>,
    nodes: Vec<u32>,
    processes: Vec<Process>,
    locations: Vec<Location>,
    /// By location of the call paths.
    pub source_lines: Vec<SourceLine>,
    /// By channel.
    pub communicators: Vec<Option<Communicator>>,
}

impl Catalog {
    pub fn new(timeline: &Timeline) -> Self {
        let (traces, mut catalog) = (timeline.traces, Self::default());
        let strings = &mut catalog.strings;
        strings.id("");
        for function in (0..traces.functions.len()).map(Some).chain([None]) {
            let name = strings.id(traces.function_name(function));
            catalog.regions.push((name, role(traces.class(function)), paradigm(traces, function)));
        }
        let mut functions = FxHashMap::default();
        for site in &timeline.paths.locations {
            let line =
                if site.file.is_empty() { String::new() } else { format!(" {}:{}", site.file, site.line) };
            let function = strings.id(&site.function);
            let region = intern(&mut functions, &mut catalog.regions, function, || {
                (function, FUNCTION_ROLE, NO_PARADIGM)
            });
            let (name, file) = (strings.id(&format!("{}{line}", site.function)), strings.id(&site.file));
            catalog.source_lines.push(SourceLine { name, region: region as u32, file, line: site.line });
        }
        let (mut nodes, mut processes) = (FxHashMap::default(), FxHashMap::default());
        for (position, rank) in timeline.ranks() {
            let node = *nodes.entry(&rank.file.identity.host).or_insert_with_key(|host| {
                catalog.nodes.push(strings.id(host));
                catalog.nodes.len() as u32
            });
            processes.insert(position, catalog.processes.len() as u64);
            catalog.processes.push(Process { name: strings.id(&timeline.rank_name(rank)), node });
        }
        let mut ids = 0..;
        for (position, channel) in traces.channels.iter().enumerate() {
            let members: Vec<Member> = channel
                .members
                .iter()
                .filter(|member| processes.contains_key(&member.rank))
                .copied()
                .collect();
            let mut groups: Vec<_> = members.chunk_by(|one, other| one.group == other.group).collect();
            // With one side of an intercommunicator left out, it carries no message.
            let sides = if channel.kind == ResourceKind::Intercommunicator { 2 } else { 1 };
            if groups.len() != sides
                || !matches!(channel.kind, ResourceKind::Communicator | ResourceKind::Intercommunicator)
            {
                groups.clear();
            }
            let places = groups.iter().enumerate().flat_map(|(side, group)| {
                group.iter().zip(0..).map(move |(member, place)| (member.rank, (side, place)))
            });
            catalog.communicators.push((!groups.is_empty()).then(|| {
                Communicator {
                    id: ids.next().unwrap_or(UNDEFINED),
                    name: strings.id(&traces.channel_name(position)),
                    groups: groups
                        .iter()
                        .map(|group| group.iter().map(|member| processes[&member.rank]).collect())
                        .collect(),
                    places: places.collect(),
                }
            }));
        }
        catalog
    }

    pub fn string(&mut self, text: &str) -> u32 {
        self.strings.id(text)
    }

    pub fn named_region(&mut self, name: &str, is_parallel: bool) -> u32 {
        let name = self.strings.id(name);
        *self.named_regions.entry((name, is_parallel)).or_insert_with(|| {
            self.regions.push(if is_parallel {
                (name, PARALLEL_ROLE, OPENMP_PARADIGM)
            } else {
                (name, CODE_ROLE, USER_PARADIGM)
            });
            self.regions.len() as u32 - 1
        })
    }

    pub fn add_location(&mut self, id: u64, process: u32, thread: &Thread, events: u64) {
        self.locations.push(Location {
            id,
            name: self.strings.id(&thread
                .device
                .as_ref()
                .map_or(format!("thread {}", thread.number), |name| format!("device {name}"))),
            kind: if thread.device.is_some() { ACCELERATOR_STREAM } else { CPU_THREAD },
            process,
            events,
        });
    }

    pub fn write(mut self, out: &Definitions, frames: &[Frame]) -> Result<()> {
        let [empty, machine, node, site, path, file] =
            ["", "machine", "node", "call_site", "call_path", "file"].map(|text| self.strings.id(text));
        let figures = Figure::NAMES.map(|name| self.strings.id(name));
        let mut strings: Vec<_> = self.strings.ids.iter().map(|(text, &id)| (id, text)).collect();
        strings.sort_unstable();
        strings.into_iter().try_for_each(|(id, text)| out.string(id, text))?;

        (0..).zip(figures).try_for_each(|(id, name)| out.attribute(id, name, empty, UINT64_TYPE))?;
        out.attribute(SITE_ATTRIBUTE, site, empty, STRING_TYPE)?;
        out.attribute(PATH_ATTRIBUTE, path, empty, CALLING_CONTEXT_TYPE)?;
        out.attribute(FILE_ATTRIBUTE, file, empty, STRING_TYPE)?;
        out.node(0, machine, machine, UNDEFINED)?;
        (1..).zip(&self.nodes).try_for_each(|(id, &host)| out.node(id, host, node, 0))?;
        for (id, process) in (0..).zip(&self.processes) {
            out.process(id, process.name, PROCESS, process.node, UNDEFINED)?;
        }
        for location in &self.locations {
            out.location(location.id, location.name, location.kind, location.events, location.process)?;
        }
        for (id, &(name, role, paradigm)) in (0..).zip(&self.regions) {
            out.region(id, name, name, empty, role, paradigm, 0, empty, 0, 0)?;
        }
        (0..).zip(&self.source_lines).try_for_each(|(id, at)| out.source_line(id, at.file, at.line))?;
        for (id, &Frame { location, parent }) in (0..).zip(frames) {
            let parent = parent.map_or(UNDEFINED, |parent| parent as u32);
            out.calling_context(id, self.source_lines[location].region, location as u32, parent)?;
        }
        let first_threads: Vec<_> =
            (0..self.processes.len() as u32).map(|process| location_id(process, 0)).collect();
        out.group(0, empty, LOCATIONS_GROUP, MPI_PARADIGM, &first_threads)?;
        let mut last_group = 0;
        for communicator in self.communicators.iter().flatten() {
            for members in &communicator.groups {
                last_group += 1;
                out.group(last_group, empty, COMMUNICATOR_GROUP, MPI_PARADIGM, members)?;
            }
            let Communicator { id, name, .. } = *communicator;
            if communicator.is_between_groups() {
                out.intercommunicator(id, name, last_group - 1, last_group, UNDEFINED, 0)?;
            } else {
                out.communicator(id, name, last_group, UNDEFINED, 0)?;
            }
        }
        Ok(())
    }
}
