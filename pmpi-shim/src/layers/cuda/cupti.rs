//! Finds the user's own `libcupti`, which is no part of the driver, and calls it.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;

use mprof_probe::loader::{self, Name};
use mprof_probe::thunks;

const FILE_NAMES: [&str; 3] = ["libcupti.so.13", "libcupti.so.12", "libcupti.so"];
/// Relative to the folder of the CUDA runtime: in wheels for CUDA 13 and in Conda, in wheels for CUDA 12, in toolkits.
const BESIDE_RUNTIME: [&str; 4] =
    ["", "../../cuda_cupti/lib/", "../extras/CUPTI/lib64/", "../../../extras/CUPTI/lib64/"];
const IN_TOOLKIT: [&str; 2] = ["/extras/CUPTI/lib64/", "/lib64/"];

#[derive(Clone, Copy)]
pub enum Function {
    Subscribe,
    Unsubscribe,
    RegisterCallbacks,
    Enable,
    Disable,
    FlushAll,
    NextRecord,
    DroppedRecords,
    Timestamp,
}

const NAMES: [&CStr; 9] = [
    c"cuptiSubscribe",
    c"cuptiUnsubscribe",
    c"cuptiActivityRegisterCallbacks",
    c"cuptiActivityEnable",
    c"cuptiActivityDisable",
    c"cuptiActivityFlushAll",
    c"cuptiActivityGetNextRecord",
    c"cuptiActivityGetNumDroppedRecords",
    c"cuptiGetTimestamp",
];

pub struct Cupti([usize; NAMES.len()]);

impl Cupti {
    /// The driver is loading us at this moment, so the loader's lock is no new danger.
    pub fn load() -> Option<Self> {
        let open = |path: CString| {
            // SAFETY: the path is a C string, and the library is never closed.
            Some(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) }).filter(|handle| !handle.is_null())
        };
        let handle: Option<*mut c_void> = candidates().into_iter().find_map(open);
        // SAFETY: it only clears the message of a failed try.
        unsafe { libc::dlerror() };
        let handle = handle?;
        // SAFETY: the handle is open.
        let addresses = NAMES.map(|name| unsafe { libc::dlsym(handle, name.as_ptr()) }.expose_provenance());
        (!addresses.contains(&0)).then_some(Self(addresses))
    }

    /// # Safety
    /// The words must be the arguments that CUPTI's manual gives for the function.
    pub unsafe fn call<const N: usize>(&self, function: Function, words: [usize; N]) -> Result<(), u32> {
        // SAFETY: the caller's promise.
        match unsafe {
            thunks::call(
                self.0[function as usize],
                std::array::from_fn(|at| words.get(at).copied().unwrap_or(0)),
            )
        } as u32
        {
            0 => Ok(()),
            error => Err(error),
        }
    }
}

/// The one that the program has loaded comes first: two in one process do not work.
fn candidates() -> Vec<CString> {
    let definer = |name| {
        let defines = |object: &loader::Object| {
            object.symbols().is_some_and(|symbols| symbols.definition(Name::new(name)).is_some())
        };
        loader::with_list(|list| list.find_map(|object| defines(&object).then(|| object.name().to_owned())))
            .flatten()
    };
    let runtime = definer(c"cudaMalloc").map(CString::into_bytes).unwrap_or_default();
    let runtime_folder = runtime.iter().rposition(|&byte| byte == b'/').map(|slash| &runtime[..=slash]);
    let mut folders = Vec::from_iter(
        runtime_folder
            .into_iter()
            .flat_map(|folder| BESIDE_RUNTIME.map(|way| [folder, way.as_bytes()].concat())),
    );
    folders.push(Vec::new());
    for toolkit in
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).chain(["/usr/local/cuda".into()])
    {
        folders.extend(IN_TOOLKIT.map(|way| [toolkit.as_bytes(), way.as_bytes()].concat()));
    }
    let paths = folders
        .iter()
        .flat_map(|folder| FILE_NAMES.map(|name| CString::new([folder, name.as_bytes()].concat())));
    definer(NAMES[0]).into_iter().chain(paths.flatten()).collect()
}
