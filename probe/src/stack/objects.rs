//! Gives each loaded object its row, so that an address means the same code on every rank.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use mprof_record::layers::Layer;
use mprof_record::{Appender, NONE, Priority, Record, SHARED};

use crate::index::{digest, digest_bytes};
use crate::loader::{self, Object};
use crate::python::Interpreter;
use crate::runtime::{self, store_text};
use crate::{kernel, lock};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Plain,
    /// The preloaded library, whose frames no path shows.
    Ours,
    /// Python's own program or library. The Python frames that it runs take the place of its own.
    Interpreter,
    /// A program with Python linked into it, whose frames stay.
    InterpreterHost,
    /// The Python module of a layer, such as mpi4py. The Python code behind it is what matters.
    Binding,
}

impl Kind {
    pub fn may_run_python(self) -> bool {
        !matches!(self, Self::Plain | Self::Ours)
    }
}

#[derive(Clone, Copy)]
pub struct Loaded {
    pub object: Object,
    /// [`NONE`] if the record had no room.
    pub row: u32,
    pub kind: Kind,
}

struct Objects {
    rows: Option<Appender<mprof_record::Object>>,
    /// By a digest of path and build id.
    numbers: BTreeMap<u64, u32>,
    /// Those that have been on a path, by their start. They are valid for this count of unloads.
    loaded: BTreeMap<usize, Loaded>,
    unloads: u64,
    /// The row and kind by start and build id, which saves reading the process's maps after each unload.
    earlier: BTreeMap<usize, (u64, u32, Kind)>,
}

static OBJECTS: Mutex<Objects> = Mutex::new(Objects {
    rows: None,
    numbers: BTreeMap::new(),
    loaded: BTreeMap::new(),
    unloads: 0,
    earlier: BTreeMap::new(),
});

static ON_NEW_OBJECT: OnceLock<fn(Object)> = OnceLock::new();

/// Has `visit` called for each object as a path first leads through it. Its code runs, so it is relocated.
pub fn on_new_object(visit: fn(Object)) {
    let _ = ON_NEW_OBJECT.set(visit);
}

/// The object that holds an address. No lock of ours is held while this asks the loader.
#[inline(always)]
pub fn holding(record: Record, address: usize) -> Option<Loaded> {
    known(address).or_else(|| {
        let object = loader::object_at(address)?;
        ON_NEW_OBJECT.get().into_iter().for_each(|visit| visit(object));
        let (row, kind) = seen_before(&object).unwrap_or_else(|| describe(record, &object, address));
        Some(remember(Loaded { object, row, kind }))
    })
}

/// The row of the object that a return address leads into, and the address as that object's headers count.
#[inline(always)]
pub(crate) fn locate(record: Record, address: usize) -> (u32, u64) {
    let loaded = holding(record, address.wrapping_sub(1)).filter(|loaded| loaded.row != NONE);
    loaded.map_or((NONE, 0), |loaded| (loaded.row, address.wrapping_sub(loaded.object.bias) as u64))
}

#[inline(never)]
fn known(address: usize) -> Option<Loaded> {
    let mut objects = lock(&OBJECTS);
    if std::mem::replace(&mut objects.unloads, runtime::unloads()) != objects.unloads {
        objects.loaded.clear();
    }
    let (_, &nearest) = objects.loaded.range(..=address).next_back()?;
    nearest.object.extent().contains(&address).then_some(nearest)
}

/// `None` for a library without a build id: it may have been rebuilt since it was last loaded.
fn identity(object: &Object) -> Option<u64> {
    let name = object.name().to_bytes();
    let build_id = object.build_id().or(name.is_empty().then_some(&[]))?;
    Some(digest([digest_bytes(name), digest_bytes(build_id)]))
}

#[inline(never)]
fn seen_before(object: &Object) -> Option<(u32, Kind)> {
    let &(known, row, kind) = lock(&OBJECTS).earlier.get(&object.extent().start)?;
    (Some(known) == identity(object)).then_some((row, kind))
}

#[inline(never)]
fn remember(loaded: Loaded) -> Loaded {
    let (mut objects, start) = (lock(&OBJECTS), loaded.object.extent().start);
    objects.loaded.insert(start, loaded);
    if let Some(identity) = identity(&loaded.object) {
        objects.earlier.insert(start, (identity, loaded.row, loaded.kind));
    }
    loaded
}

#[inline(never)]
fn describe(record: Record, object: &Object, address: usize) -> (u32, Kind) {
    if object.is_ours() && !object.name().is_empty() {
        return (NONE, Kind::Ours);
    }
    let path = loader::mapped_path(address).unwrap_or_else(|| object.name().into());
    (
        row_of(record, &path, object.build_id().unwrap_or_default()).unwrap_or(NONE),
        kind_of(object, path.as_bytes()),
    )
}

#[inline(never)]
fn row_of(record: Record, path: &std::ffi::CStr, build_id: &[u8]) -> Option<u32> {
    let (file_bytes, modified_unix_ns) = kernel::size_and_time(path).unwrap_or_default();
    let key = digest([digest_bytes(path.to_bytes()), digest_bytes(build_id)]);
    let Objects { rows, numbers, .. } = &mut *lock(&OBJECTS);
    numbers.get(&key).copied().or_else(|| {
        let rows = rows.get_or_insert_with(|| Appender::new(record, SHARED));
        let (number, path, build_id) =
            (rows.next_number(), store_text(path.to_bytes()), store_text(build_id));
        rows.push(mprof_record::Object { path, build_id, file_bytes, modified_unix_ns }, Priority::Detail)?;
        numbers.insert(key, number);
        Some(number)
    })
}

#[inline(never)]
fn kind_of(object: &Object, path: &[u8]) -> Kind {
    let mentions = |part: &str| path.windows(part.len()).any(|window| window == part.as_bytes());
    if Layer::ALL.iter().filter_map(|layer| layer.description().python_module).any(mentions) {
        Interpreter::find();
        return Kind::Binding;
    }
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    match Interpreter::lies_in(object) {
        true if name.strip_prefix(b"lib").unwrap_or(name).starts_with(b"python") => Kind::Interpreter,
        true => Kind::InterpreterHost,
        false => Kind::Plain,
    }
}
