//! Knows each communicator, window and file: its row, its members, and an id on which
//! all members agree without a message.

use std::collections::BTreeMap;
use std::sync::Mutex;

use mprof_probe::index::{digest, digest_bytes};
use mprof_probe::runtime;
use mprof_probe::{lock, resources};
use mprof_record::layers::Layer;
use mprof_record::layers::mpi::{Kinship, Parameter};
use mprof_record::{NONE, OTHER, Resource, TextRoom, handle_kind, resource_kind};

use super::members::{self, Members, NOBODY};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Communicator = handle_kind::COMMUNICATOR as isize,
    Window = handle_kind::WINDOW as isize,
    File = handle_kind::FILE as isize,
}

/// A handle of the program's.
pub type Subject = (Kind, usize);

/// The parameters by which a call takes a handle of each kind: to use it, and to free it.
pub const SUBJECT_PARAMETERS: [(Kind, Parameter, Parameter); 3] = [
    (Kind::Communicator, Parameter::Comm, Parameter::OldComm),
    (Kind::Window, Parameter::Win, Parameter::OldWin),
    (Kind::File, Parameter::File, Parameter::OldFile),
];

#[derive(Clone, Copy)]
pub struct Channel {
    pub row: u32,
    pub members: &'static Members,
}

impl Channel {
    pub const NONE: Self = Self { row: NONE, members: &NOBODY };
}

pub struct Known {
    channel: Channel,
    id: u64,
    description: Option<&'static Resource>,
    name_room: TextRoom,
    /// How many children it has had, by their kind and members.
    births: BTreeMap<u64, u64>,
}

struct Registry {
    handles: BTreeMap<Subject, Known>,
    /// As [`Known::births`], for channels with no common parent.
    births: BTreeMap<u64, u64>,
    file_rows: BTreeMap<u64, u32>,
}

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { handles: BTreeMap::new(), births: BTreeMap::new(), file_rows: BTreeMap::new() });

/// How a handle came to be.
pub struct Birth<'a> {
    pub kinship: Kinship,
    pub parent: Option<usize>,
    pub name: &'a [u8],
    pub path: u32,
}

impl Birth<'_> {
    pub const UNSEEN: Self = Self { kinship: Kinship::Unrelated, parent: None, name: b"", path: NONE };
}

pub fn find(subject: Subject) -> Option<Channel> {
    lock(&REGISTRY).handles.get(&subject).map(|known| known.channel)
}

/// Learns a handle that is known to be valid.
pub fn add(subject: Subject, birth: &Birth<'_>) -> Option<Channel> {
    let parent =
        birth.parent.filter(|_| birth.kinship != Kinship::Unrelated).map(|p| (Kind::Communicator, p));
    // No lock of ours is held here: another thread may hold the library's, and want ours in a callback.
    let members = match subject.0 {
        // Besides being quick, this asks nothing of a handle from `MPI_Comm_idup`, which is not yet usable.
        _ if birth.kinship == Kinship::Copy => find(parent?)?.members,
        Kind::Communicator => members::of_communicator(subject.1)?,
        Kind::Window => members::of_window(subject.1)?,
        Kind::File => members::of_file(subject.1)?,
    };
    Some(lock(&REGISTRY).add(subject, parent, members, birth))
}

/// Forgets a handle before the library can reuse it.
pub fn remove(subject: Subject) -> Option<Known> {
    let known = lock(&REGISTRY).handles.remove(&subject)?;
    runtime::outdate_calls();
    Some(known)
}

/// Undoes [`remove`] after a failed call.
pub fn restore(subject: Subject, known: Known) {
    lock(&REGISTRY).handles.insert(subject, known);
}

pub fn rename(subject: Subject, name: &[u8]) {
    if let Some(Known { description: Some(description), name_room, .. }) =
        lock(&REGISTRY).handles.get_mut(&subject)
    {
        runtime::with_texts(|texts| texts.rewrite(&description.name, name_room, name));
    }
}

impl Registry {
    fn add(
        &mut self,
        subject: Subject,
        parent: Option<Subject>,
        members: &'static Members,
        birth: &Birth<'_>,
    ) -> Channel {
        let (id, row, description) = if subject.0 == Kind::File {
            let id = digest_bytes(birth.name);
            let row = self.file_rows.get(&id).copied();
            let row = row.unwrap_or_else(|| describe(id, resource_kind::FILE, members, birth).0);
            if row != OTHER {
                self.file_rows.insert(id, row);
            }
            (id, row, None)
        } else {
            let kind = match subject.0 {
                Kind::Window => resource_kind::WINDOW,
                _ if members.is_inter => resource_kind::INTERCOMMUNICATOR,
                _ => resource_kind::COMMUNICATOR,
            };
            let id = self.next_id(parent, digest([kind.into(), members.digest, digest_bytes(birth.name)]));
            let (row, description) = describe(id, kind, members, birth);
            (id, row, description)
        };
        let channel = Channel { row, members };
        let known =
            Known { channel, id, description, name_room: TextRoom::default(), births: BTreeMap::new() };
        if self.handles.insert(subject, known).is_some() {
            runtime::outdate_calls();
        }
        channel
    }

    /// Members make like children of one parent in the same order, so their count tells them apart.
    fn next_id(&mut self, parent: Option<Subject>, likeness: u64) -> u64 {
        let (parent_id, births) = match parent.and_then(|parent| self.handles.get_mut(&parent)) {
            Some(parent) => (parent.id, &mut parent.births),
            None => (0, &mut self.births),
        };
        let count = births.entry(likeness).or_default();
        *count += 1;
        digest([parent_id, likeness, *count])
    }
}

fn describe(id: u64, kind: u32, members: &Members, birth: &Birth<'_>) -> (u32, Option<&'static Resource>) {
    let description = Resource {
        id,
        group: members.local_digest,
        kind,
        rank: members.own_rank,
        size: members.local_size,
        remote_size: if members.is_inter { members.peer_count } else { 0 },
        path: birth.path,
        ..Resource::default()
    };
    resources::add(Layer::Mpi, birth.name, description)
        .map_or((OTHER, None), |(row, added)| (row, Some(added)))
}
