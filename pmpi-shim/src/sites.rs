//! Gives each call site its row, as an object and an offset that mean the same on every rank.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use mprof_record::{Appender, Loss, NONE, OTHER, Object, Path, Priority, Record, SHARED, Site};

use mprof_probe::index::digest_bytes;
use mprof_probe::python::Interpreter;
use mprof_probe::{kernel, loader, lock};

use crate::runtime::{self, store_text};
use crate::{loader_hooks, redirect};

const MOST_SITES: u32 = 65_536;
/// Generated code may have ever new names, which must leave room for the other tables.
const MOST_SCRIPT_TEXT_BYTES: usize = 4 << 20;

/// Where a call comes from.
pub enum Origin {
    Site(u32),
    /// From mpi4py, so the Python code behind it is the site that matters.
    Python,
}

#[derive(Clone)]
struct Loaded {
    extent: Range<usize>,
    bias: usize,
    row: u32,
    is_mpi4py: bool,
}

struct Sites {
    objects: Appender<Object>,
    sites: Appender<Site>,
    paths: Appender<Path>,
    /// By the digests of path and build id.
    object_rows: BTreeMap<(u64, u64), u32>,
    /// By object, offset and function.
    site_rows: BTreeMap<(u32, u64, u16), u32>,
    /// By the digest of the file, line and function.
    script_rows: BTreeMap<(u64, u32, u16), u32>,
    script_text_bytes: usize,
    /// The objects that have made calls, valid for this count of unloads.
    loaded: Vec<Loaded>,
    unloads: u64,
}

fn with_sites<T>(record: Record, work: impl FnOnce(&mut Sites) -> T) -> T {
    static SITES: Mutex<Option<Sites>> = Mutex::new(None);
    work(lock(&SITES).get_or_insert_with(|| Sites {
        objects: Appender::new(record, SHARED),
        sites: Appender::new(record, SHARED),
        paths: Appender::new(record, SHARED),
        object_rows: BTreeMap::new(),
        site_rows: BTreeMap::new(),
        script_rows: BTreeMap::new(),
        script_text_bytes: 0,
        loaded: Vec::new(),
        unloads: 0,
    }))
}

/// With `looks_into_python` false, an address in mpi4py is a site like any other.
pub fn of_address(record: Record, address: usize, function: u16, looks_into_python: bool) -> Origin {
    let (object, offset) = match known_object(record, address).or_else(|| new_object(record, address)) {
        Some(loaded) if loaded.is_mpi4py && looks_into_python => return Origin::Python,
        Some(loaded) => (loaded.row, address.wrapping_sub(loaded.bias) as u64),
        None => (NONE, 0),
    };
    Origin::Site(in_object(record, object, offset, function).unwrap_or(OTHER))
}

#[inline(never)]
fn in_object(record: Record, object: u32, offset: u64, function: u16) -> Option<u32> {
    with_sites(record, |sites| {
        let key = (object, offset, function);
        sites.site_rows.get(&key).copied().or_else(|| {
            let row = sites.add(|| Site { offset, object, function: function.into(), ..Site::default() })?;
            sites.site_rows.insert(key, row);
            Some(row)
        })
    })
}

fn known_object(record: Record, address: usize) -> Option<Loaded> {
    with_sites(record, |sites| {
        if std::mem::replace(&mut sites.unloads, loader_hooks::unloads()) != sites.unloads {
            sites.loaded.clear();
        }
        sites.loaded.iter().find(|loaded| loaded.extent.contains(&address)).cloned()
    })
}

/// No lock of ours is held while this asks the loader.
fn new_object(record: Record, address: usize) -> Option<Loaded> {
    let object = loader::object_at(address)?;
    redirect::reach(object);
    let loaded = describe(record, object, address)?;
    if loaded.is_mpi4py {
        Interpreter::find();
    }
    Some(loaded)
}

#[inline(never)]
fn describe(record: Record, object: loader::Object, address: usize) -> Option<Loaded> {
    let (path, build_id) = (
        loader::mapped_path(address).unwrap_or_else(|| object.name().into()),
        object.build_id().unwrap_or_default(),
    );
    let is_mpi4py = path.as_bytes().windows(12).any(|part| part == b"/mpi4py/MPI.");
    let (file_bytes, modified_unix_ns) = kernel::size_and_time(&path).unwrap_or_default();
    let key = (digest_bytes(path.as_bytes()), digest_bytes(build_id));
    with_sites(record, |sites| {
        let row = sites.object_rows.get(&key).copied().or_else(|| {
            let (row, path, build_id) =
                (sites.objects.next_number(), store_text(path.as_bytes()), store_text(build_id));
            sites.objects.push(Object { path, build_id, file_bytes, modified_unix_ns }, Priority::Detail)?;
            sites.object_rows.insert(key, row);
            Some(row)
        })?;
        let loaded = Loaded { extent: object.extent(), bias: object.bias, row, is_mpi4py };
        sites.loaded.push(loaded.clone());
        Some(loaded)
    })
}

pub fn of_script(record: Record, caller: &[u8], file: &[u8], line: u32, function: u16) -> u32 {
    with_sites(record, |sites| {
        let key = (digest_bytes(file), line, function);
        sites.script_rows.get(&key).copied().or_else(|| {
            sites.script_text_bytes += caller.len() + file.len();
            if sites.script_text_bytes > MOST_SCRIPT_TEXT_BYTES {
                runtime::note(Loss::Sites);
                return None;
            }
            let row = sites.add(|| Site {
                offset: 0,
                object: NONE,
                function: function.into(),
                script_function: store_text(caller),
                script_file: store_text(file),
                script_line: line,
            })?;
            sites.script_rows.insert(key, row);
            Some(row)
        })
    })
    .unwrap_or(OTHER)
}

impl Sites {
    fn add(&mut self, site: impl FnOnce() -> Site) -> Option<u32> {
        let row = self.sites.next_number();
        let is_added = row < MOST_SITES
            && self.sites.push(site(), Priority::Detail).is_some()
            && self.paths.push(Path { site: row, callers: OTHER }, Priority::Detail).is_some();
        if !is_added {
            runtime::note(Loss::Sites);
        }
        is_added.then_some(row)
    }
}
