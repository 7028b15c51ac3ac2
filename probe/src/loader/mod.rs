//! Finds loaded objects and their symbols by reading the loader's lists.
//!
//! `dlsym`, `dladdr` and `dlopen` take a lock that a thread holds all the while it loads a library, whose
//! constructors may wait for us. They also need kilobytes of stack, and clear `dlerror`.

mod forks;
mod handles;
mod maps;
mod object;
mod symbols;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

pub use handles::SeenHandles;
pub use maps::mapped_path;
pub use object::Object;
pub use symbols::{Definition, Import, Name, Symbols};

/// The start of the loader's record of an object. It is public up to `previous`.
#[repr(C)]
struct Link {
    bias: usize,
    name: *const c_char,
    dynamic: usize,
    next: *const Link,
    previous: *const Link,
    itself: *const Link,
    namespace: usize,
    aliases: *const Alias,
}

/// One of the names under which the loader has been asked for an object.
#[repr(C)]
struct Alias {
    name: *const c_char,
    next: *const Alias,
}

#[repr(C)]
struct ForDebuggers {
    version: c_int,
    first: *const Link,
}

unsafe extern "C" {
    static _r_debug: ForDebuggers;
    static _DYNAMIC: u8;
}

impl Link {
    fn symbols(&self) -> Option<Symbols> {
        // SAFETY: the loader's own values, for an object that is never unloaded.
        unsafe { Symbols::read(self.bias, self.dynamic) }
    }

    fn is_called(&self, name: &CStr) -> bool {
        // These fields have not moved since 2004. Should they, the first two will not look like this.
        let has_aliases = std::ptr::eq(self.itself, self) && self.namespace == 0;
        // SAFETY: the aliases are a list of C strings, which lives as long as the object.
        unsafe {
            let first = if has_aliases { self.aliases.as_ref() } else { None };
            let mut aliases = std::iter::successors(first, |alias| alias.next.as_ref());
            CStr::from_ptr(self.name) == name || aliases.any(|alias| CStr::from_ptr(alias.name) == name)
        }
    }

    fn is_ours(&self) -> bool {
        self.dynamic == (&raw const _DYNAMIC).addr()
    }
}

/// The program and its libraries, in the order in which symbols are searched. These are never unloaded, and
/// so need no lock; but objects that were loaded later follow them, and a caller must stop before those, or
/// hold the [`List`].
fn links() -> impl Iterator<Item = &'static Link> {
    // SAFETY: the list is complete before any constructor runs.
    std::iter::successors(unsafe { _r_debug.first.as_ref() }, |link| unsafe { link.next.as_ref() })
}

/// The definition in the program, or in a library that was preloaded before us.
pub fn find_before_us(name: Name) -> Option<usize> {
    links().take_while(|link| !link.is_ours()).find_map(|link| link.symbols()?.address_of(name))
}

/// The next definition after ours, for a name that the C library has.
pub fn find_after_us(name: Name) -> Option<usize> {
    links().skip_while(|link| !link.is_ours()).skip(1).find_map(|link| link.symbols()?.address_of(name))
}

/// The list of loaded objects, while none can be added to it or unloaded.
pub struct List {
    /// Changes whenever an object is loaded.
    pub loads: u64,
}

fn iterate<F: FnMut(&libc::dl_phdr_info) -> bool>(mut goes_on: F) {
    unsafe extern "C" fn each<F: FnMut(&libc::dl_phdr_info) -> bool>(
        info: *mut libc::dl_phdr_info,
        _: usize,
        goes_on: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and the closure given below.
        unsafe { c_int::from(!(*goes_on.cast::<F>())(&*info)) }
    }
    // SAFETY: the closure outlives the iteration.
    unsafe { libc::dl_iterate_phdr(Some(each::<F>), (&raw mut goes_on).cast()) };
}

/// This takes the loader's lesser lock, which is held only while the list changes or is read, and never
/// while a constructor runs. Any lock of ours must be taken within `work`, not around it.
pub fn with_list<T>(work: impl FnOnce(&List) -> T) -> Option<T> {
    let (mut work, mut result) = (Some(work), None);
    forks::apart(|| {
        iterate(|info| {
            result = work.take().map(|work| work(&List { loads: info.dlpi_adds }));
            false
        })
    });
    result
}

