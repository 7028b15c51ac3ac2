//! The list of all loaded objects, under the loader's lesser lock.

use std::ffi::{c_int, c_void};

use super::forks;
use super::links::{Link, links};
use super::object::Object;
use super::symbols::Symbols;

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
