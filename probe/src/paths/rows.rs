//! The rows of sites, callers and paths, which all threads share.

use std::sync::Mutex;

use mprof_record::layers::{Function, LAYER_COUNT, Layer};
use mprof_record::{Appender, Caller, Loss, NONE, OTHER, Path, Record, Row, SHARED, Site, Text};

use crate::index::{Index, Keyed, digest, digest_bytes, mix};
use crate::{heap, lock, runtime};

/// Each layer has these limits to itself.
const MOST_SITES: u32 = 65_536;
const MOST_CALLERS: u32 = 65_536;
/// Of those that have callers. Each site can have one without besides.
const MOST_PATHS: u32 = 16_384;
/// Generated code may have ever new names, which must leave room for the other tables.
const MOST_SCRIPT_TEXT_BYTES: usize = 4 << 20;

/// A place in the code, in terms that mean the same on every rank.
#[derive(Clone, Copy)]
pub enum Location {
    Native {
        object: u32,
        offset: u64,
    },
    Script {
        function: &'static Text,
        file: &'static Text,
        line: u32,
    },
    /// A line of Python for whose names there was no room.
    Unnamed,
}

impl Location {
    #[inline]
    pub fn digest(&self) -> u64 {
        let address = |text: &Text| std::ptr::from_ref(text).addr() as u64;
        match *self {
            Self::Native { object, offset } => offset ^ u64::from(object).rotate_right(24),
            Self::Script { function, file, line } => digest([address(function), address(file), line.into()]),
            Self::Unnamed => u64::MAX,
        }
    }

    fn as_caller(&self, parent: u32) -> Option<Caller> {
        Some(match *self {
            Self::Native { object, offset } => Caller { object, offset, parent, ..Caller::default() },
            Self::Script { function, file, line } => Caller {
                object: NONE,
                offset: 0,
                parent,
                script_function: function.clone(),
                script_file: file.clone(),
                script_line: line,
            },
            Self::Unnamed => return None,
        })
    }

    fn as_site(&self, function: Function) -> Option<Site> {
        let Caller { object, offset, script_function, script_file, script_line, .. } =
            self.as_caller(NONE)?;
        Some(Site {
            object,
            offset,
            function: function.number.into(),
            script_function,
            script_file,
            script_line,
        })
    }
}

struct Digested<T>(u64, T);

impl<T> Keyed for Digested<T> {
    type Key = u64;

    fn key(&self) -> u64 {
        self.0
    }

    fn hash(digest: u64) -> u64 {
        mix(digest)
    }
}

/// A table whose rows are found by a digest of what they say.
struct Numbered<R> {
    rows: Appender<R>,
    numbers: Index<Digested<u32>>,
    counts: [u32; LAYER_COUNT],
}

impl<R: Row> Numbered<R> {
    fn new(record: Record) -> Self {
        Self { rows: Appender::new(record, SHARED), numbers: Index::default(), counts: [0; LAYER_COUNT] }
    }

    fn find(&self, key: u64) -> Option<u32> {
        self.numbers.find(key).map(|found| found.1)
    }

    /// Adds a row while the layer has fewer than `limit`. Without a limit, the row does not count.
    #[inline(never)]
    fn add(&mut self, key: u64, row: R, layer: Layer, limit: Option<u32>) -> Option<u32> {
        let (number, count) = (self.rows.next_number(), &mut self.counts[layer as usize]);
        limit.is_none_or(|limit| *count < limit).then(|| self.rows.push_for(layer, row))??;
        *count += u32::from(limit.is_some());
        self.numbers.insert(Box::leak(Box::new(Digested(key, number))));
        Some(number)
    }
}

/// What it takes to fold a path into its site.
#[derive(Clone, Copy)]
struct Folding {
    site: u32,
    layer: Layer,
    has_callers: bool,
}

struct Tables {
    sites: Numbered<Site>,
    callers: Numbered<Caller>,
    paths: Numbered<Path>,
    /// By path, in blocks, since only small allocations are sure to succeed.
    foldings: Vec<Box<[Option<Folding>; FOLDINGS_PER_BLOCK]>>,
    texts: Index<Digested<Text>>,
    text_bytes: usize,
}

const FOLDINGS_PER_BLOCK: usize = 512;

static TABLES: Mutex<Option<Box<Tables>>> = Mutex::new(None);

fn with_tables<T>(record: Record, work: impl FnOnce(&mut Tables) -> T) -> T {
    work(lock(&TABLES).get_or_insert_with(|| Tables::new(record)))
}

