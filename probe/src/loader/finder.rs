//! Finds the object that holds an address.

use std::ffi::c_int;
use std::sync::OnceLock;

use super::forks;
use super::links::Link;
use super::list::with_list;
use super::object::Object;
use super::symbols::Name;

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
    ours: Option<Object>,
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
        list.find_map(Some).map(|program| {
            FINDER.set(Finder {
                program,
                ours: list.find_map(|object| object.is_ours().then_some(object)),
                find,
            })
        })
    });
}

/// Whether an address lies in the preloaded library.
#[inline]
pub fn is_ours(address: usize) -> bool {
    FINDER.get().and_then(|finder| finder.ours.as_ref()).is_some_and(|ours| ours.extent().contains(&address))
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
    use crate::loader::find_after_us;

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
