//! Writes an OTF2 archive: a location for each thread, with its calls, messages and collectives.

mod catalog;
mod library;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use mprof_store::run::RunDirectory;
use mprof_store::trace::{Event, kind};
use rustc_hash::FxHashMap;
use tempfile::TempDir;

use super::walk::{GAP_NAME, Region, Slice, Timeline, Writer};
use crate::export::output::{cannot_write, folder_of};
use catalog::{
    Catalog, Communicator, FILE_ATTRIBUTE, PATH_ATTRIBUTE, SITE_ATTRIBUTE, UNDEFINED, location_id,
};
use library::{Archive, Events, Library};

/// OTF2's collective operations, in its order.
const OPERATIONS: [&str; 17] = [
    "barrier",
    "bcast",
    "gather",
    "gatherv",
    "scatter",
    "scatterv",
    "allgather",
    "allgatherv",
    "alltoall",
    "alltoallv",
    "alltoallw",
    "allreduce",
    "reduce",
    "reduce_scatter",
    "scan",
    "exscan",
    "reduce_scatter_block",
];
const ROOT_IS_SELF: u32 = UNDEFINED - 1;
const ROOT_IS_IN_THIS_GROUP: u32 = UNDEFINED - 2;

/// Where an archive goes. It is made in a hidden folder, and moved out when it is complete.
pub struct Target {
    library: Library,
    anchor: PathBuf,
    staging: TempDir,
}

impl Target {
    pub fn create(output: &Path) -> Result<Self> {
        let library = Library::load()?;
        // The events of `out.otf2` would go into `out`, which is often the run itself.
        let is_named_after_a_run = RunDirectory::new(output.with_extension("")).holds_run();
        let names_anchor =
            output.extension().is_some_and(|end| end == "otf2") && !output.is_dir() && !is_named_after_a_run;
        let anchor = if names_anchor { output.to_owned() } else { output.join("traces.otf2") };
        if let Some(taken) = parts(&anchor).iter().find(|path| path.symlink_metadata().is_ok()) {
            bail!("{} exists already; choose another name with -o", taken.display());
        }
        let folder = folder_of(&anchor);
        let staging = fs::create_dir_all(folder).and_then(|()| TempDir::with_prefix_in(".mprof-", folder));
        Ok(Self { library, staging: staging.map_err(|error| cannot_write(output, error))?, anchor })
    }

    pub fn write(self, timeline: &Timeline) -> Result<PathBuf> {
        self.write_archive(timeline).map_err(|error| cannot_write(&self.anchor, error))?;
        Ok(self.anchor)
    }

    fn write_archive(&self, timeline: &Timeline) -> Result<()> {
        let traces = timeline.traces;
        let name = Path::new(self.anchor.file_stem().unwrap_or_default());
        let mut archive = Archive::create(&self.library, self.staging.path(), name, traces.ranks.len())?;
        let (mut catalog, mut length) = (Catalog::new(timeline), 0);
        let operations: Vec<_> = traces.functions.iter().map(|function| operation(&function.name)).collect();
        for (process, (position, rank)) in (0..).zip(timeline.ranks()) {
            for (nth, thread) in (0..).zip(rank.threads.clone()) {
                let id = location_id(process, nth);
                let (end, count) = archive.location(id, |events| {
                    let (catalog, operations, begun) = (&mut catalog, &operations, FxHashMap::default());
                    timeline.walk(
                        thread,
                        &mut Location { events, catalog, timeline, operations, rank: position, begun },
                    )
                })?;
                catalog.add_location(id, process, &traces.threads[thread], count);
                length = length.max(end);
            }
        }
        archive.finish(|definitions| {
            definitions.clock(
                1_000_000_000,
                0,
                length + 1,
                traces.unix_ns.saturating_add_signed(timeline.earliest),
            )?;
            catalog.write(definitions, &timeline.paths.frames)
        })?;
        for part in parts(&self.anchor) {
            fs::rename(self.staging.path().join(part.file_name().unwrap_or_default()), part)?;
        }
        Ok(())
    }
}

/// An archive's folder of events, its definitions and its anchor.
fn parts(anchor: &Path) -> [PathBuf; 3] {
    [anchor.with_extension(""), anchor.with_extension("def"), anchor.to_owned()]
}

/// OTF2's number for a blocking or non-blocking collective.
fn operation(function: &str) -> Option<u8> {
    let name = function.strip_prefix("MPI_")?.to_lowercase();
    let name = name.strip_prefix('i').unwrap_or(&name);
    OPERATIONS.iter().position(|&operation| operation == name).map(|position| position as u8)
}

#[derive(Clone, Copy)]
struct Collective {
    operation: u8,
    communicator: u32,
    root: u32,
    sent: u64,
    received: u64,
}

/// What a request of this location stands for.
enum Begun {
    Message,
    Collective(Collective),
}

struct Location<'a, 'b> {
    events: &'a mut Events<'b>,
    catalog: &'a mut Catalog,
    timeline: &'a Timeline<'a>,
    /// By function.
    operations: &'a [Option<u8>],
    rank: usize,
    begun: FxHashMap<u64, Begun>,
}

impl Location<'_, '_> {
    fn communicator(&self, event: &Event) -> Option<&Communicator> {
        let channel = self.timeline.traces.ranks[self.rank].channels.get(&event.resource)?;
        self.catalog.communicators[*channel].as_ref()
    }