impl List {
    pub fn find_map<T>(&self, mut look: impl FnMut(Object) -> Option<T>) -> Option<T> {
        let mut found = None;
        iterate(|info| {
            // SAFETY: the loader's own description.
            found = look(unsafe {
                Object::new(info.dlpi_addr as usize, info.dlpi_name, info.dlpi_phdr, info.dlpi_phnum)
            });
            found.is_none()
        });
        found
    }

    pub fn for_each(&self, mut visit: impl FnMut(Object)) {
        self.find_map(|object| {
            visit(object);
            None::<()>
        });
    }

    /// The biases of an object and of all that it was linked against, in the order in which they are searched.
    pub fn scope_of(&self, object: Object) -> Vec<usize> {
        let mut scope = Vec::from_iter(links().find(|link| link.bias == object.bias));
        let mut next = 0;
        while let Some(symbols) = scope.get(next).map(|link| link.symbols()) {
            for name in symbols.iter().flat_map(Symbols::needed) {
                let is_new = |link: &&Link| scope.iter().all(|known| known.bias != link.bias);
                scope.extend(links().find(|link| link.is_called(name)).filter(is_new));
            }
            next += 1;
        }
        scope.iter().map(|link| link.bias).collect()
    }

    /// Only those whose symbols rank below ours.
    pub fn find_map_after_us<T>(&self, mut look: impl FnMut(Object) -> Option<T>) -> Option<T> {
        let mut is_after_us = false;
        self.find_map(|object| {
            let found = if is_after_us { look(object) } else { None };
            is_after_us |= object.is_ours();
            found
        })
    }
}

impl Object {
    pub fn is_ours(self) -> bool {
        self.holds((&raw const _DYNAMIC).addr())
    }
}

/// What `_dl_find_object` fills.
#[repr(C)]
struct Found {
    flags: u64,
    start: *const libc::Elf64_Ehdr,
    end: usize,
    link: *const Link,
    rest: [u64; 8],
}

struct Finder {
    program: Object,
    /// It needs no lock. glibc has it since 2.35.
    find: Option<unsafe extern "C" fn(usize, *mut Found) -> c_int>,
}

static FINDER: OnceLock<Finder> = OnceLock::new();

/// Lets [`object_at`] do without the list, and makes using that safe for forks. Call it as the process loads.
pub fn prepare() {
    forks::watch();
    with_list(|list| {
        let find =
            list.find_map(|object| object.symbols()?.address_of(const { Name::new(c"_dl_find_object") }));
        // SAFETY: that is the function's signature.
        let find = find.map(|at| unsafe {
            std::mem::transmute::<usize, unsafe extern "C" fn(usize, *mut Found) -> c_int>(at)
        });
        list.find_map(Some).map(|program| FINDER.set(Finder { program, find }))
    });
}

/// The object that holds code which is running, and so cannot be unloaded.
pub fn object_at(address: usize) -> Option<Object> {
    match FINDER.get() {
        Some(finder) if finder.program.holds(address) => return Some(finder.program),
        // SAFETY: zeroes are a valid `Found`. After a success its pointers are into a loaded object.
        Some(&Finder { find: Some(find), .. }) => unsafe {
            let mut found: Found = std::mem::zeroed();
            if find(address, &mut found) != 0 {
                return None;
            }
            if let Some(object) = Object::from_header((*found.link).bias, (*found.link).name, found.start) {
                return Some(object);
            }
        },
        _ => {}
    }
    with_list(|list| list.find_map(|object| object.holds(address).then_some(object))).flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_and_objects_are_those_that_the_loader_finds() {
        prepare();
        // Plain, with several versions, and chosen at run time.
        for name in [c"getpid", c"dlsym", c"realpath", c"pthread_cond_wait", c"strchr"] {
            // SAFETY: the name is a C string.
            let expected = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }.addr();
            assert_eq!(find_after_us(Name::new(name)), Some(expected), "{name:?}");
            let object = object_at(expected).unwrap();
            assert_eq!(object.symbols().unwrap().address_of(Name::new(name)), Some(expected));
            assert_eq!(object.symbols().unwrap().address_of(Name::new(c"no_such_symbol")), None);
        }
        assert!(object_at(prepare as *const () as usize).unwrap().is_ours());
        assert!(object_at(Box::into_raw(Box::new(0)).addr()).is_none());
    }
}
