//! Which object lies at which address of the rank. An object is opened when a sample first meets it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use framehop::{
    CacheNative, FrameAddress, MayAllocateDuringUnwind, Module, UnwindRegsNative, Unwinder, UnwinderNative,
};
use mprof_store::rank::Object;
use mprof_store::terms::NONE;

use super::image::{Bytes, Image};
use crate::procfs::Proc;

const DELETED: &[u8] = b" (deleted)";
const OPENMP_RUNTIMES: [&str; 5] = ["libgomp", "libomp", "libiomp5", "libnvomp", "libcraymp"];
const SYSTEM_LIBRARIES: [&str; 2] = ["libc", "libpthread"];
/// MPI libraries and what they stand on.
const MPI_LIBRARIES: [&str; 15] = [
    "libmpi",
    "libmpich",
    "libmpifort",
    "libmpichfort",
    "libmpicxx",
    "libmpichcxx",
    "libopen",
    "libpmix",
    "libucp",
    "libuct",
    "libucs",
    "libfabric",
    "libpsm2",
    "libmca",
    "mca",
];

/// Whose code an address is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Program,
    Shim,
    Mpi,
    OpenMp,
    /// The C library.
    System,
    /// Its functions that yield, lock and wait.
    SystemWait,
}

impl Owner {
    fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.split(['.', '-', '_']).next().unwrap_or_default();
        match stem {
            _ if !name.contains(".so") => Self::Program,
            _ if name.contains("mprof") => Self::Shim,
            _ if OPENMP_RUNTIMES.contains(&stem) => Self::OpenMp,
            _ if SYSTEM_LIBRARIES.contains(&stem) => Self::System,
            _ if MPI_LIBRARIES.contains(&stem) => Self::Mpi,
            _ => Self::Program,
        }
    }
}

/// An address in terms that hold on every rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// A number for [`Code::object`], or `NONE` for code that was made at run time.
    pub object: u32,
    pub offset: u64,
    pub owner: Owner,
}

impl Place {
    pub const UNKNOWN: Self = Self { object: NONE, offset: 0, owner: Owner::Program };
}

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
    waiting_functions: Vec<Range<u64>>,
}