/// `None` when Python's names have had their share of the record.
#[inline(never)]
pub fn of_script_line(record: Record, function: &[u8], file: &[u8], line: u32) -> Option<Location> {
    with_tables(record, |tables| {
        Some(Location::Script { function: tables.text(function)?, file: tables.text(file)?, line })
    })
}

/// The row of a path with these frames, innermost first. Without room, it gives up its callers, and then its site.
#[inline(never)]
pub fn of_path(record: Record, function: Function, frames: &[Location], is_whole: bool) -> u32 {
    let layer = function.layer;
    let (site, callers) =
        frames.split_first().unwrap_or((&Location::Native { object: NONE, offset: 0 }, &[]));
    let path = with_tables(record, |tables| {
        let site = tables.site(site, function)?;
        tables
            .callers(callers, is_whole, layer)
            .and_then(|callers| tables.path(site, callers, layer))
            .or_else(|| {
                runtime::note_in(layer, Loss::Paths);
                tables.path(site, OTHER, layer)
            })
    });
    path.unwrap_or_else(|| {
        runtime::note_in(layer, Loss::Sites);
        OTHER
    })
}

/// The row of a path whose callers are unknown.
pub fn of_site(record: Record, function: Function, object: u32, offset: u64) -> u32 {
    of_path(record, function, &[Location::Native { object, offset }], false)
}

pub fn has_callers(path: u32) -> bool {
    lock(&TABLES).as_ref().and_then(|tables| tables.folding(path)).is_some_and(|folding| folding.has_callers)
}

/// The path that has only the site of this one.
pub fn without_callers(path: u32) -> u32 {
    let fold = |tables: &mut Box<Tables>| {
        let Folding { site, layer, .. } = tables.folding(path)?;
        tables.path(site, OTHER, layer)
    };
    lock(&TABLES).as_mut().and_then(fold).unwrap_or(OTHER)
}

impl Tables {
    #[inline(never)]
    fn new(record: Record) -> Box<Self> {
        let (sites, callers, paths) = (Numbered::new(record), Numbered::new(record), Numbered::new(record));
        Box::new(Self { sites, callers, paths, foldings: Vec::new(), texts: Index::default(), text_bytes: 0 })
    }

    fn text(&mut self, bytes: &[u8]) -> Option<&'static Text> {
        let key = digest_bytes(bytes);
        let stored = self.texts.find(key).or_else(|| {
            self.text_bytes =
                Some(self.text_bytes + bytes.len()).filter(|&total| total <= MOST_SCRIPT_TEXT_BYTES)?;
            let stored = &*Box::leak(Box::new(Digested(key, runtime::store_text(bytes))));
            self.texts.insert(stored);
            Some(stored)
        });
        stored.map(|stored| &stored.1)
    }

    fn site(&mut self, location: &Location, function: Function) -> Option<u32> {
        let key = digest([location.digest(), function.number.into()]);
        self.sites
            .find(key)
            .or_else(|| self.sites.add(key, location.as_site(function)?, function.layer, Some(MOST_SITES)))
    }

    /// The innermost of the chain. A frame without a name ends it.
    fn callers(&mut self, frames: &[Location], is_whole: bool, layer: Layer) -> Option<u32> {
        let has_room = self.paths.counts[layer as usize] < MOST_PATHS;
        frames.iter().rev().try_fold(if is_whole { NONE } else { OTHER }, |parent, frame| {
            let Some(row) = frame.as_caller(parent) else {
                runtime::note_in(layer, Loss::Paths);
                return Some(OTHER);
            };
            let key = digest([frame.digest(), parent.into()]);
            self.callers
                .find(key)
                .or_else(|| has_room.then(|| self.callers.add(key, row, layer, Some(MOST_CALLERS)))?)
        })
    }

    fn path(&mut self, site: u32, callers: u32, layer: Layer) -> Option<u32> {
        let (key, has_callers) = (u64::from(site) << 32 | u64::from(callers), callers != OTHER);
        self.paths.find(key).or_else(|| {
            let number =
                self.paths.add(key, Path { site, callers }, layer, has_callers.then_some(MOST_PATHS))?;
            let (block, position) =
                (number as usize / FOLDINGS_PER_BLOCK, number as usize % FOLDINGS_PER_BLOCK);
            self.foldings.resize_with(block + 1, || heap::array(None));
            self.foldings[block][position] = Some(Folding { site, layer, has_callers });
            Some(number)
        })
    }

    fn folding(&self, path: u32) -> Option<Folding> {
        self.foldings.get(path as usize / FOLDINGS_PER_BLOCK)?[path as usize % FOLDINGS_PER_BLOCK]
    }
}