    /// The peer's rank in the communicator, the communicator and the tag.
    fn address(&self, event: &Event) -> Option<(u32, u32, u32)> {
        let communicator = self.communicator(event)?;
        let (_, peer) = communicator.places.get(&self.timeline.traces.peer(self.rank, event.peer)?)?;
        Some((*peer, communicator.id, event.tag as u32))
    }

    /// `None` where OTF2 has no such operation, or the root is outside the selection.
    fn collective(&self, event: &Event, function: Option<usize>) -> Option<Collective> {
        let (operation, communicator) = (self.operations[function?]?, self.communicator(event)?);
        let has_root = self.timeline.traces.collective(function)?.has_root;
        let root = match self.timeline.traces.peer(self.rank, event.peer) {
            _ if !has_root => UNDEFINED,
            Some(root) if !communicator.places.contains_key(&root) => return None,
            Some(root) => communicator.places[&root].1,
            None if !communicator.is_between_groups() => return None,
            // In the root's group, only the root moves data.
            None if event.sent > 0 || event.received > 0 => ROOT_IS_SELF,
            None => ROOT_IS_IN_THIS_GROUP,
        };
        Some(Collective {
            operation,
            communicator: communicator.id,
            root,
            sent: event.sent,
            received: event.received,
        })
    }

    fn begin(&mut self, slice: &Slice, event: &Event) -> Result<()> {
        let (time, request) = (slice.start, event.request);
        let begun = match event.kind {
            kind::SEND => {
                let Some((to, communicator, tag)) = self.address(event) else { return Ok(()) };
                if request == 0 {
                    return self.events.send(time, to, communicator, tag, event.sent);
                }
                self.events.begin_send(time, to, communicator, tag, event.sent, request)?;
                Begun::Message
            }
            kind::POST => {
                self.events.begin_receive(time, request)?;
                Begun::Message
            }
            kind::COLLECTIVE => {
                let Some(collective) = self.collective(event, slice.function) else { return Ok(()) };
                if request == 0 {
                    self.events.enter_collective(time)?;
                } else {
                    self.events.begin_collective(time, request)?;
                }
                Begun::Collective(collective)
            }
            _ => return Ok(()),
        };
        self.begun.insert(request, begun);
        Ok(())
    }

    fn end(&mut self, time: u64, event: &Event, is_marked: bool) -> Result<()> {
        let request = event.request;
        let begun = match event.kind {
            kind::SEND_DONE | kind::RECEIVE_DONE | kind::COLLECTIVE_DONE => self.begun.remove(&request),
            kind::COLLECTIVE if request == 0 => self.begun.remove(&request),
            _ => None,
        };
        match (event.kind, begun) {
            (kind::SEND_DONE, Some(Begun::Message)) => self.events.end_send(time, request),
            (kind::RECEIVE | kind::RECEIVE_DONE, begun) if is_marked => match (self.address(event), begun) {
                (None, _) => Ok(()),
                (Some((from, communicator, tag)), None) => {
                    self.events.receive(time, from, communicator, tag, event.received)
                }
                (Some((from, communicator, tag)), Some(_)) => {
                    self.events.end_receive(time, from, communicator, tag, event.received, request)
                }
            },
            (_, Some(Begun::Collective(Collective { operation, communicator, root, sent, received }))) => {
                if request == 0 {
                    self.events.leave_collective(time, operation, communicator, root, sent, received)
                } else {
                    self.events.end_collective(time, operation, communicator, root, sent, received, request)
                }
            }
            _ => Ok(()),
        }
    }
}

impl Writer for Location<'_, '_> {
    fn enter_region(&mut self, time: u64, region: &Region) -> Result<()> {
        self.events.enter(time, self.catalog.named_region(&region.name, region.is_parallel))
    }

    fn leave_region(&mut self, time: u64, region: &Region) -> Result<()> {
        self.events.leave(time, self.catalog.named_region(&region.name, region.is_parallel))
    }

    fn slice(&mut self, slice: &Slice) -> Result<()> {
        let region = if slice.own.kind == kind::GAP {
            self.catalog.named_region(GAP_NAME, false)
        } else if let Some(work) =
            slice.device_work(self.timeline.traces, &self.timeline.traces.ranks[self.rank])
        {
            self.catalog.named_region(&work, false)
        } else {
            slice.function.unwrap_or(self.operations.len()) as u32
        };
        slice.figures().try_for_each(|(figure, value)| self.events.attach_number(figure as u32, value))?;
        if let Some(frame) = slice.frame {
            let site = self.timeline.paths.frames[frame].location;
            self.events.attach_string(SITE_ATTRIBUTE, self.catalog.source_lines[site].name)?;
            self.events.attach_calling_context(PATH_ATTRIBUTE, frame as u32)?;
        }
        let traces = self.timeline.traces;
        if let Some(file) = slice.file(traces, &traces.ranks[self.rank]) {
            self.events.attach_string(FILE_ATTRIBUTE, self.catalog.string(&traces.channels[file].name))?;
        }
        self.events.enter(slice.start, region)?;
        let mut marked = slice.events.iter().filter(|(_, mark)| *mark != 0);
        marked.try_for_each(|(event, _)| self.begin(slice, event))?;
        slice.events.iter().try_for_each(|(event, mark)| self.end(slice.end, event, *mark != 0))?;
        self.events.leave(slice.end, region)
    }
}
