//! What an ELF file says about itself, read without loading all of it.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};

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
    /// By address.
    functions: Vec<Function>,
    names: Vec<u8>,
}

struct Function {
    address: u64,
    size: u64,
    name_at: usize,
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
            })
            .collect();
        functions.sort_unstable_by_key(|function| function.address);
        Some(Self {
            path: path.to_owned(),
            stamp,
            build_id: file.build_id().ok().flatten().map(hexadecimal).unwrap_or_default(),
            has_lines: file.section_by_name(".debug_line").is_some_and(|lines| lines.file_range().is_some()),
            debug_link: file.gnu_debuglink().ok().flatten().map(|(name, checksum)| (text(name), checksum)),
            shared_link: file
                .gnu_debugaltlink()
                .ok()
                .flatten()
                .map(|(name, id)| (text(name), hexadecimal(id))),
            functions,
            names: names.unwrap_or_default().to_vec(),
        })
    }

    /// The symbol that covers an address. In a stripped library the nearest one is often another function's.
    pub fn symbol_at(&self, address: u64) -> Option<&str> {
        let earlier =
            &self.functions[..self.functions.partition_point(|function| function.address <= address)];
        let start = earlier.last()?.address;
        let aliases = earlier.iter().rev().take_while(|function| function.address == start);
        aliases
            .filter(|function| address - start < function.size)
            .filter_map(|function| self.names.get(function.name_at..)?.split(|&byte| byte == 0).next())
            .filter_map(|name| str::from_utf8(name).ok())
            .min_by_key(|name| (name.starts_with("__"), name.len(), *name))
    }
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
