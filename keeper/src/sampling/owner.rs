//! Whose code a file holds, as far as its name tells.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use mprof_record::Library;

/// Whose code an address is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Program,
    /// The preloaded library, within an MPI call.
    Shim,
    /// The same within a call of another layer, which only a whole stack can tell.
    Wrapper,
    Mpi,
    OpenMp,
    /// The runtime or the driver of a GPU.
    Device,
    /// The file that holds CPython, which is known by its symbols.
    Python,
    /// The C library, with the vDSO.
    System,
    /// Its functions that yield, lock and wait.
    SystemWait,
}

impl Owner {
    pub fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match Library::of(path.as_os_str().as_bytes()) {
            _ if name.contains(".so") && name.contains("mprof") => Self::Shim,
            // The kernel's own code behind `clock_gettime`, which a runtime calls as it spins.
            _ if name == "[vdso]" => Self::System,
            Some(Library::OpenMp) => Self::OpenMp,
            Some(Library::Device) => Self::Device,
            Some(Library::C) => Self::System,
            Some(Library::Mpi) => Self::Mpi,
            Some(Library::LanguageRuntime) | None => Self::Program,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_are_told_by_their_whole_stem() {
        for (name, owner) in [
            ("/l/libgomp-a34b3233.so.1.0.0", Owner::OpenMp),
            ("/l/libomptarget.so", Owner::Program),
            ("/l/libmpi_mpifh.so.40", Owner::Mpi),
            ("/l/libopen-pal.so.40", Owner::Mpi),
            ("/l/libopenblas.so.0", Owner::Program),
            ("/l/libze_intel_gpu.so.1", Owner::Device),
            ("/l/libcudnn.so.9", Owner::Program),
            ("/l/libc.so.6", Owner::System),
            ("[vdso]", Owner::System),
            ("/mprof/libcurl.so", Owner::Program),
            ("/bin/mca_solver", Owner::Program),
        ] {
            assert_eq!(Owner::of(Path::new(name)), owner, "{name}");
        }
    }
}
