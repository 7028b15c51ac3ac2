//! What an ELF file says about itself, read without loading all of it.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use object::read::elf::ElfFile64;
use object::{
    Architecture, Endianness, Object, ObjectSection, ObjectSymbol, ReadCache, ReadRef, SectionKind,
    SymbolKind,
};

use super::arithmetic::{Code, REACH_BYTES, arithmetic_at};
use super::stripped::UnwindEntries;

/// The code that chooses among a function's variants is shorter than this.
const MOST_CHOOSER_BYTES: u64 = 4096;

pub struct Elf {
    pub path: PathBuf,
    /// From before it was read.
    pub stamp: Stamp,
    /// In hexadecimal; empty if it has none.
    pub build_id: String,
    pub has_lines: bool,
    /// The name and the checksum of its separate debug file.
    pub debug_link: Option<(String, u32)>,
    /// The path and the build id of debug information that it shares with other files.
    pub shared_link: Option<(String, String)>,
    /// Only of a file without lines.
    pub unwind_entries: UnwindEntries,
    /// By address.
    functions: Vec<Function>,
    names: Vec<u8>,
    /// Where it has code for x86-64: the addresses, and where they begin in the file.
    code: Vec<(Range<u64>, u64)>,
}

struct Function {
    address: u64,
    size: u64,
    name_at: usize,
    /// Such as `index`, beside `strchr`.
    is_second_name: bool,
}

/// Changes with a file's content. It leaves out fractions of a second, which Lustre forgets after a while.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    bytes: u64,
    modified_unix_s: i64,
}

impl Stamp {
    /// `None` for what is no regular file. Opening a pipe could block for ever.
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok().filter(|file| file.is_file())?;
        Some(Self { inode: file.ino(), bytes: file.len(), modified_unix_s: file.mtime() })
    }

    /// A new file that only takes the name leaves a mapping of the old one as it is.
    pub fn overwrites(self, earlier: Self) -> bool {
        self.inode == earlier.inode && self != earlier
    }
}

impl Elf {
    pub fn read(path: &Path) -> Option<Self> {
        let stamp = Stamp::of(path)?;
        let cache = ReadCache::new(File::open(path).ok()?);
        let file = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let data = |name| file.section_by_name(name).and_then(|section| section.data().ok());
        let (symbols, names) = if file.symbol_table().is_some() {
            (file.symbols(), data(".strtab"))
        } else {
            (file.dynamic_symbols(), data(".dynstr"))
        };
        let mut functions: Vec<_> = symbols
            .filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined() && symbol.size() > 0)
            .map(|symbol| Function {
                address: symbol.address(),
                size: symbol.size(),
                name_at: symbol.elf_symbol().st_name.get(file.endian()) as usize,
                is_second_name: false,
            })
            .collect();
        let has_lines = file.section_by_name(".debug_line").is_some_and(|lines| lines.file_range().is_some());
        let unwinding = file.section_by_name(".eh_frame").filter(|_| !has_lines);
        let unwind_entries = unwinding
            .and_then(|section| Some(UnwindEntries::read(section.data().ok()?, section.address())))
            .unwrap_or_default();
        let mut code = Vec::new();
        if file.architecture() == Architecture::X86_64 {
            code.extend(file.sections().filter(|section| section.kind() == SectionKind::Text).filter_map(
                |section| {
                    let (at, bytes) = section.file_range()?;
                    Some((section.address()..section.address().checked_add(bytes)?, at))
                },
            ));
            functions.extend(variants(&file, &unwind_entries));
        }
        functions.sort_unstable_by_key(|function| function.address);
        Some(Self {
            path: path.to_owned(),
            stamp,
            build_id: file.build_id().ok().flatten().map(hex::encode).unwrap_or_default(),
            has_lines,
            debug_link: file.gnu_debuglink().ok().flatten().map(|(name, checksum)| (text(name), checksum)),
            shared_link: file
                .gnu_debugaltlink()
                .ok()
                .flatten()
                .map(|(name, id)| (text(name), hex::encode(id))),
            unwind_entries,
            functions,
            names: names.unwrap_or_default().to_vec(),
            code,
        })
    }

    /// `None` where it holds no such code, or has changed since it was read.
    pub fn arithmetic_at(&self, address: u64) -> Option<Code> {
        let (section, at) = self.code.iter().find(|(section, _)| section.contains(&address))?;
        let start = address.saturating_sub(REACH_BYTES).max(section.start);
        let mut code = vec![0; (address.saturating_add(REACH_BYTES).min(section.end) - start) as usize];
        (Stamp::of(&self.path)? == self.stamp).then_some(())?;
        File::open(&self.path).ok()?.read_exact_at(&mut code, at.checked_add(start - section.start)?).ok()?;
        Some(arithmetic_at(&code, start, address))
    }

    /// The symbol that covers an address. In a stripped library the nearest one is often another function's.
    pub fn symbol_at(&self, address: u64) -> Option<&str> {
        let earlier =
            &self.functions[..self.functions.partition_point(|function| function.address <= address)];
        let start = earlier.last()?.address;
        let aliases = earlier.iter().rev().take_while(|function| function.address == start);
        let name = |function: &Function| {
            let name = self.names.get(function.name_at..)?.split(|&byte| byte == 0).next()?;
            Some((function.is_second_name, str::from_utf8(name).ok()?))
        };
        let names = aliases.filter(|function| address - start < function.size).filter_map(name);
        let best =
            names.min_by_key(|&(is_second, name)| (name.starts_with("__"), is_second, name.len(), name));
        best.map(|(_, name)| name)
    }
}

/// Those of the functions that have one for each kind of processor.
fn variants<'a>(
    file: &ElfFile64<'a, Endianness, &'a ReadCache<File>>,
    entries: &UnwindEntries,
) -> Vec<Function> {
    let choosers =
        file.dynamic_symbols().filter(|symbol| symbol.elf_symbol().st_type() == object::elf::STT_GNU_IFUNC);
    let with_code = choosers.filter_map(|chooser| {
        let section = file.section_by_index(chooser.section_index()?).ok()?;
        let at = section.file_range()?.0.checked_add(chooser.address().checked_sub(section.address())?)?;
        Some((chooser, file.data().read_bytes_at(at, chooser.size().min(MOST_CHOOSER_BYTES)).ok()?))
    });
    let variants = with_code.flat_map(|(chooser, code)| {
        entries.chosen_by(code, chooser.address()).into_iter().map(move |extent| Function {
            address: extent.start,
            size: extent.end - extent.start,
            name_at: chooser.elf_symbol().st_name.get(file.endian()) as usize,
            is_second_name: chooser.is_weak(),
        })
    });
    variants.collect()
}
