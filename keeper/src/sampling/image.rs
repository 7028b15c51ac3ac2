//! What sampling needs from an ELF file: its identity, its segments, its functions and its unwinding tables.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use mprof_mapping::Mapped;
use mprof_record::instructions::{self, Target};
use mprof_store::rank;
use object::read::elf::{ElfFile64, Sym, VersionTable};
use object::{Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

type Bytes = &'static [u8];

/// Changes when a file is rebuilt or replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    bytes: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok().filter(|file| file.len() > 0)?;
        Some(Self { inode: file.ino(), bytes: file.len(), modified: (file.mtime(), file.mtime_nsec()) })
    }
}

/// It borrows from a mapping that is never given up, and costs only the pages that are read.
pub struct Image {
    elf: ElfFile64<'static, Endianness>,
    file: Option<&'static Mapped>,
}

impl Image {
    /// Fills in what tells this build of the file from others.
    pub fn open(path: &Path, object: &mut rank::Object) -> Option<Self> {
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
        let file = Mapped::new(&File::open(path).ok()?)?;
        let image = Self { file: Some(file), ..Self::parse(file.bytes())? };
        object.build_id = hex::encode(image.elf.build_id().ok().flatten().unwrap_or_default());
        object.file_bytes = metadata.len();
        object.modified_unix_ns = (metadata.mtime() * 1_000_000_000 + metadata.mtime_nsec()) as u64;
        Some(image)
    }

