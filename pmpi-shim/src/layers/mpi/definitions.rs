//! Learns which loaded objects define MPI's functions, and so where each of our symbols leads.
//!
//! A program can pass our exported names by: with `RTLD_DEEPBIND`, or with `dlsym` on MPI's own handle. And
//! names newer than MPI 3.1 we cannot export, since programs probe for them. So the library's own table of
//! symbols is made to name our thunks, and the loader gives those to everybody who asks later.

use std::collections::BTreeSet;
use std::sync::Mutex;

use mprof_probe::loader::{List, Name, Object, Symbols};
use mprof_probe::{lock, runtime};

use super::entry::{Binding, ENTRIES, SYMBOLS, Symbol};
use super::library;

/// Tools do not wrap this one.
pub const LIBRARY_MARK: Name = Name::new(c"PMPI_Get_library_version");
const PROFILING_MARKS: [Name; 3] =
    [Name::new(c"PMPI_Init"), Name::new(c"pmpi_init_"), Name::new(c"pmpi_init_f08_")];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Library,
    /// A language binding, or another profiling tool.
    Wrapper,
    /// A serial stub, or a library whose functions have MPI's names by chance.
    Namesake,
    /// Its handles would be misread. It takes the first one's place if MPI starts in it.
    SecondLibrary,
}

#[derive(Clone, Copy)]
pub struct Definer {
    pub object: Object,
    pub role: Role,
    /// It came with the program, and so outranks all that is loaded later.
    pub is_initial: bool,
}

impl Definer {
    /// Whether calls of our symbols go to it, unless an earlier one has them.
    pub fn is_followed(&self) -> bool {
        matches!(self.role, Role::Library | Role::Wrapper) || self.role == Role::Namesake && self.is_initial
    }
}

struct Known {
    /// In the order of loading.
    definers: Vec<Definer>,
    /// The biases of the objects that have been searched.
    searched: BTreeSet<usize>,
    has_searched: bool,
    /// The words that restore each table of symbols that we changed, by its object's bias.
    originals: Vec<(usize, Vec<(usize, usize)>)>,
}

static KNOWN: Mutex<Known> = Mutex::new(Known {
    definers: Vec::new(),
    searched: BTreeSet::new(),
    has_searched: false,
    originals: Vec::new(),
});

pub fn definers() -> Vec<Definer> {
    lock(&KNOWN).definers.clone()
}

/// Searches the objects that are new since the last time.
pub fn search(list: &List) {
    forget_unloaded(list);
    let mut known = lock(&KNOWN);
    let is_initial = !std::mem::replace(&mut known.has_searched, true);
    list.find_map_after_us(|object| {
        let symbols = object.symbols().filter(|_| known.searched.insert(object.bias))?;
        SYMBOLS.iter().find(|symbol| symbols.definition(symbol.name).is_some())?;
        let has_library = known.definers.iter().any(|definer| definer.role == Role::Library);
        let definer = Definer { object, role: role_of(&symbols, has_library), is_initial };
        known.follow(definer, list);
        known.definers.push(definer);
        None::<()>
    });
}

fn role_of(symbols: &Symbols, has_library: bool) -> Role {
    let uses_profiling_names = || {
        let mut imports = symbols.imports().filter(|import| matches!(import.first_letter(), b'P' | b'p'));
        imports.any(|import| {
            import.name().to_bytes().get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b"PMPI_"))
        })
    };
    if symbols.definition(LIBRARY_MARK).is_some() {
        if has_library { Role::SecondLibrary } else { Role::Library }
    } else if PROFILING_MARKS.iter().any(|&mark| symbols.definition(mark).is_some()) || uses_profiling_names()
    {
        Role::Wrapper
    } else {
        Role::Namesake
    }
}

