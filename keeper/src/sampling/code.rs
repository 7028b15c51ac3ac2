//! Which object lies at which address of the rank. An object is opened when a sample first meets it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use gimli::UnwindContext;
use mprof_record::{Library, MPI_SECTION};
use mprof_store::rank::Object;
use mprof_store::terms::NONE;
use rustc_hash::FxHashMap;

use super::entries::Entries;
use super::frame_rules::{FrameRule, UnwindTable};
use super::image::{Image, Stamp};
use super::maps::{self, DELETED, Origin};
use super::owner::Owner;
use super::place::Place;
use crate::procfs::Proc;

const MOST_KEPT_RULES: usize = 3500;

struct Mapping {
    end: u64,
    file_offset: u64,
    path: Vec<u8>,
    /// The object and its bias, once a sample has met it.
    opened: Option<(u32, u64)>,
}

struct Opened {
    object: Object,
    owner: Owner,
    image: Option<Image>,
    unwind_table: Option<UnwindTable>,
    waiting_functions: Vec<Range<u64>>,
    entries: Entries,
    /// For the shim: the code through which every MPI call passes.
    mpi_frame: Range<u64>,
    is_runtime: bool,
}

impl Opened {
    fn new(origin: &Origin, vdso: Option<Image>) -> Self {
        let mut object = Object { path: origin.name.to_string_lossy().into_owned(), ..Object::default() };
        let image = vdso.or_else(|| Image::open(origin.place.as_ref()?, &mut object));
        let named = Owner::of(&origin.name);
        let entries = image.as_ref().filter(|_| named != Owner::Shim).and_then(Entries::of);
        let owner = match &image {
            _ if entries.is_some() => Owner::Mpi,
            Some(image) if image.defines("PyEval_EvalCode") => Owner::Python,
            _ => named,
        };
        let unwind_table = image.as_ref().and_then(UnwindTable::of);
        let system = image.as_ref().filter(|_| owner == Owner::System);
        let waiting_functions = system.map(Image::waiting_functions).unwrap_or_default();
        tracing::debug!(path = ?origin.name, ?owner, is_readable = image.is_some(), "a sample met a new file");
        let mpi_section =
            image.as_ref().filter(|_| owner == Owner::Shim).and_then(|image| image.section(MPI_SECTION));
        let mpi_frame = mpi_section.map_or(0..u64::MAX, |(start, code)| start..start + code.len() as u64);
        let is_runtime = Library::of(object.path.as_bytes()).is_some_and(Library::is_runtime);
        let entries = entries.unwrap_or_default();
        Self { object, owner, image, unwind_table, waiting_functions, entries, mpi_frame, is_runtime }
    }

    fn is_truncated(&self) -> bool {
        self.image.as_ref().is_some_and(Image::is_truncated)
    }
}

pub struct Code {
    proc: Proc,
    /// The executable ones, by their start.
    mappings: BTreeMap<u64, Mapping>,
    may_read_maps: bool,
    /// The addresses are from before a library was closed, so the present maps must not be read for them.
    pub is_past: bool,
    objects: Vec<Opened>,
    /// Of the last build that was seen under each name.
    numbers: BTreeMap<PathBuf, (Option<Stamp>, u32)>,
    rules: FxHashMap<u64, Option<FrameRule>>,
    context: UnwindContext<usize>,
    generation: u64,
}

impl Code {
    pub fn new(pid: u32) -> Self {
        Self {
            proc: Proc::of(pid),
            mappings: BTreeMap::new(),
            may_read_maps: true,
            is_past: false,
            objects: Vec::new(),
            numbers: BTreeMap::new(),
            rules: FxHashMap::default(),
            context: UnwindContext::new(),
            generation: 0,
        }
    }

    /// Reading the maps takes a lock from the rank, so an unknown address causes it once a look at most.
    pub fn allow_reading_maps(&mut self) {
        self.may_read_maps = true;
    }

