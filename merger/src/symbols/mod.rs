//! Names for addresses: function, file and line, and only ever those of the build that ran.

mod advice;
mod arithmetic;
mod debug_files;
mod demangle;
mod elf;
mod file_times;
mod frame;
mod image;
mod lines;
mod source;
mod stripped;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mprof_store::profile::{Location, Symbol};
use mprof_store::rank::Object;
pub use mprof_store::rank::build_name;

use crate::own_frame::is_named;
pub use advice::how_to_name;
pub use arithmetic::{Arithmetic, Code};
pub use demangle::demangle;
use file_times::SECOND_NS;
use frame::Frame;
use image::{Absence, Image};
pub use source::Sources;

/// Opens each object once, and looks up each address once. Threads share it, under one lock.
#[derive(Default)]
pub struct Symbols {
    builds: Mutex<BTreeMap<String, Build>>,
}

#[derive(Default)]
struct Build {
    /// By path, since copies of one build may lie in several places.
    copies: BTreeMap<String, InstalledCopy>,
    /// From an earlier profile of the run.
    remembered: BTreeMap<u64, Vec<Frame>>,
}

struct InstalledCopy {
    image: Result<Image, Absence>,
    named: BTreeMap<u64, Arc<[Location]>>,
    arithmetic: BTreeMap<u64, Option<Code>>,
}

impl InstalledCopy {
    fn open(object: &Object) -> Self {
        Self { image: Image::open(object), named: BTreeMap::new(), arithmetic: BTreeMap::new() }
    }
}

/// As [`build_name`], for telling whether ranks ran one build. Nodes may disagree about fractions of a second in a file's time.
pub fn shared_build_name(object: &Object) -> String {
    if object.build_id.is_empty() {
        format!("{} {} {}", object.path, object.file_bytes, object.modified_unix_ns / SECOND_NS)
    } else {
        object.build_id.clone()
    }
}

impl Symbols {
    /// Falls back on the [`Self::table`] of an earlier merge, for programs rebuilt or removed since.
    pub fn remembering(table: Vec<Symbol>) -> Self {
        let mut builds = BTreeMap::<String, Build>::new();
        for Symbol { build, address, function, file, line } in table {
            let frames = builds.entry(build).or_default().remembered.entry(address).or_default();
            frames.push(Frame { function, file, line });
        }
        Self { builds: builds.into() }
    }

    /// Every frame at an address within an instruction, innermost first: several in inlined code, never none.
    /// A function whose name was stripped is called after its start, as in `[solver+0x1a20]`.
    pub fn frames(&self, object: &Object, offset: u64) -> Arc<[Location]> {
        let mut builds = self.builds();
        let Build { copies, remembered } = builds.entry(build_name(object)).or_default();
        let InstalledCopy { image, named, .. } =
            copies.entry(object.path.clone()).or_insert_with(|| InstalledCopy::open(object));
        let look_up = || {
            let found = image.as_mut().map(|image| image.frames(&object.path, offset)).unwrap_or_default();
            let detail = |frames: &[Frame]| frames.first().map(Frame::detail);
            let says_more = |earlier: &&Vec<Frame>| detail(earlier) > detail(&found);
            let mut frames = remembered.get(&offset).filter(says_more).cloned().unwrap_or(found);
            frames.resize(frames.len().max(1), Frame::default());
            let locate = |Frame { function, file, line }| {
                let object = object.path.clone();
                Location { function, file, line, object, offset }
            };
            frames.into_iter().map(locate).collect()
        };
        named.entry(offset).or_insert_with(look_up).clone()
    }

    /// That around a sampled instruction. `None` where the code cannot be read.
    pub fn arithmetic(&self, object: &Object, offset: u64) -> Option<Code> {
        let mut builds = self.builds();
        let copies = &mut builds.entry(build_name(object)).or_default().copies;
        let copy = copies.entry(object.path.clone()).or_insert_with(|| InstalledCopy::open(object));
        *copy.arithmetic.entry(offset).or_insert_with(|| copy.image.as_ref().ok()?.arithmetic_at(offset))
    }

    /// The innermost frame of the call that returns to an address. The address itself may be the next line's.
    /// It has a function only if that has a name.
    pub fn locate_call(&self, object: &Object, return_address: u64) -> Location {
        let mut call = self.frames(object, return_address.saturating_sub(1))[0].clone();
        if !is_named(&call) {
            call.function.clear();
        }
        Location { offset: return_address, ..call }
    }

    /// One for each object in which addresses stay without names or lines because it has changed or gone.
    pub fn warnings(&self) -> BTreeSet<String> {
        let mut warnings = BTreeSet::new();
        for build in self.builds().values() {
            for (path, copy) in &build.copies {
                if copy.named.keys().any(|address| !build.remembered.contains_key(address)) {
                    warnings.extend(match &copy.image {
                        Ok(image) => image.warning(path),
                        Err(absence) => absence.warning(path),
                    });
                }
            }
        }
        warnings
    }

    /// All that has been named, in order of build and address. An address of which the object itself
    /// knew nothing has a row too, so that its lack of a name is not blamed on a later rebuild.
    pub fn table(&self) -> Vec<Symbol> {
        let mut table = Vec::new();
        for (name, build) in self.builds().iter() {
            let mut named = BTreeMap::new();
            for copy in build.copies.values() {
                let is_known = |address| copy.image.is_ok() || build.remembered.contains_key(address);
                named.extend(copy.named.iter().filter(|&(address, _)| is_known(address)));
            }
            table.extend(named.into_values().flat_map(|frames| frames.iter()).map(|frame| Symbol {
                build: name.clone(),
                address: frame.offset,
                function: frame.function.clone(),
                file: frame.file.clone(),
                line: frame.line,
            }));
        }
        table
    }

    fn builds(&self) -> MutexGuard<'_, BTreeMap<String, Build>> {
        self.builds.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
