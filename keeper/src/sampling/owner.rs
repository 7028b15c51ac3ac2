//! Whose code a file holds, as far as its name tells.

use std::path::Path;

const OPENMP_RUNTIMES: [&str; 5] = ["libgomp", "libomp", "libiomp5", "libnvomp", "libcraymp"];
const SYSTEM_LIBRARIES: [&str; 2] = ["libc", "libpthread"];
/// MPI libraries and what they stand on.
const MPI_LIBRARIES: [&str; 15] = [
    "libmpi",
    "libmpich",
    "libmpifort",
    "libmpichfort",
    "libmpicxx",
    "libmpichcxx",
    "libopen",
    "libpmix",
    "libucp",
    "libuct",
    "libucs",
    "libfabric",
    "libpsm2",
    "libmca",
    "mca",
];

/// Whose code an address is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Program,
    Shim,
    Mpi,
    OpenMp,
    /// The file that holds CPython, which is known by its symbols.
    Python,
    /// The C library.
    System,
    /// Its functions that yield, lock and wait.
    SystemWait,
}

impl Owner {
    pub fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.split(['.', '-', '_']).next().unwrap_or_default();
        match stem {
            _ if !name.contains(".so") => Self::Program,
            _ if name.contains("mprof") => Self::Shim,
            _ if OPENMP_RUNTIMES.contains(&stem) => Self::OpenMp,
            _ if SYSTEM_LIBRARIES.contains(&stem) => Self::System,
            _ if MPI_LIBRARIES.contains(&stem) => Self::Mpi,
            _ => Self::Program,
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
            ("/l/libc.so.6", Owner::System),
            ("/mprof/libcurl.so", Owner::Program),
            ("/bin/mca_solver", Owner::Program),
        ] {
            assert_eq!(Owner::of(Path::new(name)), owner, "{name}");
        }
    }
}
