//! The loader's own records of the objects, which can be read without a lock.

use std::ffi::{CStr, c_char, c_int};

use super::symbols::{Name, Symbols};

/// The start of the loader's record of an object. It is public up to `previous`.
#[repr(C)]
pub(super) struct Link {
    pub bias: usize,
    pub name: *const c_char,
    pub dynamic: usize,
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

/// An address within the object that this code is part of.
pub(super) fn our_address() -> usize {
    (&raw const _DYNAMIC).addr()
}

impl Link {
    pub fn symbols(&self) -> Option<Symbols> {
        // SAFETY: the loader's own values, for an object that is never unloaded.
        unsafe { Symbols::read(self.bias, self.dynamic) }
    }

    pub fn is_called(&self, name: &CStr) -> bool {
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
        self.dynamic == our_address()
    }
}

/// The program and its libraries, in the order in which symbols are searched. These are never unloaded, and
/// so need no lock; but objects that were loaded later follow them, and a caller must stop before those, or
/// hold the list.
pub(super) fn links() -> impl Iterator<Item = &'static Link> {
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