impl Known {
    fn follow(&mut self, definer: Definer, list: &List) {
        let serves_second = || {
            let scope = list.scope_of(definer.object);
            self.definers
                .iter()
                .any(|other| other.role == Role::SecondLibrary && scope.contains(&other.object.bias))
        };
        let has_second = self.definers.iter().any(|other| other.role == Role::SecondLibrary);
        let is_followed =
            definer.is_followed() && !(definer.role == Role::Wrapper && has_second && serves_second());
        let Some(symbols) = definer.object.symbols().filter(|_| is_followed) else { return };
        let (mut moves, mut originals) = (Vec::new(), Vec::new());
        for (symbol, entry) in SYMBOLS.iter().zip(&ENTRIES).filter(|(_, entry)| entry.real() == 0) {
            let Some(definition) = symbols.definition(symbol.name) else { continue };
            let is_namesake = lacks_twin(symbol, &symbols);
            entry.lead_to(definition.address(), is_namesake);
            // A `PMPI_` name stays, so that a backtrace can still name the function.
            if definer.role != Role::Namesake && !is_namesake && symbol.binding != Binding::Profiling {
                moves.extend(definition.moved_to(symbol.thunk_address()));
                originals.extend(definition.moved_to(entry.real()));
            }
        }
        // SAFETY: each thunk now leads to the function that it replaces. The loader only reads this table.
        unsafe { definer.object.overwrite(&mut moves) };
        self.originals.push((definer.object.bias, originals));
    }
}

/// Lets the first of the second libraries change places with the first.
pub fn exchange_libraries(list: &List) {
    let mut known = lock(&KNOWN);
    for (bias, mut words) in std::mem::take(&mut known.originals) {
        if let Some(definer) = known.definers.iter().find(|definer| definer.object.bias == bias) {
            // SAFETY: these are the table's own values.
            unsafe { definer.object.overwrite(&mut words) };
        }
    }
    ENTRIES.iter().for_each(|entry| entry.lead_to(0, false));
    library::forget();
    runtime::outdate_calls();
    let position = |role| known.definers.iter().position(|definer| definer.role == role);
    for (position, role) in
        [(position(Role::Library), Role::SecondLibrary), (position(Role::SecondLibrary), Role::Library)]
    {
        position.into_iter().for_each(|position| known.definers[position].role = role);
    }
    known.definers.clone().into_iter().for_each(|definer| known.follow(definer, list));
}

/// C libraries such as Rmpi have an `mpi_bcast` of their own. A Fortran binding has a profiling twin beside it.
fn lacks_twin(symbol: &Symbol, symbols: &Symbols) -> bool {
    let name = symbol.name.text.to_bytes_with_nul();
    if symbol.binding != Binding::Fortran || name.ends_with(b"_\0") {
        return false;
    }
    let twin = [if name[0] == b'M' { b"P" } else { b"p" }, name].concat();
    !std::ffi::CStr::from_bytes_with_nul(&twin)
        .is_ok_and(|twin| symbols.definition(Name::new(twin)).is_some())
}

/// A program may unload one MPI library and load another, or the same one elsewhere.
pub fn forget_unloaded(list: &List) {
    let mut loaded = BTreeSet::new();
    list.for_each(|object| _ = loaded.insert(object.bias));
    let mut known = lock(&KNOWN);
    known.searched.retain(|bias| loaded.contains(bias));
    known.originals.retain(|(bias, _)| loaded.contains(bias));
    let count = known.definers.len();
    known.definers.retain(|definer| {
        let is_loaded = loaded.contains(&definer.object.bias);
        if !is_loaded {
            ENTRIES.iter().for_each(|entry| entry.forget_within(definer.object.extent()));
        }
        if !is_loaded && definer.role == Role::Library {
            library::forget();
            runtime::stop_if_begun();
        }
        is_loaded
    });
    // What a tool that is gone had wrapped now leads to the next in line.
    if known.definers.len() < count {
        known.definers.clone().into_iter().for_each(|definer| known.follow(definer, list));
    }
}

/// For a name that no followed object defines.
pub fn find_any(list: &List, name: Name) -> Option<usize> {
    list.find_map_after_us(|object| object.symbols()?.address_of(name))
}
