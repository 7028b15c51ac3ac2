//! Reaches calls of functions newer than MPI 3.1, by rewriting the callers' global offset tables.
//!
//! Exporting those names would make programs that probe for them call functions that their library lacks.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::sync::Mutex;

use crate::entry::{SYMBOLS, Symbol};
use crate::loader::{self, Object, Pin};
use crate::runtime::lock;

/// For a variable, for a table entry that holds an address, and for one that calls go through.
#[cfg(target_arch = "x86_64")]
const ADDRESS_RELOCATIONS: [u32; 3] = [1, 6, 7];
#[cfg(target_arch = "aarch64")]
const ADDRESS_RELOCATIONS: [u32; 3] = [257, 1025, 1026];

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_RELACOUNT: usize = 0x6fff_fff9;

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

struct Place {
    address: usize,
    /// A function pointer of the program's, which may have been given another value since.
    is_variable: bool,
}

/// The biases of the objects that are done, and the count of unloads for which that holds.
static DONE: Mutex<(u64, BTreeSet<usize>)> = Mutex::new((0, BTreeSet::new()));

/// Every object is relocated by now, and pinning one could run its constructors early.
pub fn at_load() {
    if loader::find_next(c"PMPI_Init").is_some() {
        redirect(false);
    }
}

pub fn new_objects() {
    redirect(true);
}

fn redirect(must_pin: bool) {
    let (mut unloads, mut done) = std::mem::take(&mut *lock(&DONE));
    if std::mem::replace(&mut unloads, loader::unloads()) != unloads {
        done.clear();
    }
    let mut work = Vec::new();
    loader::visit_objects(|object| {
        if done.insert(object.bias) {
            let places = references(&object).unwrap_or_default();
            if !places.is_empty() {
                work.push((object, places));
            }
        }
    });
    *lock(&DONE) = (unloads, done);
    for (object, places) in work {
        let pin = (must_pin && !object.name.is_empty()).then(|| Pin::new(&object.name));
        if matches!(pin, Some(None)) {
            continue;
        }
        for (place, symbol) in places {
            let Some((real, thunk)) = loader::find_nearby(symbol.name).zip(symbol.hidden_thunk) else {
                continue;
            };
            // A definition that comes before ours keeps its calls, as it would if we exported the name.
            if loader::find_global(symbol.name).is_none_or(|first| first == real) {
                overwrite(&object, place, real, thunk as usize);
            }
        }
    }
}

fn hidden_symbol(name: &CStr) -> Option<&'static Symbol> {
    let symbol = &SYMBOLS[SYMBOLS.binary_search_by(|symbol| symbol.name.cmp(name)).ok()?];
    symbol.hidden_thunk.map(|_| symbol)
}

/// The places in a loaded object that hold the address of a symbol that we do not export.
fn references(object: &Object) -> Option<Vec<(Place, &'static Symbol)>> {
    let dynamic = object.segments(libc::PT_DYNAMIC).next()?;
    // SAFETY: the dynamic segment is an array of tags and values.
    let entries =
        unsafe { std::slice::from_raw_parts(dynamic.start as *const [usize; 2], dynamic.len() / 16) };
    let value =
        |tag| entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|e| e[1]);
    // The loader adds the bias to these only where it can write to them.
    let address = |tag| value(tag).map(|at| if object.holds(at) { at } else { at.wrapping_add(object.bias) });
    let table = |start, size| match address(start).zip(value(size)) {
        // SAFETY: the object's own headers give the place and size of its relocations.
        Some((start, size)) => unsafe {
            std::slice::from_raw_parts(start as *const Relocation, size / size_of::<Relocation>())
        },
        None => &[],
    };
    let (symbols, names) =
        (address(DT_SYMTAB)? as *const libc::Elf64_Sym, address(DT_STRTAB)? as *const c_char);
    let symbolic = table(DT_RELA, DT_RELASZ).iter().skip(value(DT_RELACOUNT).unwrap_or(0));
    let found = symbolic.chain(table(DT_JMPREL, DT_PLTRELSZ)).filter_map(|relocation| {
        if !ADDRESS_RELOCATIONS.contains(&relocation.kind) || relocation.addend != 0 {
            return None;
        }
        // SAFETY: a relocation names a symbol of its object, whose name is in the string table.
        let name = unsafe {
            let symbol = &*symbols.add(relocation.symbol as usize);
            let name = names.add(symbol.st_name as usize);
            let is_candidate = symbol.st_shndx == 0 && matches!(*name as u8, b'M' | b'P' | b'm');
            is_candidate.then(|| CStr::from_ptr(name))?
        };
        let place = object.bias.wrapping_add(relocation.offset);
        hidden_symbol(name).filter(|_| object.holds_as_data(place)).map(|symbol| {
            (Place { address: place, is_variable: relocation.kind == ADDRESS_RELOCATIONS[0] }, symbol)
        })
    });
    Some(found.collect())
}

fn overwrite(object: &Object, place: Place, real: usize, value: usize) {
    let Place { address: place, is_variable } = place;
    // Two threads must not open and close one page at the same time.
    static PROTECTION: Mutex<()> = Mutex::new(());
    let _alone = lock(&PROTECTION);
    // SAFETY: this query has no preconditions.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let page_of = |address: usize| address & !(page_bytes - 1);
    let is_protected = object
        .segments(libc::PT_GNU_RELRO)
        .any(|range| (page_of(range.start)..page_of(range.end)).contains(&place));
    // SAFETY: the place is a word of a loaded object's data, and its page gets its protection back.
    unsafe {
        let protect = |access| !is_protected || libc::mprotect(page_of(place) as _, page_bytes, access) == 0;
        let is_reassigned = is_variable && (place as *const usize).read_unaligned() != real;
        if !is_reassigned && protect(libc::PROT_READ | libc::PROT_WRITE) {
            (place as *mut usize).write_unaligned(value);
            protect(libc::PROT_READ);
        }
    }
}
