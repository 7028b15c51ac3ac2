//! The symbols that a loaded object defines and imports, from its dynamic section.

use std::ffi::{CStr, c_char};

use libc::Elf64_Sym;

use super::versions;

const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_NEEDED: usize = 1;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_SONAME: usize = 14;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const DT_RELACOUNT: usize = 0x6fff_fff9;
const DT_VERDEF: usize = 0x6fff_fffc;
const DT_VERNEED: usize = 0x6fff_fffe;
const STT_GNU_IFUNC: u8 = 10;
const HIDDEN_VERSION: u16 = 0x8000;

/// For a variable, for a table entry that holds an address, and for one that calls go through.
#[cfg(target_arch = "x86_64")]
const ADDRESS_RELOCATIONS: [u32; 3] = [1, 6, 7];
#[cfg(target_arch = "aarch64")]
const ADDRESS_RELOCATIONS: [u32; 3] = [257, 1025, 1026];

/// A symbol's name, with the hash by which it is looked up.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub text: &'a CStr,
    hash: u32,
    /// Without one, the name stands for its present version.
    pub version: Option<&'a CStr>,
}

impl<'a> Name<'a> {
    pub const fn new(text: &'a CStr) -> Self {
        let (mut hash, mut rest) = (5381u32, text.to_bytes());
        while let [byte, tail @ ..] = rest {
            (hash, rest) = (hash.wrapping_mul(33).wrapping_add(*byte as u32), tail);
        }
        Self { text, hash, version: None }
    }

    pub fn hash(&self) -> u32 {
        self.hash
    }

    fn old_hash(self) -> u32 {
        self.text.to_bytes().iter().fold(0, |hash: u32, &byte| {
            let hash = (hash << 4).wrapping_add(byte.into());
            (hash ^ (hash & 0xf000_0000) >> 24) & 0x0fff_ffff
        })
    }
}

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

#[derive(Clone, Copy)]
pub struct Definition {
    entry: *const Elf64_Sym,
    bias: usize,
}

impl Definition {
    fn entry(self) -> Elf64_Sym {
        // SAFETY: a definition is found in a loaded object, and used at once.
        unsafe { *self.entry }
    }

    fn is_chosen_at_run_time(self) -> bool {
        self.entry().st_info & 0xf == STT_GNU_IFUNC
    }

    /// Whether it is code that is called in the usual way.
    pub fn is_plain_function(self) -> bool {
        const STT_FUNC: u8 = 2;
        const OTHER_CONVENTION: u8 = 0x80;
        let entry = self.entry();
        [STT_FUNC, STT_GNU_IFUNC].contains(&(entry.st_info & 0xf)) && entry.st_other & OTHER_CONVENTION == 0
    }

    pub fn address(self) -> usize {
        let address = self.bias.wrapping_add(self.entry().st_value as usize);
        if !self.is_chosen_at_run_time() {
            return address;
        }
        // SAFETY: such a symbol is a function that takes the processor's features, and gives the address.
        unsafe {
            std::mem::transmute::<usize, extern "C" fn(u64) -> usize>(address)(libc::getauxval(
                libc::AT_HWCAP,
            ))
        }
    }

    /// The word to overwrite, and its new value, so that the loader answers with `address` from then on.
    pub fn moved_to(self, address: usize) -> Option<(usize, usize)> {
        let place = self.entry.addr() + std::mem::offset_of!(Elf64_Sym, st_value);
        (!self.is_chosen_at_run_time()).then(|| (place, address.wrapping_sub(self.bias)))
    }
}

/// A word of an object that the loader fills with a symbol's address.
pub struct Import {
    name: *const c_char,
    symbol: u32,
    pub place: usize,
    pub is_defined_here: bool,
    /// Calls go through it, and it may point into the object itself until the first one.
    pub may_be_lazy: bool,
    /// It is one of the object's own variables, and no entry of its offset table.
    pub is_variable: bool,
}

impl Import {
    /// Cheaper than the whole name.
    pub fn first_letter(&self) -> u8 {
        // SAFETY: the name is a C string in the object.
        unsafe { *self.name as u8 }
    }

