//! Sends an object's calls of other libraries through our wrappers, by rewriting its global offset table.
//!
//! Each wrapper leads to the very function that the object would have called, so versions of symbols, other
//! preloaded tools and several copies of a library all stay as they are.

use std::collections::BTreeSet;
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

/// A second function of the same library.
#[derive(Clone, Copy)]
pub enum Extra {
    None,
    /// The function is variadic, and this form of it, which takes a `va_list`, is called in its place.
    ListForm(&'static CStr),
    /// The handler gets its address as the call's detail, in place of the row.
    Helper(&'static CStr),
}

pub struct Definition {
    pub object: Object,
    pub symbols: Symbols,
    address: usize,
}

impl Row {
    /// For a function of the C library.
    pub const fn new(symbol: &'static CStr, function: Function, handler: Handler) -> Self {
        let is_genuine = is_of_c_library;
        Self { name: Name::new(symbol), handler, function, positions: [0; 2], extra: Extra::None, is_genuine }
    }

    pub const fn at(self, first: usize, second: usize) -> Self {
        Self { positions: [first, second], ..self }
    }

    pub const fn with(self, extra: Extra) -> Self {
        Self { extra, ..self }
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

/// A program may have a `getline` of its own, with other arguments.
fn is_of_c_library(name: Name, definition: &Definition) -> bool {
    is_promised_by_glibc(name) || Library::of(definition.object.name().to_bytes()) == Some(Library::C)
}

fn is_promised_by_glibc(name: Name) -> bool {
    name.version.is_some_and(|version| version.to_bytes().starts_with(b"GLIBC_"))
}

struct State {
    rows: Option<Index<Row>>,
    /// The objects that came with the program, in the order in which symbols are searched.
    initial: Vec<Object>,
    /// The biases of the objects that are done.
    reached: BTreeSet<usize>,
}

static STATE: Mutex<State> = Mutex::new(State { rows: None, initial: Vec::new(), reached: BTreeSet::new() });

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
pub fn begin(lists: &[(&[Layer], &'static [Row])]) {
    lock(&STATE).rows.get_or_insert_with(|| {
        let is_on = |&layer: &Layer| runtime::settings().is_some_and(|settings| settings.is_on(layer));
        let mut rows = Index::default();
        let wanted = lists.iter().filter(|(layers, _)| layers.iter().any(is_on));
        wanted.flat_map(|list| list.1).for_each(|row| rows.insert(row));
        rows
    });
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
    for import in symbols.imports().filter(|import| !import.is_defined_here && !import.is_mangled()) {
        words.extend(
            state.wrapper_for(&import, &object, &symbols, list).map(|wrapper| (import.place, wrapper)),
        );
    }
    // SAFETY: each wrapper leads to the function that it replaces.
    unsafe { object.overwrite(&mut words) };
}

/// What MPI and OpenMP's runtime do is theirs, on their own threads too.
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
        let mut name = Name::new(import.name());
        let row = self.rows.as_ref()?.find(name.hash()).filter(|row| row.name.text == name.text)?;
        name.version = symbols.needed_version(import);
        let bound = Some(import.value()).filter(|&value| !(import.may_be_lazy && object.holds(value)));
        let is_initial = self.initial.iter().any(|initial| initial.bias == object.bias);
        let is_sure = bound.is_some() || is_initial || is_promised_by_glibc(name);
        let definition =
            self.definition(name, bound, is_sure, list).filter(|found| (row.is_genuine)(name, found))?;
        let beside = |name| definition.symbols.address_of(Name::new(name));
        let (real, detail) = match row.extra {
            Extra::None => (definition.address, std::ptr::from_ref(row).expose_provenance()),
            Extra::ListForm(name) => (beside(name)?, std::ptr::from_ref(row).expose_provenance()),
            Extra::Helper(name) => (definition.address, beside(name)?),
        };
        let is_variadic = matches!(row.extra, Extra::ListForm(_));
        let wrapper = thunks::wrap(real, Wrapper { handler: row.handler, is_variadic, detail });
        if wrapper.is_none() {
            runtime::note(Loss::Wrappers);
        }
        wrapper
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
