//! Sends an object's calls of other libraries through our wrappers, by rewriting its global offset table.
//!
//! Each wrapper leads to the very function that the object would have called, so versions of symbols, other
//! preloaded tools and several copies of a library all stay as they are.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CStr;
use std::sync::Mutex;

use mprof_probe::index::{Index, Keyed, mix};
use mprof_probe::loader::{Import, List, Name, Object, Symbols};
use mprof_probe::thunks::{self, Call, Handler, Wrapper};
use mprof_probe::{lock, runtime};
use mprof_record::layers::{Function, Layer};
use mprof_record::{Library, Loss};

/// A library that defines one of these is an allocator or a tool, whose own calls are not the program's.
const TOOL_MARKS: [Name; 3] = [Name::new(c"malloc"), Name::new(c"write"), Name::new(c"fopen")];

/// One symbol to wrap.
#[derive(Clone, Copy)]
pub struct Row {
    pub name: Name<'static>,
    pub handler: Handler,
    pub function: Function,
    /// Where the arguments that the handler needs stand.
    pub positions: [usize; 2],
    pub extra: Extra,
    /// Whether the real function is the one that the handler knows.
    pub is_genuine: fn(Name, &Definition) -> bool,
}

/// What a wrapper needs besides, such as a second function of the same library.
#[derive(Clone, Copy)]
pub enum Extra {
    None,
    /// Its arguments and results are not all words: see [`thunks::wrap_any`].
    AnySignature,
    /// The function is variadic, and this form of it, which takes a `va_list`, is called in its place.
    ListForm(&'static CStr),
    /// The handler gets its address as the call's detail, in place of the row.
    Helper(&'static CStr),
}

/// Wraps functions that are too many for rows, by the form of their names.
pub struct Pattern {
    pub layer: Layer,
    /// It sees every import of every object, so it must be quick.
    pub fits: fn(&Import) -> bool,
    pub wrap: fn(Name, &Definition) -> Option<usize>,
}

pub struct Definition {
    pub object: Object,
    pub symbols: Symbols,
    pub address: usize,
}

impl Row {
    /// For a function of the C library.
    pub const fn new(symbol: &'static CStr, function: Function, handler: Handler) -> Self {
        let is_genuine = is_of_c_library;
        Self { name: Name::new(symbol), handler, function, positions: [0; 2], extra: Extra::None, is_genuine }
    }

    /// For a name that only one library would have.
    pub const fn of_any_library(symbol: &'static CStr, function: Function, handler: Handler) -> Self {
        Self { is_genuine: is_function, ..Self::new(symbol, function, handler) }
    }

    pub const fn at(self, first: usize, second: usize) -> Self {
        Self { positions: [first, second], ..self }
    }

    pub const fn with(self, extra: Extra) -> Self {
        Self { extra, ..self }
    }

    fn wrap(&'static self, definition: &Definition) -> Option<usize> {
        let (beside, own) = (
            |name| definition.symbols.address_of(Name::new(name)),
            std::ptr::from_ref(self).expose_provenance(),
        );
        let wrapper = |real, is_variadic, detail| {
            thunks::wrap(real, Wrapper { handler: self.handler, is_variadic, detail })
        };
        or_lost(match self.extra {
            Extra::None => wrapper(definition.address, false, own),
            Extra::AnySignature => thunks::wrap_any(definition.address, self.handler, own),
            Extra::ListForm(name) => wrapper(beside(name)?, true, own),
            Extra::Helper(name) => wrapper(definition.address, false, beside(name)?),
        })
    }

    /// # Safety
    /// The call must have come through the wrapper of a row that has no helper.
    #[inline(always)]
    pub unsafe fn of(call: Call) -> &'static Self {
        // SAFETY: the caller's promise.
        unsafe { &*(call.detail() as *const Self) }
    }
}

impl Keyed for Row {
    type Key = u32;

    fn key(&self) -> u32 {
        self.name.hash()
    }

    fn hash(key: u32) -> u64 {
        mix(key.into())
    }
}

/// Tells the user if no wrapper could be made.
pub fn or_lost(wrapper: Option<usize>) -> Option<usize> {
    if wrapper.is_none() {
        runtime::note(Loss::Wrappers);
    }
    wrapper
}

/// A library that loads the real one later may give the name to a variable.
fn is_function(name: Name, definition: &Definition) -> bool {
    definition.symbols.definition(name).is_some_and(|symbol| symbol.is_plain_function())
}

/// A program may have a `getline` of its own, with other arguments.
fn is_of_c_library(name: Name, definition: &Definition) -> bool {
    is_promised_by_glibc(name) || Library::of(definition.object.name().to_bytes()) == Some(Library::C)
}

fn is_promised_by_glibc(name: Name) -> bool {
    name.version.is_some_and(|version| version.to_bytes().starts_with(b"GLIBC_"))
}

struct State {
    rows: Option<Index<Row>>,
    patterns: Vec<&'static Pattern>,
    /// The objects that came with the program, in the order in which symbols are searched.
    initial: Vec<Object>,
    /// The biases of the objects that are done.
    reached: BTreeSet<usize>,
}

static STATE: Mutex<State> =
    Mutex::new(State { rows: None, patterns: Vec::new(), initial: Vec::new(), reached: BTreeSet::new() });

/// What a pattern's wrappers know of their functions. Each is made once, so that all objects share its wrapper.
pub struct Details<T: 'static>(Mutex<BTreeMap<(usize, u32), &'static T>>);