    /// It is one of C++'s, which may be very long.
    pub fn is_mangled(&self) -> bool {
        // SAFETY: a letter is followed by another, or by the end.
        self.first_letter() == b'_' && unsafe { *self.name.add(1) } as u8 == b'Z'
    }

    pub fn name(&self) -> &CStr {
        // SAFETY: as above.
        unsafe { CStr::from_ptr(self.name) }
    }

    pub fn value(&self) -> usize {
        // SAFETY: the place is an aligned word of the object.
        unsafe { (self.place as *const usize).read_volatile() }
    }
}

/// Valid while the object stays loaded. An address is 0 where the object lacks that table.
#[derive(Clone, Copy)]
pub struct Symbols {
    bias: usize,
    dynamic: usize,
    table: usize,
    names: usize,
    versions: usize,
    hashes: usize,
    old_hashes: usize,
}

/// # Safety
/// `start` must be an array with more than `index` elements.
unsafe fn element<T: Copy>(start: usize, index: u32) -> T {
    // SAFETY: the caller's promise.
    unsafe { *(start as *const T).add(index as usize) }
}

impl Symbols {
    /// # Safety
    /// `dynamic` must be 0, or the dynamic section of a loaded object with this bias.
    pub(super) unsafe fn read(bias: usize, dynamic: usize) -> Option<Self> {
        let blank = Self { bias, dynamic, table: 0, names: 0, versions: 0, hashes: 0, old_hashes: 0 };
        (dynamic != 0).then_some(())?;
        Some(Self {
            table: blank.table_at(DT_SYMTAB)?,
            names: blank.table_at(DT_STRTAB)?,
            versions: blank.table_at(DT_VERSYM).unwrap_or(0),
            hashes: blank.table_at(DT_GNU_HASH).unwrap_or(0),
            old_hashes: blank.table_at(DT_HASH).unwrap_or(0),
            ..blank
        })
    }

    fn values(&self, tag: usize) -> impl Iterator<Item = usize> {
        // SAFETY: the dynamic section is an array of tags and values, which ends with tag 0.
        let entries = (0..).map(|index| unsafe { element::<[usize; 2]>(self.dynamic, index) });
        entries.take_while(|entry| entry[0] != 0).filter(move |entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// The loader adds the bias to these addresses only where it can write to them.
    fn table_at(&self, tag: usize) -> Option<usize> {
        let value = self.values(tag).next()?;
        [value, value.wrapping_add(self.bias)]
            .into_iter()
            .min_by_key(|address| address.abs_diff(self.dynamic))
    }

    fn text(&self, offset: usize) -> &'static CStr {
        // SAFETY: offsets come from the object's own tables.
        unsafe { CStr::from_ptr((self.names + offset) as *const c_char) }
    }

    /// The name by which other objects ask for this one, if it has one.
    pub fn library_name(&self) -> Option<&'static CStr> {
        self.values(DT_SONAME).next().map(|offset| self.text(offset))
    }