    pub fn read_maps(&mut self) {
        self.may_read_maps = false;
        for (range, file_offset, path) in maps::executable(&self.proc) {
            match self.mappings.get_mut(&range.start) {
                Some(known)
                    if (known.end, known.file_offset) == (range.end, file_offset)
                        && (known.path == path || path.strip_suffix(DELETED) == Some(&known.path)) =>
                {
                    known.path = path;
                }
                _ => self.map(range, file_offset, &path),
            }
        }
    }

    /// Replaces whatever lay there.
    pub fn map(&mut self, range: Range<u64>, file_offset: u64, path: &[u8]) {
        let overlapped = |(_, mapping): &(&u64, &Mapping)| mapping.end > range.start;
        while let Some((&start, _)) = self.mappings.range(..range.end).next_back().filter(overlapped) {
            self.mappings.remove(&start);
        }
        self.rules.clear();
        self.generation += 1;
        self.mappings
            .insert(range.start, Mapping { end: range.end, file_offset, path: path.into(), opened: None });
    }

    /// It changes whenever an address may have come to mean other code.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// As far as is known, with no new look at the rank's maps.
    pub fn is_mapped(&self, address: u64) -> bool {
        self.mapping_at(address).is_some()
    }

    fn mapping_at(&self, address: u64) -> Option<(u64, &Mapping)> {
        let (&start, mapping) = self.mappings.range(..=address).next_back()?;
        (address < mapping.end).then_some((start, mapping))
    }

    /// The number of the object at an address, and its bias. `None` if no code lies there.
    fn locate(&mut self, address: u64) -> Option<(u32, u64)> {
        // Before a file is opened, the maps must show that it is still the one that was loaded.
        let is_in_doubt = |(start, mapping): (u64, &Mapping)| {
            mapping.opened.is_none() && !maps::still_holds(&self.proc, &(start..mapping.end), &mapping.path)
        };
        if self.may_read_maps && !self.is_past && self.mapping_at(address).is_none_or(is_in_doubt) {
            self.read_maps();
        }
        let (start, mapping) = self.mapping_at(address)?;
        mapping.opened.or_else(|| self.open(start))
    }

    pub fn place(&mut self, address: u64) -> Option<Place> {
        let (object, bias) = self.locate(address)?;
        let Some(opened) = self.objects.get(object as usize) else { return Some(Place::UNKNOWN) };
        let offset = if opened.image.is_some() { address.wrapping_sub(bias) } else { 0 };
        let waits = opened.waiting_functions.iter().any(|function| function.contains(&offset));
        let owner = match opened.owner {
            _ if waits => Owner::SystemWait,
            Owner::Shim if !opened.mpi_frame.contains(&offset) => Owner::Wrapper,
            owner => owner,
        };
        Some(Place { object, offset, owner, entry: opened.entries.at(offset), script_line: None })
    }

    fn open(&mut self, start: u64) -> Option<(u32, u64)> {
        let mapping = self.mappings.get_mut(&start)?;
        let (range, is_vdso) = (start..mapping.end, mapping.path == b"[vdso]");
        if !is_vdso && (!mapping.path.starts_with(b"/") || mapping.path.starts_with(b"//anon")) {
            return Some(*mapping.opened.insert((NONE, 0)));
        }
        let origin = Origin::of(&self.proc, &range, &mapping.path);
        let stamp = origin.place.as_deref().filter(|_| !is_vdso).and_then(Stamp::of);
        let known = self.numbers.get(&origin.name).filter(|(known, _)| stamp.is_none() || stamp == *known);
        let number = known.map(|&(_, number)| number).unwrap_or_else(|| {
            self.objects
                .push(Opened::new(&origin, is_vdso.then(|| Image::vdso(range.end - start)).flatten()));
            let number = self.objects.len() as u32 - 1;
            self.numbers.insert(origin.name, (stamp, number));
            number
        });
        let Some(image) = &self.objects[number as usize].image else {
            return Some(*mapping.opened.insert((number, 0)));
        };
        let Some(bias) = image.bias(&range, mapping.file_offset) else {
            return Some(*mapping.opened.insert((NONE, 0)));
        };
        Some(*mapping.opened.insert((number, bias)))
    }

