//! Writes Perfetto's own trace format: a track for each thread under its node, and flows for messages.
//!
//! A message's flow joins two instants, at the start of the sending call and the end of the receiving one.
//! Between the calls themselves, the arrow of every late sender would point back in time.

mod protobuf;
mod schema;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use mprof_store::replace::{self, Replacement};
use mprof_store::trace::{Event, kind};
use rustc_hash::FxHashMap;

use super::call_paths::CallPaths;
use super::walk::{Figure, GAP_NAME, Region, Slice, Timeline, Writer};
use crate::export::output::cannot_write;
use crate::traces::Rank;
use protobuf::Fields;
use schema::{TRACE_PACKET, annotation, callstack, event, frame, interned, packet, track};

const BUFFER_BYTES: usize = 1 << 20;
/// A callstack lists all of its frames, so a file that claims very deep paths must not make the export vast.
const MOST_FRAMES: usize = 1024;

/// The ids of annotations' names. Those of the [`Figure`]s follow.
const PEER: u64 = 1;
const TAG: u64 = 2;
const BYTES: u64 = 3;
const COMMUNICATOR: u64 = 4;
const ROOT: u64 = 5;
const FILE: u64 = 6;
const ANNOTATIONS: [&str; 6] = ["peer", "tag", "bytes", "communicator", "root", "file"];

pub struct Target {
    path: PathBuf,
    output: Output,
}

enum Output {
    /// It gets its name when it is complete.
    File(Replacement),
    Pipe(File),
}

impl Target {
    pub fn create(path: &Path) -> Result<Self> {
        let is_of_a_run = path.extension().is_some_and(|end| end == "h5") && path.exists();
        ensure!(!is_of_a_run, "{} is a run's own file; choose another name with -o", path.display());
        let is_file =
            fs::metadata(path).map_or(true, |metadata| metadata.is_file()) && !path.starts_with("/dev/fd");
        let output = if is_file && path != Path::new("/dev/stdout") {
            Replacement::create(path).map(Output::File)
        } else {
            File::options().append(true).open(path).map(Output::Pipe)
        };
        Ok(Self { path: path.to_owned(), output: output.map_err(|error| cannot_write(path, error))? })
    }

    pub fn write(self, timeline: &Timeline) -> Result<PathBuf> {
        let file = match &self.output {
            Output::File(replacement) => replacement.file(),
            Output::Pipe(pipe) => pipe,
        };
        let mut packets = Packets {
            file,
            path: &self.path,
            buffer: Fields::default(),
            names: FxHashMap::default(),
            is_callstack: vec![false; timeline.paths.frames.len()],
        };
        packets.intern_definitions(timeline);
        // Threads and nodes take their uuids from one range, threads first.
        let mut nodes = FxHashMap::default();
        for (_, rank) in timeline.ranks() {
            let (host, new_node) = (&rank.file.identity.host, timeline.traces.threads.len() + nodes.len());
            let node = *nodes.entry(host).or_insert_with(|| packets.track(new_node, None, host));
            for thread in rank.threads.clone() {
                let mut name = timeline.rank_name(rank);
                let on_host =
                    rank.threads.clone().filter(|&other| timeline.traces.threads[other].device.is_none());
                if let Some(device) = &timeline.traces.threads[thread].device {
                    name += &format!(" device {device}");
                } else if on_host.take(2).count() > 1 {
                    name += &format!(" thread {}", timeline.traces.threads[thread].number);
                }
                let uuid = packets.track(thread, Some(node), &name);
                timeline.walk(thread, &mut Track { packets: &mut packets, timeline, rank, uuid })?;
            }
        }
        packets.flush()?;
        let finished = match self.output {
            Output::File(replacement) => replacement.commit(),
            Output::Pipe(pipe) => replace::close(pipe),
        };
        finished.map_err(|error| cannot_write(&self.path, error))?;
        Ok(self.path)
    }
}

struct Packets<'a> {
    file: &'a File,
    path: &'a Path,
    buffer: Fields,
    /// The ids of events' names.
    names: FxHashMap<String, u64>,
    /// By frame: whether the path that ends in it has been interned.
    is_callstack: Vec<bool>,
}

