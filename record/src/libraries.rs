//! Libraries that are known by the names of their files.

const OPENMP_RUNTIMES: [&str; 5] = ["libgomp", "libomp", "libiomp5", "libnvomp", "libcraymp"];
const C_LIBRARIES: [&str; 2] = ["libc", "libpthread"];
/// MPI libraries and what they stand on.
const MPI_LIBRARIES: [&str; 22] = [
    "libmpi",
    "liboshmem",
    "libsma",
    "libmpich",
    "libmpifort",
    "libmpichfort",
    "libmpicxx",
    "libmpichcxx",
    "libopen",
    "libpmix",
    "libpmi",
    "libpmi2",
    "libucp",
    "libuct",
    "libucs",
    "libucm",
    "libfabric",
    "libpsm2",
    "libibverbs",
    "librdmacm",
    "libmca",
    "mca",
];
/// The runtimes and drivers of CUDA, HIP, Level Zero and OpenCL.
const DEVICE_RUNTIMES: [&str; 13] = [
    "libcuda",
    "libcudart",
    "libcupti",
    "libnvidia",
    "libamdhip64",
    "libhsa",
    "libhsakmt",
    "libze",
    "libOpenCL",
    "libpocl",
    "libigdrcl",
    "libamdocl64",
    "libintelocl",
];
/// What else compilers link into every program of their language.
const LANGUAGE_RUNTIMES: [&str; 16] = [
    "ld",
    "libm",
    "libmvec",
    "libdl",
    "librt",
    "libgcc",
    "libstdc++",
    "libc++",
    "libc++abi",
    "libgfortran",
    "libquadmath",
    "libifcore",
    "libifcoremt",
    "libimf",
    "libsvml",
    "libintlc",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    C,
    OpenMp,
    Mpi,
    Device,
    LanguageRuntime,
}

impl Library {
    /// `None` for a program, and for any other library.
    pub fn of(path: &[u8]) -> Option<Self> {
        let name = path.rsplit(|&byte| byte == b'/').next()?;
        name.windows(3).find(|part| part == b".so")?;
        let stem = name.split(|byte| b".-_".contains(byte)).next()?;
        let lists: [(Self, &[&str]); 5] = [
            (Self::C, &C_LIBRARIES),
            (Self::OpenMp, &OPENMP_RUNTIMES),
            (Self::Mpi, &MPI_LIBRARIES),
            (Self::Device, &DEVICE_RUNTIMES),
            (Self::LanguageRuntime, &LANGUAGE_RUNTIMES),
        ];
        lists.iter().find(|(_, stems)| stems.iter().any(|known| known.as_bytes() == stem)).map(|list| list.0)
    }

    /// Whether it comes with the compiler.
    pub fn is_runtime(self) -> bool {
        !matches!(self, Self::Mpi | Self::Device)
    }
}