    pub fn object(&self, number: u32) -> Option<&Object> {
        self.objects.get(number as usize).map(|opened| &opened.object)
    }

    /// The row of an object in a rank file, to which it is added if need be. `NONE` and `OTHER` stay as they are.
    pub fn row_in(&self, number: u32, rows: &mut Vec<Object>) -> u32 {
        let Some(object) = self.object(number) else { return number };
        let row = rows.iter().position(|known| known == object).unwrap_or_else(|| {
            rows.push(object.clone());
            rows.len() - 1
        });
        row as u32
    }

    /// Whether it is the library of a language, such as C's.
    pub fn is_runtime(&self, object: u32) -> bool {
        self.objects.get(object as usize).is_some_and(|opened| opened.is_runtime)
    }

    /// Where the function that holds a place begins, as far as its unwinding table tells.
    pub fn function_start(&mut self, place: &Place) -> u64 {
        let mut start = || {
            let (_, bias) = self.image(place.object)?;
            Some(self.rule(place.offset.wrapping_add(bias))?.function.start.wrapping_sub(bias))
        };
        start().unwrap_or(place.offset)
    }

    /// Its file was truncated while the rank ran, so nothing can be unwound through it.
    pub fn is_truncated(&self, object: u32) -> bool {
        self.objects.get(object as usize).is_some_and(Opened::is_truncated)
    }

    pub fn has_truncated_file(&self) -> bool {
        self.objects.iter().any(Opened::is_truncated)
    }

    /// With its bias.
    pub fn image(&self, object: u32) -> Option<(&Image, u64)> {
        let (_, bias) =
            self.mappings.values().filter_map(|mapping| mapping.opened).find(|at| at.0 == object)?;
        Some((self.objects.get(object as usize)?.image.as_ref()?, bias))
    }

    fn image_at(&mut self, address: u64) -> Option<(&Image, u64)> {
        let (object, bias) = self.locate(address)?;
        Some((self.objects.get(object as usize)?.image.as_ref()?, bias))
    }

    /// The name of the variable at an address. An object's data follows its code.
    pub fn variable_at(&mut self, address: u64) -> Option<&'static str> {
        self.read_maps();
        let (&start, _) = self.mappings.range(..=address).next_back()?;
        let (image, bias) = self.image_at(start)?;
        image.variable_at(address.wrapping_sub(bias))
    }

    /// Whether code lies there, and we can read its file.
    pub fn is_in_file(&mut self, address: u64) -> bool {
        self.image_at(address).is_some()
    }

    /// Machine code, as its file has it.
    pub fn bytes(&mut self, addresses: Range<u64>) -> Option<&'static [u8]> {
        let (image, bias) = self.image_at(addresses.start)?;
        image.bytes(addresses.start.wrapping_sub(bias)..addresses.end.wrapping_sub(bias))
    }

    pub fn rule(&mut self, address: u64) -> Option<FrameRule> {
        if let Some(known) = self.rules.get(&address) {
            return known.clone();
        }
        let (object, bias) = self.locate(address)?;
        let table = self.objects.get(object as usize)?.unwind_table.as_ref()?;
        let rule = table.rule(address, bias, &mut self.context);
        if self.rules.len() == MOST_KEPT_RULES {
            self.rules.clear();
        }
        self.rules.insert(address, rule.clone());
        rule
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_that_takes_anothers_place_gets_its_samples() {
        let mut code = Code::new(0);
        let mut paths = Vec::new();
        for (range, path) in [(0x1000..0x3000, "/no such/a.so"), (0x2000..0x4000, "/no such/b.so")] {
            code.map(range, 0, path.as_bytes());
            let place = code.place(0x2800).unwrap();
            paths.push(code.object(place.object).unwrap().path.clone());
        }
        assert_eq!(paths, ["/no such/a.so", "/no such/b.so"]);
        assert_eq!(code.place(0x1800), None);
    }
}