impl Packets<'_> {
    fn packet(&mut self, flags: u64, fill: impl FnOnce(&mut Fields) -> &mut Fields) {
        self.buffer.message(TRACE_PACKET, |fields| {
            fill(fields.number(packet::SEQUENCE, 1).number(packet::FLAGS, flags))
        });
    }

    fn intern_definitions(&mut self, timeline: &Timeline) {
        self.packet(packet::STATE_CLEARED, |fields| fields);
        for (id, name) in (1..).zip(ANNOTATIONS.into_iter().chain(Figure::NAMES)) {
            self.intern(interned::ANNOTATION_NAMES, id, |entry| entry.text(interned::TEXT, name));
        }
        for (channel, id) in (0..timeline.traces.channels.len()).zip(1..) {
            let name = timeline.traces.channel_name(channel);
            self.intern(interned::ANNOTATION_TEXTS, id, |entry| entry.text(interned::TEXT, &name));
        }
        for (id, location) in (1..).zip(&timeline.paths.locations) {
            self.intern(interned::SOURCE_LOCATIONS, id, |entry| {
                entry.text(interned::FILE, &location.file).text(interned::FUNCTION, &location.function);
                entry.number(interned::LINE, location.line.into())
            });
            self.intern(interned::FUNCTION_NAMES, id, |entry| entry.text(interned::TEXT, &location.function));
            self.intern(interned::SOURCE_PATHS, id, |entry| entry.text(interned::TEXT, &location.file));
            self.intern(interned::FRAMES, id, |entry| {
                entry.number(frame::FUNCTION_NAME_ID, id).number(frame::SOURCE_PATH_ID, id);
                entry.number(frame::LINE, location.line.into())
            });
        }
    }

    fn callstack_id(&mut self, paths: &CallPaths, innermost: usize) -> u64 {
        let id = innermost as u64 + 1;
        if !std::mem::replace(&mut self.is_callstack[innermost], true) {
            let locations: Vec<_> = paths.outwards(innermost).take(MOST_FRAMES).collect();
            self.intern(interned::CALLSTACKS, id, |entry| {
                locations.iter().rfold(entry, |entry, &at| entry.number(callstack::FRAME_ID, at as u64 + 1))
            });
        }
        id
    }

    fn intern(&mut self, table: u64, id: u64, fill: impl FnOnce(&mut Fields) -> &mut Fields) {
        self.packet(packet::NEEDS_STATE, |fields| {
            fields.message(packet::INTERNED_DATA, |data| {
                data.message(table, |entry| fill(entry.number(interned::ID, id)))
            })
        });
    }

    fn name_id(&mut self, name: &str) -> u64 {
        if let Some(&id) = self.names.get(name) {
            return id;
        }
        let id = self.names.len() as u64 + 1;
        self.names.insert(name.into(), id);
        self.intern(interned::EVENT_NAMES, id, |entry| entry.text(interned::TEXT, name));
        id
    }

    /// Returns its uuid.
    fn track(&mut self, number: usize, parent: Option<u64>, name: &str) -> u64 {
        let uuid = number as u64 + 1;
        self.packet(packet::NEEDS_STATE, |fields| {
            fields.message(packet::TRACK_DESCRIPTOR, |descriptor| {
                descriptor.number(track::UUID, uuid).text(track::NAME, name);
                match parent {
                    Some(parent) => {
                        descriptor.number(track::PARENT, parent).number(track::SIBLING_RANK, uuid)
                    }
                    None => descriptor.number(track::CHILD_ORDERING, track::EXPLICIT),
                }
            })
        });
        uuid
    }

    fn flush(&mut self) -> Result<()> {
        self.file.write_all(&self.buffer.0).map_err(|error: io::Error| cannot_write(self.path, error))?;
        self.buffer.0.clear();
        Ok(())
    }
}

struct Track<'a, 'b> {
    packets: &'a mut Packets<'b>,
    timeline: &'a Timeline<'a>,
    rank: &'a Rank,
    uuid: u64,
}

fn annotate(fields: &mut Fields, name: u64, value: u64) -> &mut Fields {
    let field = if matches!(name, COMMUNICATOR | FILE) { annotation::TEXT_ID } else { annotation::UNSIGNED };
    fields.message(event::ANNOTATION, |entry| entry.number(annotation::NAME_ID, name).number(field, value))
}

