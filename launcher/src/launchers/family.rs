//! Tells which kind of launcher a file is.

use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    IntelMpi,
    Hydra,
    OpenMpi5,
    OpenMpi4,
    Slurm,
    /// Another launcher, a script, or the program itself.
    Unknown,
}

/// In this order: Intel's launcher derives from Hydra, and Hydra links Slurm's library.
const MARKS: [(&str, Family); 5] = [
    ("I_MPI_", Family::IntelMpi),
    ("HYDRA_", Family::Hydra),
    ("prterun", Family::OpenMpi5),
    ("libopen-rte", Family::OpenMpi4),
    ("libslurm", Family::Slurm),
];

const LAUNCHER_NAMES: [&str; 6] = ["mpirun", "mpiexec", "srun", "orterun", "prterun", "oshrun"];

impl Family {
    /// Tells the family from the file, since `--version` can mislead or wait for the network.
    pub fn of(launcher: &Path) -> Self {
        let resolved = launcher.canonicalize().unwrap_or_else(|_| launcher.to_owned());
        // A program may name a launcher's library too.
        if !is_launcher_name(launcher.as_os_str()) && !is_launcher_name(resolved.as_os_str()) {
            return Self::Unknown;
        }
        // Sites wrap `srun` in scripts, which set variables for any MPI.
        if [launcher, &resolved].iter().any(|file| base_name(file.as_os_str()) == "srun") {
            return Self::Slurm;
        }
        let mut content = Vec::new();
        let _ = std::fs::File::open(&resolved).and_then(|file| file.take(64 << 20).read_to_end(&mut content));
        let mark = MARKS.iter().find(|(mark, _)| memchr::memmem::find(&content, mark.as_bytes()).is_some());
        mark.map_or(Self::Unknown, |&(_, family)| family)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::IntelMpi => "Intel MPI",
            Self::Hydra => "MPICH (Hydra)",
            Self::OpenMpi5 => "Open MPI 5",
            Self::OpenMpi4 => "Open MPI 4",
            Self::Slurm => "Slurm",
            Self::Unknown => "unknown",
        }
    }
}

pub fn base_name(word: &OsStr) -> String {
    Path::new(word).file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Also with a suffix, as in `mpirun.mpich` and `mpiexec-openmpi-gcc`.
pub fn is_launcher_name(word: &OsStr) -> bool {
    base_name(word).split(['.', '-']).next().is_some_and(|stem| LAUNCHER_NAMES.contains(&stem))
}