    /// The names of the libraries that it was linked against.
    pub fn needed(&self) -> impl Iterator<Item = &'static CStr> {
        self.values(DT_NEEDED).map(|offset| self.text(offset))
    }

    fn definition_at(&self, index: u32, name: Name) -> Option<Definition> {
        // SAFETY: the index comes from the object's hash table.
        let symbol = unsafe { element::<Elf64_Sym>(self.table, index) };
        let version = self.version_number(index);
        let fits = || match name.version.zip(name.version.and_then(|_| self.defined_version(version))) {
            Some((wanted, defined)) => wanted == defined,
            None => version & HIDDEN_VERSION == 0,
        };
        let entry = (self.table as *const Elf64_Sym).wrapping_add(index as usize);
        (symbol.st_shndx != 0 && self.text(symbol.st_name as usize) == name.text && fits())
            .then_some(Definition { entry, bias: self.bias })
    }

    fn version_number(&self, symbol: u32) -> u16 {
        // SAFETY: the table has a number for each symbol.
        if self.versions == 0 { 0 } else { unsafe { element(self.versions, symbol) } }
    }

    #[inline(never)]
    fn defined_version(&self, number: u16) -> Option<&'static CStr> {
        // SAFETY: these are the object's own tables.
        unsafe { versions::defined(self.table_at(DT_VERDEF)?, number & !HIDDEN_VERSION) }
            .map(|name| self.text(name))
    }

    /// The version of its symbol that the object was linked against.
    #[inline(never)]
    pub fn needed_version(&self, import: &Import) -> Option<&'static CStr> {
        let number = self.version_number(import.symbol) & !HIDDEN_VERSION;
        // SAFETY: as above.
        unsafe { versions::needed(self.table_at(DT_VERNEED)?, number) }.map(|name| self.text(name))
    }

    #[inline]
    pub fn definition(&self, name: Name) -> Option<Definition> {
        if self.hashes == 0 {
            return self.definition_by_old_hash(name);
        }
        // SAFETY: the table is a header, a Bloom filter, buckets, and chains whose last hash is odd.
        unsafe {
            let [bucket_count, first_index, filter_words, shift] = element::<[u32; 4]>(self.hashes, 0);
            let filter: u64 = element(self.hashes + 16, (name.hash / 64) & filter_words.checked_sub(1)?);
            if filter >> (name.hash % 64) & filter >> (name.hash.wrapping_shr(shift) % 64) & 1 == 0 {
                return None;
            }
            let buckets = self.hashes + 16 + 8 * filter_words as usize;
            let mut index: u32 = element(buckets, name.hash.checked_rem(bucket_count)?);
            while index != 0 {
                let hash: u32 = element(buckets, bucket_count + index.checked_sub(first_index)?);
                if hash | 1 == name.hash | 1
                    && let Some(definition) = self.definition_at(index, name)
                {
                    return Some(definition);
                }
                index = if hash & 1 == 0 { index + 1 } else { 0 };
            }
            None
        }
    }

    fn definition_by_old_hash(&self, name: Name) -> Option<Definition> {
        (self.old_hashes != 0).then_some(())?;
        // SAFETY: the table is two counts, buckets, and chains that end with index 0.
        let word = |index| unsafe { element::<u32>(self.old_hashes, index) };
        let first = word(2 + name.old_hash().checked_rem(word(0))?);
        let chain = std::iter::successors(Some(first), |&index| Some(word(2 + word(0) + index)));
        chain.take_while(|&index| index != 0).find_map(|index| self.definition_at(index, name))
    }

    pub fn address_of(&self, name: Name) -> Option<usize> {
        self.definition(name).map(Definition::address)
    }

    fn relocations(&self, start: usize, size: usize) -> &'static [Relocation] {
        match self.table_at(start).zip(self.values(size).next()) {
            // SAFETY: the object's own headers give the place and size of its relocations.
            Some((start, size)) => unsafe {
                std::slice::from_raw_parts(start as *const Relocation, size / size_of::<Relocation>())
            },
            None => &[],
        }
    }

    pub fn imports(&self) -> impl Iterator<Item = Import> {
        let without_symbol = self.values(DT_RELACOUNT).next().unwrap_or(0);
        let at_load = self.relocations(DT_RELA, DT_RELASZ).get(without_symbol..).unwrap_or_default();
        at_load.iter().chain(self.relocations(DT_JMPREL, DT_PLTRELSZ)).filter_map(|relocation| {
            let place = self.bias.wrapping_add(relocation.offset);
            let is_address = ADDRESS_RELOCATIONS.contains(&relocation.kind) && relocation.addend == 0;
            (is_address && place.is_multiple_of(size_of::<usize>())).then(|| {
                // SAFETY: a relocation names a symbol of its object.
                let symbol = unsafe { element::<Elf64_Sym>(self.table, relocation.symbol) };
                Import {
                    name: (self.names + symbol.st_name as usize) as *const c_char,
                    symbol: relocation.symbol,
                    place,
                    is_defined_here: symbol.st_shndx != 0,
                    may_be_lazy: relocation.kind == ADDRESS_RELOCATIONS[2],
                    is_variable: relocation.kind == ADDRESS_RELOCATIONS[0],
                }
            })
        })
    }
}
