//! Rewrites the global offset tables of objects that the loader had bound before we knew their MPI library.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use mprof_probe::loader::{self, Import, List, Object, Symbols};
use mprof_probe::lock;
use mprof_probe::runtime;
use mprof_record::layers::mpi::Class;
use mprof_record::{Loss, Phase};

use super::definitions::{self, Definer, Role};
use super::entry::{self, Binding, Entry, Symbol};

/// The biases of the objects that are done.
static REACHED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());
/// As [`REACHED`], for [`give_back`].
static SETTLED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// The program has taken one of MPI's functions from a handle, and may keep what it got.
static HAS_HANDED_OUT: AtomicBool = AtomicBool::new(false);
/// A plug-in has been given back a profiling tool of its own, which calls the `PMPI_` names.
static HAS_HIDING_TOOL: AtomicBool = AtomicBool::new(false);

pub fn note_handing_out() {
    HAS_HANDED_OUT.store(true, Ordering::Relaxed);
}

pub fn has_hiding_tool() -> bool {
    HAS_HIDING_TOOL.load(Ordering::Relaxed)
}

/// The loader must have finished relocating every object in the list. `global_library` is an address in
/// the MPI library that all of them can see, or 0.
pub fn all(list: &List, global_library: usize) {
    let definers = definitions::definers();
    if definers.is_empty() {
        return;
    }
    let has_strangers = definers.iter().any(|definer| !definer.is_initial && definer.role != Role::Library);
    list.for_each(|object| {
        reach(object);
        if has_strangers && lock(&SETTLED).insert(object.bias) {
            give_back(object, &definers, list, global_library);
        }
    });
}

pub fn forget_unloaded(list: &List) {
    let mut loaded = BTreeSet::new();
    list.for_each(|object| _ = loaded.insert(object.bias));
    [&REACHED, &SETTLED].into_iter().for_each(|done| lock(done).retain(|bias| loaded.contains(bias)));
}

fn mpi_imports(symbols: &Symbols) -> impl Iterator<Item = (Import, &'static Entry)> {
    let candidates = symbols.imports().filter(|import| matches!(import.first_letter(), b'M' | b'P' | b'm'));
    candidates.filter_map(|import| entry::named(import.name()).map(|entry| (import, entry)))
}

fn is_unbound(import: &Import, object: Object) -> bool {
    import.may_be_lazy && object.holds(import.value())
}

/// Sends an object's calls of the real functions to our thunks. The loader must have finished relocating
/// it, as is certain of one whose code runs.
pub fn reach(object: Object) {
    let is_new = !object.is_ours() && lock(&REACHED).insert(object.bias);
    let Some(symbols) = object.symbols().filter(|_| is_new) else { return };
    let has_one_library = definitions::definers().iter().all(|definer| definer.role != Role::SecondLibrary);
    let passes_us_by = |(import, entry): &(Import, &Entry)| {
        // Only for these does the library's table of symbols not name our thunk.
        let will_pass = || {
            let symbol = entry.symbol();
            let is_profiling = symbol.binding == Binding::Profiling && has_one_library;
            is_profiling && is_unbound(import, object) && loader::find_before_us(symbol.name).is_none()
        };
        !import.is_defined_here && entry.real() != 0 && (import.value() == entry.real() || will_pass())
    };
    let to_thunk = |(import, entry): (Import, &Entry)| (import.place, entry.symbol().thunk_address());
    let mut words: Vec<_> = mpi_imports(&symbols).filter(passes_us_by).map(to_thunk).collect();
    // SAFETY: each thunk leads to the function that it replaces.
    unsafe { object.overwrite(&mut words) };
}

/// A plug-in may bring its own serial stub, profiling tool or MPI. Our exported names would send its calls to the
/// first library, so it gets the functions back that it was linked against.
fn give_back(object: Object, definers: &[Definer], list: &List, global_library: usize) {
    let Some(symbols) = object.symbols().filter(|symbols| mpi_imports(symbols).next().is_some()) else {
        return;
    };
    let linked = list
        .scope_of(object)
        .into_iter()
        .filter_map(|bias| definers.iter().find(|definer| definer.object.bias == bias));
    let scope = definers
        .iter()
        .filter(|definer| definer.is_initial || definer.object.holds(global_library))
        .chain(linked);
    let scope: Vec<_> = scope.filter_map(|definer| Some((definer, definer.object.symbols()?))).collect();
    let own_function = |(import, entry): (Import, &Entry)| {
        let symbol = entry.symbol();
        let (definer, address) =
            scope.iter().find_map(|(definer, theirs)| Some((definer, theirs.address_of(symbol.name)?)))?;
        let elsewhere = (symbol.row().class == Class::Start && symbol.binding != Binding::Fortran)
            .then(|| symbol.sibling(Binding::Elsewhere).map(Symbol::thunk_address))
            .flatten();
        let is_followed = definer.role == Role::Library || definer.object.holds(entry.real());
        let is_second = second_library(definers).is_some_and(|second| second.bias == definer.object.bias);
        let target = if is_followed {
            symbol.thunk_address()
        } else {
            elsewhere.filter(|_| is_second).unwrap_or(address)
        };
        let comes_to_us = import.value() == symbol.thunk_address() || is_unbound(&import, object);
        let must_change = Some(import.value()) == elsewhere || comes_to_us && !is_followed;
        HAS_HIDING_TOOL.fetch_or(
            must_change && definer.role == Role::Wrapper && symbol.binding == Binding::C,
            Ordering::Relaxed,
        );
        (must_change && loader::find_before_us(symbol.name).is_none()).then_some((import.place, target))
    };
    let mut words: Vec<_> = mpi_imports(&symbols).filter_map(own_function).collect();
    // SAFETY: each value leads to the function that the loader would have stored without us.
    unsafe { object.overwrite(&mut words) };
}

fn second_library(definers: &[Definer]) -> Option<Object> {
    definers.iter().find(|definer| definer.role == Role::SecondLibrary).map(|definer| definer.object)
}

/// The program starts MPI in its second library. Unless it uses the first too, that is the one to profile.
/// Gives the address at which the call goes on.
pub fn start_elsewhere(symbol: &Symbol) -> Option<usize> {
    let start = symbol.sibling(Binding::C)?;
    let has_begun = runtime::header().is_some_and(|header| header.phase() != Phase::Starting);
    loader::with_list(|list| {
        let Some(second) = second_library(&definitions::definers()) else {
            return Some(start.thunk_address());
        };
        if has_begun || runtime::has_stopped() || HAS_HANDED_OUT.load(Ordering::Relaxed) {
            runtime::note(Loss::SecondLibrary);
            if !has_begun {
                runtime::warn(format_args!(
                    "the program uses two MPI libraries, and the calls of the one that it loaded second are not counted"
                ));
            }
            return second.symbols()?.address_of(start.name);
        }
        runtime::contained(|| {
            definitions::exchange_libraries(list);
            // Of the others we do not know that they are relocated.
            let (settled, definers) = (lock(&SETTLED).clone(), definitions::definers());
            lock(&REACHED).clear();
            list.for_each(|object| {
                if settled.contains(&object.bias) {
                    reach(object);
                    give_back(object, &definers, list, 0);
                }
            });
        });
        Some(start.thunk_address())
    })?
}