    /// The kernel's code in every process, which for the rank is `length` bytes long.
    pub fn vdso(length: u64) -> Option<Self> {
        use std::os::unix::fs::FileExt;
        // SAFETY: the call takes no pointers.
        let ours = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) };
        let mut bytes = vec![0; length.min(1 << 20) as usize];
        File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, ours).ok()?;
        Self::parse(bytes.leak())
    }

    fn parse(bytes: Bytes) -> Option<Self> {
        ElfFile64::parse(bytes).ok().map(|elf| Self { elf, file: None })
    }

    pub fn is_truncated(&self) -> bool {
        self.file.is_some_and(Mapped::is_blank)
    }

    /// How far a mapping of code lies from where the ELF headers put it.
    pub fn bias(&self, mapped: &Range<u64>, file_offset: u64) -> Option<u64> {
        let file_end = file_offset + (mapped.end - mapped.start);
        // With some linkers, segments share pages of the file.
        let segment =
            self.elf.segments().filter(|segment| segment.permissions().executable()).find(|segment| {
                let (start, length) = segment.file_range();
                start < file_end && file_offset < start.saturating_add(length)
            })?;
        let unmoved = segment.address().wrapping_sub(segment.file_range().0).wrapping_add(file_offset);
        Some(mapped.start.wrapping_sub(unmoved))
    }

    /// Its address and its content.
    pub fn section(&self, name: &str) -> Option<(u64, Bytes)> {
        let section = self.elf.section_by_name(name)?;
        Some((section.address(), section.data().ok()?))
    }

    pub fn bytes(&self, addresses: Range<u64>) -> Option<Bytes> {
        let length = addresses.end.checked_sub(addresses.start)?;
        self.elf.segments().find_map(|segment| segment.data_range(addresses.start, length).ok()?)
    }

    /// The functions of the C library through which a runtime waits.
    pub fn waiting_functions(&self) -> Vec<Range<u64>> {
        let waits = |name: &str| matches!(name, "sched_yield" | "syscall") || name.starts_with("pthread_");
        self.exported_functions().filter(|(name, _)| waits(name)).map(|(_, code)| code).collect()
    }

    pub fn exported_functions(&self) -> impl Iterator<Item = (&'static str, Range<u64>)> {
        let defined = self.elf.dynamic_symbols().filter(|symbol| symbol.is_definition());
        defined.filter_map(|symbol| {
            Some((symbol.name().ok()?, symbol.address()..symbol.address().saturating_add(symbol.size())))
        })
    }

    /// The name of the variable that holds an address.
    pub fn variable_at(&self, address: u64) -> Option<&'static str> {
        let mut symbols = self.elf.symbols().chain(self.elf.dynamic_symbols());
        let holds = |start: u64, size: u64| (start..start.saturating_add(size)).contains(&address);
        symbols
            .find(|symbol| symbol.kind() == SymbolKind::Data && holds(symbol.address(), symbol.size()))?
            .name()
            .ok()
    }

    pub fn defines(&self, name: &str) -> bool {
        self.symbol(name).is_some()
    }

    /// An exported one. It asks the file's hash table, since a large library has megabytes of names.
    pub fn symbol(&self, name: &str) -> Option<Range<u64>> {
        let (endian, symbols) = (self.elf.endian(), self.elf.elf_dynamic_symbol_table());
        let Ok(Some((table, _))) = self.elf.elf_section_table().gnu_hash(endian, self.elf.data()) else {
            return self.exported_functions().find(|(exported, _)| *exported == name).map(|(_, found)| found);
        };
        let hash = object::elf::gnu_hash(name.as_bytes());
        let (_, symbol) =
            table.find(endian, name.as_bytes(), hash, None, symbols, &VersionTable::default())?;
        let start = symbol.st_value(endian);
        (!symbol.is_undefined(endian)).then(|| start..start.saturating_add(symbol.st_size(endian)))
    }

    /// If `code` is a mere jump to another function of this file: that function.
    pub fn function_behind(&self, code: &Range<u64>) -> Option<Range<u64>> {
        const MOST_JUMP_BYTES: u64 = 9;
        let length = Some(code.end - code.start).filter(|&length| length <= MOST_JUMP_BYTES)?;
        let text = self.elf.section_by_name(".text")?;
        let jump = instructions::jump_at_entry(text.data_range(code.start, length).ok()??, code.start)?;
        let Target::Address(target) = jump else { return None };
        // Anything outside would be the table that leads to other libraries.
        text.data_range(target, 1).ok()??;
        Some(target..self.next_function(target)?)
    }

    /// Where the function after the one that starts at `start` does. Even a stripped file has this table.
    fn next_function(&self, start: u64) -> Option<u64> {
        /// The version, and the encodings that every linker uses: pairs of 32-bit offsets from the header.
        const USUAL_HEADER: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
        let header = self.elf.section_by_name(".eh_frame_hdr")?;
        let (rows, _) = header.data().ok()?.strip_prefix(&USUAL_HEADER)?.get(8..)?.as_chunks::<8>();
        let start_of = |&[a, b, c, d, ..]: &[u8; 8]| {
            header.address().wrapping_add_signed(i32::from_ne_bytes([a, b, c, d]).into())
        };
        rows.get(rows.binary_search_by_key(&start, start_of).ok()? + 1).map(start_of)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_damaged_file_gives_no_bytes_from_outside_itself(
            damage in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![Just(0), Just(0xff), any::<u8>()], 1usize..9), 0..40),
        ) {
            let mut bytes = Image::vdso(2 << 12).unwrap().elf.data().to_vec();
            for (place, value, count) in damage {
                let at = place.index(bytes.len());
                bytes[at..].iter_mut().take(count).for_each(|byte| *byte = value);
            }
            let bytes: Bytes = bytes.leak();
            let Some(image) = Image::parse(bytes) else { return Ok(()) };
            image.bias(&(0x1000..0x3000), 0);
            for (name, code) in image.exported_functions() {
                image.symbol(name).and_then(|code| image.function_behind(&code));
                image.next_function(code.start);
                image.variable_at(code.start);
                let found = image.bytes(code).filter(|found| !found.is_empty());
                prop_assert!(found.is_none_or(|found| bytes.as_ptr_range().contains(&found.as_ptr())));
            }
        }
    }
}