pub struct Code {
    proc: Proc,
    /// The executable ones, by their start.
    mappings: BTreeMap<u64, Mapping>,
    may_read_maps: bool,
    /// The addresses are from before a library was closed, so the present maps must not be read for them.
    pub is_past: bool,
    objects: Vec<Opened>,
    numbers: BTreeMap<Vec<u8>, u32>,
    unwinder: UnwinderNative<Bytes, MayAllocateDuringUnwind>,
    cache: CacheNative<MayAllocateDuringUnwind>,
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
            unwinder: UnwinderNative::new(),
            cache: CacheNative::new(),
        }
    }

    /// Reading the maps takes a lock from the rank, so an unknown address causes it once a look at most.
    pub fn allow_reading_maps(&mut self) {
        self.may_read_maps = true;
    }

    pub fn read_maps(&mut self) {
        self.may_read_maps = false;
        for line in self.proc.bytes("maps").unwrap_or_default().split(|&byte| byte == b'\n') {
            if let Some((range, file_offset, path)) = executable_mapping(line) {
                self.map(range, file_offset, path);
            }
        }
    }

    /// Replaces whatever lay there.
    pub fn map(&mut self, range: Range<u64>, file_offset: u64, path: &[u8]) {
        if let Some(known) = self.mappings.get_mut(&range.start)
            && (known.end, known.file_offset) == (range.end, file_offset)
            && (known.path == path || path.strip_suffix(DELETED) == Some(&known.path))
        {
            known.path = path.into();
            return;
        }
        let overlapped = |(_, mapping): &(&u64, &Mapping)| mapping.end > range.start;
        while let Some((&start, _)) = self.mappings.range(..range.end).next_back().filter(overlapped) {
            self.mappings.remove(&start);
            self.unwinder.remove_module(start);
        }
        self.mappings
            .insert(range.start, Mapping { end: range.end, file_offset, path: path.into(), opened: None });
    }

    fn mapping_at(&self, address: u64) -> Option<(u64, &Mapping)> {
        let (&start, mapping) = self.mappings.range(..=address).next_back()?;
        (address < mapping.end).then_some((start, mapping))
    }

    /// `None` if no code lies there.
    pub fn place(&mut self, address: u64) -> Option<Place> {
        // Before a file is opened, the maps must show that it is still the one that was loaded.
        if self.may_read_maps
            && !self.is_past
            && self.mapping_at(address).is_none_or(|(_, mapping)| mapping.opened.is_none())
        {
            self.read_maps();
        }
        let (start, mapping) = self.mapping_at(address)?;
        let (object, bias) = match mapping.opened {
            Some(opened) => opened,
            None => self.open(start)?,
        };
        let Some(opened) = self.objects.get(object as usize) else { return Some(Place::UNKNOWN) };
        let offset = if opened.image.is_some() { address.wrapping_sub(bias) } else { 0 };
        let waits = opened.waiting_functions.iter().any(|function| function.contains(&offset));
        Some(Place { object, offset, owner: if waits { Owner::SystemWait } else { opened.owner } })
    }

    fn open(&mut self, start: u64) -> Option<(u32, u64)> {
        let mapping = self.mappings.get_mut(&start)?;
        let (range, is_vdso) = (start..mapping.end, mapping.path == b"[vdso]");
        if !is_vdso && (!mapping.path.starts_with(b"/") || mapping.path.starts_with(b"//anon")) {
            return Some(*mapping.opened.insert((NONE, 0)));
        }
        let number = *self.numbers.entry(mapping.path.clone()).or_insert_with(|| {
            let path = Path::new(OsStr::from_bytes(&mapping.path));
            let mut object = Object { path: path.to_string_lossy().into_owned(), ..Object::default() };
            let image = if is_vdso { Image::vdso(range.end - start) } else { Image::open(path, &mut object) };
            let owner = Owner::of(path);
            let system = image.as_ref().filter(|_| owner == Owner::System);
            let waiting_functions = system.map(Image::waiting_functions).unwrap_or_default();
            self.objects.push(Opened { object, owner, image, waiting_functions });
            self.objects.len() as u32 - 1
        });
        let Some(image) = &self.objects[number as usize].image else {
            return Some(*mapping.opened.insert((number, 0)));
        };
        let Some(bias) = image.bias(&range, mapping.file_offset) else {
            return Some(*mapping.opened.insert((NONE, 0)));
        };
        self.unwinder.add_module(Module::new(String::new(), range, bias, image.unwinding_tables()));
        Some(*mapping.opened.insert((number, bias)))
    }

    pub fn object(&self, number: u32) -> Option<&Object> {
        self.objects.get(number as usize).map(|opened| &opened.object)
    }

    /// The return address of the frame, or `None` if it is the outermost.
    pub fn unwind(
        &mut self,
        address: FrameAddress,
        registers: &mut UnwindRegsNative,
        read_stack: &mut impl FnMut(u64) -> Result<u64, ()>,
    ) -> Result<Option<u64>, framehop::Error> {
        self.unwinder.unwind_frame(address, registers, &mut self.cache, read_stack)
    }
}

/// The range, file offset and path of a line of `/proc/PID/maps`.
fn executable_mapping(line: &[u8]) -> Option<(Range<u64>, u64, &[u8])> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut text = || std::str::from_utf8(fields.next()?).ok();
    let (range, _, file_offset) = (text()?, text().filter(|access| access.contains('x'))?, text()?);
    let number = |text| u64::from_str_radix(text, 16).ok();
    let (start, end) = range.split_once('-')?;
    Some((
        number(start)?..number(end)?,
        number(file_offset)?,
        fields.nth(2).unwrap_or_default().trim_ascii_start(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_are_told_by_their_whole_stem() {
        for (name, owner) in [
            ("/l/libgomp-a34b3233.so.1.0.0", Owner::OpenMp),
            ("/l/libomptarget.so", Owner::Program),
            ("/l/libmpi_mpifh.so.40", Owner::Mpi),
            ("/l/libopen-pal.so.40", Owner::Mpi),
            ("/l/libopenblas.so.0", Owner::Program),
            ("/l/libc.so.6", Owner::System),
            ("/mprof/libcurl.so", Owner::Program),
            ("/bin/mca_solver", Owner::Program),
        ] {
            assert_eq!(Owner::of(Path::new(name)), owner, "{name}");
        }
    }

    #[test]
    fn a_library_that_takes_anothers_place_gets_its_samples() {
        let mut code = Code::new(0);
        let mut paths = Vec::new();
        for line in
            ["1000-3000 r-xp 00000000 fe:00 7      /no such/a.so", "2000-4000 r-xp 0 0:0 8 /no such/b.so"]
        {
            let (range, file_offset, path) = executable_mapping(line.as_bytes()).unwrap();
            code.map(range, file_offset, path);
            let place = code.place(0x2800).unwrap();
            paths.push(code.object(place.object).unwrap().path.clone());
        }
        assert_eq!(paths, ["/no such/a.so", "/no such/b.so"]);
        assert_eq!(code.place(0x1800), None);
    }
}
