//! Asks the dynamic loader for symbols and loaded objects.
//!
//! A library's constructor may call MPI while it holds the loader's lock, so no caller of the functions
//! that look up symbols may hold a lock of ours.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use crate::runtime;

/// The library where a symbol outside the global scope was last found. We keep it loaded.
static LOCAL_LIBRARY: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
static UNLOADS: AtomicU64 = AtomicU64::new(0);

fn symbol_in(scope: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: the scope is a pseudo-handle or an open one. A failure must not stay in `dlerror`.
    unsafe {
        let address = libc::dlsym(scope, name.as_ptr());
        if address.is_null() {
            libc::dlerror();
        }
        Some(address.addr()).filter(|&address| address != 0)
    }
}

/// The definition that the program would bind to.
pub fn find_global(name: &CStr) -> Option<usize> {
    symbol_in(libc::RTLD_DEFAULT, name)
}

/// The next definition after ours: another tool's, or the library's.
pub fn find_next(name: &CStr) -> Option<usize> {
    symbol_in(libc::RTLD_NEXT, name)
}

/// As [`find_next`], or else in the MPI library, if that was loaded with `RTLD_LOCAL`.
pub fn find_nearby(name: &CStr) -> Option<usize> {
    let library = LOCAL_LIBRARY.load(Ordering::Acquire);
    find_next(name).or_else(|| if library.is_null() { None } else { symbol_in(library, name) })
}

/// As [`find_next`], or else in any loaded library.
pub fn find(name: &CStr) -> Option<usize> {
    let _errno = runtime::KeptErrno::new();
    find_nearby(name).or_else(|| {
        let found = |object: &Object| symbol_in(Pin::new(&object.name)?.0, name).filter(|&at| !holds_us(at));
        let objects = objects();
        let address = objects.iter().filter(|object| !object.name.is_empty()).find_map(found)?;
        let pin = Pin::new(&objects.iter().find(|object| object.holds(address))?.name)?;
        LOCAL_LIBRARY.store(std::mem::ManuallyDrop::new(pin).0, Ordering::Release);
        Some(address)
    })
}

pub fn base_of(address: usize) -> Option<usize> {
    let mut info = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` takes any address, and fills `info` when it succeeds.
    unsafe {
        (libc::dladdr(address as _, info.as_mut_ptr()) != 0).then(|| info.assume_init().dli_fbase.addr())
    }
}

fn holds_us(address: usize) -> bool {
    base_of(address) == base_of(holds_us as *const () as usize)
}

/// Whether the program binds this name to the shim.
pub fn is_ours(name: &CStr) -> bool {
    find_global(name).is_some_and(holds_us)
}

/// Keeps a loaded library from being unloaded. Making one waits until the library is fully relocated.
pub struct Pin(*mut c_void);

impl Pin {
    pub fn new(name: &CStr) -> Option<Self> {
        // SAFETY: with these flags nothing is loaded.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        (!handle.is_null()).then(|| Self(handle))
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        real_dlclose(self.0);
    }
}

fn real_dlclose(handle: *mut c_void) -> c_int {
    let Some(real) = find_next(c"dlclose") else { return 0 };
    // SAFETY: that is the signature of `dlclose`, and the handle is the caller's.
    unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(*mut c_void) -> c_int>(real)(handle) }
}

/// Another library may come to lie where this one was, so its addresses must be looked up afresh.
#[unsafe(no_mangle)]
extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    if let Some(header) = runtime::header() {
        header.last_unload.publish(header.clock().now());
    }
    let result = real_dlclose(handle);
    UNLOADS.fetch_add(1, Ordering::Relaxed);
    runtime::outdate_places();
    result
}

/// Changes whenever an object may have been unloaded.
pub fn unloads() -> u64 {
    UNLOADS.load(Ordering::Relaxed)
}

/// A loaded program or library. Its headers are valid only while it stays loaded.
pub struct Object {
    /// Empty for the program.
    pub name: CString,
    /// What the loader added to the addresses in the object's headers.
    pub bias: usize,
    headers: Vec<libc::Elf64_Phdr>,
}

impl Object {
    /// Where the segments of one type lie in memory.
    pub fn segments(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        self.segments_where(move |header| header.p_type == kind)
    }

    fn segments_where(
        &self,
        wanted: impl Fn(&&libc::Elf64_Phdr) -> bool,
    ) -> impl Iterator<Item = Range<usize>> {
        self.headers.iter().filter(wanted).map(|header| {
            let start = self.bias.wrapping_add(header.p_vaddr as usize);
            start..start + header.p_memsz as usize
        })
    }

    pub fn holds(&self, address: usize) -> bool {
        self.segments(libc::PT_LOAD).any(|segment| segment.contains(&address))
    }

    pub fn holds_as_data(&self, address: usize) -> bool {
        self.segments_where(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W != 0)
            .any(|segment| segment.contains(&address))
    }

    /// Only for an object that cannot be unloaded meanwhile, such as the caller's.
    pub fn build_id(&self) -> Option<Vec<u8>> {
        const GNU_BUILD_ID: usize = 3;
        self.segments(libc::PT_NOTE).filter(|notes| self.holds(notes.start)).find_map(|notes| {
            // SAFETY: the segment lies within a loaded one.
            let mut rest = unsafe { std::slice::from_raw_parts(notes.start as *const u8, notes.len()) };
            loop {
                let word = |at: usize| Some(u32::from_ne_bytes(*rest.get(at..)?.first_chunk()?) as usize);
                let (start, length) = (12 + word(0)?.next_multiple_of(4), word(4)?);
                if word(8)? == GNU_BUILD_ID && rest.get(12..start)? == b"GNU\0" {
                    return rest.get(start..start + length).map(<[u8]>::to_vec);
                }
                rest = rest.get(start + length.next_multiple_of(4)..)?;
            }
        })
    }
}

/// Shows each loaded object to `visit` while none can be unloaded. `visit` must not look up symbols.
pub fn visit_objects<F: FnMut(Object)>(mut visit: F) {
    unsafe extern "C" fn each<F: FnMut(Object)>(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and the closure given below.
        unsafe {
            let info = &*info;
            let name = if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) };
            let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()).to_vec();
            (*visit.cast::<F>())(Object { name: name.to_owned(), bias: info.dlpi_addr as usize, headers });
        }
        0
    }
    // SAFETY: the closure outlives the iteration.
    unsafe { libc::dl_iterate_phdr(Some(each::<F>), (&raw mut visit).cast()) };
}

pub fn objects() -> Vec<Object> {
    let mut objects = Vec::new();
    visit_objects(|object| objects.push(object));
    objects
}