impl Track<'_, '_> {
    fn event(&mut self, time: u64, kind: u64, fill: impl FnOnce(&mut Fields) -> &mut Fields) -> Result<()> {
        let uuid = self.uuid;
        self.packets.packet(packet::NEEDS_STATE, |fields| {
            fields.number(packet::TIMESTAMP, time).message(packet::TRACK_EVENT, |fields| {
                fill(fields.number(event::TYPE, kind).number(event::TRACK, uuid))
            })
        });
        if self.packets.buffer.0.len() >= BUFFER_BYTES { self.packets.flush() } else { Ok(()) }
    }

    /// Whom and what an event concerns, as annotations.
    fn address(&self, event: &Event) -> impl Iterator<Item = (u64, u64)> + use<> {
        let channel = self.rank.channels.get(&event.resource).map(|&channel| channel as u64 + 1);
        let peer = u64::try_from(event.peer).ok();
        let (peer_name, has_peer, has_tag) = match event.kind {
            kind::SEND | kind::RECEIVE | kind::RECEIVE_DONE | kind::POST => (PEER, true, true),
            kind::COLLECTIVE => (ROOT, true, false),
            kind::ONE_SIDED => (PEER, true, false),
            _ => (PEER, false, false),
        };
        let tag = u64::try_from(event.tag).ok().filter(|_| has_tag);
        let all = [(peer_name, peer), (TAG, tag), (COMMUNICATOR, channel)];
        all.into_iter().filter(move |_| has_peer).filter_map(|(name, value)| Some((name, value?)))
    }

    fn message_end(&mut self, time: u64, name: &str, flow: u64, &(part, mark): &(Event, u64)) -> Result<()> {
        let (name, address) = (self.packets.name_id(name), self.address(&part));
        let bytes = if part.kind == kind::SEND { part.sent } else { part.received };
        self.event(time, event::INSTANT, |fields| {
            if mark != 0 {
                fields.fixed(flow, mark);
            }
            let annotations = address.chain([(BYTES, bytes)]);
            annotations.fold(fields.number(event::NAME_ID, name), |fields, (name, value)| {
                annotate(fields, name, value)
            })
        })
    }
}

impl Writer for Track<'_, '_> {
    fn enter_region(&mut self, time: u64, region: &Region) -> Result<()> {
        let name = self.packets.name_id(&region.name);
        self.event(time, event::BEGIN, |fields| fields.number(event::NAME_ID, name))
    }

    fn leave_region(&mut self, time: u64, _region: &Region) -> Result<()> {
        self.event(time, event::END, |fields| fields)
    }

    fn slice(&mut self, slice: &Slice) -> Result<()> {
        let is_gap = slice.own.kind == kind::GAP;
        let work = slice.device_work(self.timeline.traces, self.rank);
        let name = self.packets.name_id(if is_gap {
            GAP_NAME
        } else {
            work.as_deref().unwrap_or(self.timeline.traces.function_name(slice.function))
        });
        // A message's address is on its instant.
        let has_instant = matches!(slice.own.kind, kind::SEND | kind::RECEIVE | kind::RECEIVE_DONE);
        let file = slice.file(self.timeline.traces, self.rank).map(|file| (FILE, file as u64 + 1));
        let address = self.address(slice.own).filter(|_| !has_instant).chain(file);
        let figures =
            slice.figures().map(|(figure, value)| (ANNOTATIONS.len() as u64 + 1 + figure as u64, value));
        let paths = &self.timeline.paths;
        let path = slice.frame.map(|at| (paths.frames[at].location, self.packets.callstack_id(paths, at)));
        self.event(slice.start, event::BEGIN, |fields| {
            if let Some((site, callstack)) = path {
                fields
                    .number(event::SOURCE_LOCATION_ID, site as u64 + 1)
                    .number(event::CALLSTACK_ID, callstack);
            }
            let annotations = address.chain(figures);
            annotations.fold(fields.number(event::NAME_ID, name), |fields, (name, value)| {
                annotate(fields, name, value)
            })
        })?;
        let messages = || slice.events.iter().filter(|(part, _)| part.peer != mprof_store::terms::NO_PEER);
        for part in messages().filter(|(part, _)| part.kind == kind::SEND) {
            self.message_end(slice.start, "send", event::FLOW, part)?;
        }
        for part in messages().filter(|(part, _)| matches!(part.kind, kind::RECEIVE | kind::RECEIVE_DONE)) {
            self.message_end(slice.end, "receive", event::TERMINATING_FLOW, part)?;
        }
        self.event(slice.end, event::END, |fields| fields)
    }
}