impl<T> Details<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn of(&self, name: Name, definition: &Definition, make: impl FnOnce() -> T) -> &'static T {
        lock(&self.0).entry((definition.address, name.hash())).or_insert_with(|| Box::leak(Box::new(make())))
    }
}

/// Runs as the process loads, and after each change of the list.
pub fn note_loaded(list: &List) {
    let mut loaded = Vec::new();
    list.for_each(|object| loaded.push(object));
    let state = &mut *lock(&STATE);
    state.reached.retain(|&bias| loaded.iter().any(|object| object.bias == bias));
    if state.initial.is_empty() {
        state.initial = loaded;
    }
}

/// Until this has run, [`reach`] does nothing.
pub fn begin(lists: &[(&[Layer], &'static [Row])], patterns: &[&'static Pattern]) {
    let state = &mut *lock(&STATE);
    if state.rows.is_none() {
        let is_on = |layer: &Layer| runtime::settings().is_some_and(|settings| settings.is_on(*layer));
        let rows = state.rows.insert(Index::default());
        let wanted = lists.iter().filter(|(layers, _)| layers.iter().any(is_on));
        wanted.flat_map(|list| list.1).for_each(|row| rows.insert(row));
        state.patterns.extend(patterns.iter().filter(|pattern| is_on(&pattern.layer)));
    }
}

/// The loader must have finished relocating the object. Without the list, only what came with the program is
/// known to stay loaded, and only its functions are wrapped.
#[inline(never)]
pub fn reach(object: Object, list: Option<&List>) {
    let state = &mut *lock(&STATE);
    let is_new = state.rows.is_some() && !state.reached.contains(&object.bias);
    if is_new && list.is_some() {
        state.reached.insert(object.bias);
    }
    let Some(symbols) = object.symbols().filter(|symbols| is_new && is_the_programs(&object, symbols)) else {
        return;
    };
    let mut words = Vec::new();
    for import in symbols.imports().filter(|import| !import.is_defined_here) {
        words.extend(
            state.wrapper_for(&import, &object, &symbols, list).map(|wrapper| (import.place, wrapper)),
        );
    }
    // SAFETY: each wrapper leads to the function that it replaces.
    unsafe { object.overwrite(&mut words) };
}

/// What MPI and the runtimes of OpenMP and of devices do is theirs, on their own threads too.
#[inline(never)]
fn is_the_programs(object: &Object, symbols: &Symbols) -> bool {
    let name = object.name().to_bytes();
    let is_tool = || !name.is_empty() && TOOL_MARKS.iter().any(|&mark| symbols.definition(mark).is_some());
    !object.is_ours() && matches!(Library::of(name), None | Some(Library::LanguageRuntime)) && !is_tool()
}

impl State {
    #[inline(never)]
    fn wrapper_for(
        &self,
        import: &Import,
        object: &Object,
        symbols: &Symbols,
        list: Option<&List>,
    ) -> Option<usize> {
        let pattern = self.patterns.iter().filter(|pattern| (pattern.fits)(import)).reduce(|first, _| first);
        if pattern.is_none() && import.is_mangled() {
            return None;
        }
        let mut name = Name::new(import.name());
        let row = self.rows.as_ref()?.find(name.hash()).filter(|row| row.name.text == name.text);
        (row.is_some() || pattern.is_some()).then_some(())?;
        name.version = symbols.needed_version(import);
        let bound = Some(import.value()).filter(|&value| !(import.may_be_lazy && object.holds(value)));
        let is_initial = self.initial.iter().any(|initial| initial.bias == object.bias);
        let is_sure = bound.is_some() || is_initial || is_promised_by_glibc(name);
        let definition = self.definition(name, bound, is_sure, list)?;
        match row.filter(|row| (row.is_genuine)(name, &definition)) {
            Some(row) => row.wrap(&definition),
            None => (pattern?.wrap)(name, &definition),
        }
    }

    /// The one that an import is bound to, or is sure to be. A word that leads elsewhere, as to a stub in the
    /// program, is left alone. A plug-in may prefer its own libraries to the program's, unless `is_sure`.
    #[inline(never)]
    fn definition(
        &self,
        name: Name,
        bound: Option<usize>,
        is_sure: bool,
        list: Option<&List>,
    ) -> Option<Definition> {
        let found_in = |object: Object| {
            let may_hold =
                bound.is_none_or(|address| object.extent().contains(&address)) && !object.is_ours();
            let symbols = may_hold.then(|| object.symbols())??;
            let address =
                symbols.address_of(name).filter(|&address| bound.is_none_or(|bound| bound == address))?;
            Some(Definition { address, object, symbols })
        };
        self.initial.iter().copied().filter(|_| is_sure).find_map(found_in).or_else(|| {
            // Which of several later ones the loader would choose depends on how they were loaded.
            let mut count = 0;
            list?.for_each(|object| count += usize::from(found_in(object).is_some()));
            list?.find_map(found_in).filter(|_| count == 1)
        })
    }
}
