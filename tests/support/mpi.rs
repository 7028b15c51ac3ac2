//! The MPI libraries under test: Debian's two, or those that `TEST_MPI` names.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::{Build, Output, Report, Scratch, in_repository};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    Mpich,
    Intel,
}

#[derive(Debug)]
pub struct Mpi {
    pub name: &'static str,
    pub family: Family,
    /// The folder in which `scripts/test-all-libraries` installs it; none for the distribution's.
    folder: Option<&'static str>,
    /// Follows the names of its compiler wrappers.
    suffix: &'static str,
}

static KNOWN: [Mpi; 6] = [
    Mpi { name: "openmpi", family: Family::OpenMpi, folder: None, suffix: ".openmpi" },
    Mpi { name: "mpich", family: Family::Mpich, folder: None, suffix: ".mpich" },
    Mpi { name: "openmpi5", family: Family::OpenMpi, folder: Some("openmpi5"), suffix: "" },
    Mpi { name: "mpich5", family: Family::Mpich, folder: Some("mpich5"), suffix: "" },
    Mpi { name: "mpich5-abi", family: Family::Mpich, folder: Some("mpich5"), suffix: "_abi" },
    Mpi { name: "intel", family: Family::Intel, folder: Some("intel"), suffix: "" },
];

/// Lets jobs run as root on few cores, and keeps all their traffic on this machine.
pub(super) const LOCAL_ONLY: &[(&str, &str)] = &[
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    // Naming the transport saves each rank a search for network cards.
    ("OMPI_MCA_pml", "ob1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("PRTE_MCA_hwloc_default_binding_policy", "none"),
    ("UCX_TLS", "sm,self"),
    ("I_MPI_FABRICS", "shm"),
    ("I_MPI_HYDRA_IFACE", "lo"),
    ("I_MPI_PIN", "off"),
];

/// A job that succeeded under mprof, with its run directory `out` in `scratch`.
pub struct Profiled {
    pub scratch: Scratch,
    pub output: Output,
    pub report: Report,
}

impl Mpi {
    /// The distribution's Open MPI. It yields when idle, so prefer it where the library does not matter.
    pub fn open_mpi() -> &'static Mpi {
        &KNOWN[0]
    }

    /// The distribution's MPICH. It spins unless the program comes from [`Mpi::build`].
    pub fn mpich() -> &'static Mpi {
        &KNOWN[1]
    }

    pub fn all() -> impl Iterator<Item = &'static Mpi> {
        static CHOSEN: LazyLock<Vec<&Mpi>> = LazyLock::new(|| {
            let names = std::env::var("TEST_MPI").unwrap_or_else(|_| "openmpi,mpich".into());
            let find = |name| KNOWN.iter().find(|mpi| mpi.name == name);
            names.split(',').map(|n| find(n).unwrap_or_else(|| panic!("TEST_MPI: unknown {n:?}"))).collect()
        });
        CHOSEN.iter().copied()
    }

    /// Where it is installed, unless it is the distribution's.
    pub fn prefix(&self) -> Option<PathBuf> {
        self.folder.map(|folder| in_repository("target/libraries").join(folder))
    }

    /// One of its commands, such as `mpicc` or `mpiexec`. A missing library fails the test.
    pub fn tool(&self, name: &str) -> PathBuf {
        let (path, remedy) = match self.prefix() {
            None => (PathBuf::from(format!("/usr/bin/{name}{}", self.suffix)), "scripts/setup"),
            Some(prefix) => {
                let suffix = if name.starts_with("mpic") { self.suffix } else { "" };
                (prefix.join(format!("bin/{name}{suffix}")), "scripts/test-all-libraries")
            }
        };
        assert!(path.exists(), "{} is missing; run {remedy}", path.display());
        path
    }

    pub fn mpirun(&self) -> PathBuf {
        self.tool("mpirun")
    }

    /// The option that `srun` needs for this library.
    pub fn srun_option(&self) -> &'static str {
        if self.family == Family::OpenMpi { "--mpi=pmix" } else { "--mpi=pmi2" }
    }

    /// What its commands need in their environment, beyond [`LOCAL_ONLY`].
    pub(super) fn environment(&self) -> Vec<(&'static str, String)> {
        let Some(prefix) = self.prefix() else { return Vec::new() };
        let prefix = prefix.display();
        let path = std::env::var("PATH").unwrap_or_default();
        let mut variables = vec![("PATH", format!("{prefix}/bin:{path}"))];
        variables.extend([("FI_PROVIDER", "tcp".into()), ("FI_TCP_IFACE", "lo".into())]);
        match self.family {
            Family::OpenMpi => variables.push(("OMPI_MCA_btl", "self,sm".into())),
            Family::Mpich => {}
            Family::Intel => {
                variables.extend([
                    ("I_MPI_ROOT", prefix.to_string()),
                    ("LD_LIBRARY_PATH", format!("{prefix}/lib")),
                ]);
            }
        }
        variables
    }

    /// Compiles a C, C++ or Fortran file, given relative to `tests/`, with `-g -O1`.
    pub fn build(&self, source: impl AsRef<Path>) -> PathBuf {
        self.compile(source).build()
    }

    /// Like [`Mpi::build`], with a choice of flags.
    pub fn compile(&self, source: impl AsRef<Path>) -> Build<'_> {
        Build::new(Some(self), source.as_ref())
    }

    /// Runs `mprof -o out mpirun -np RANKS PROGRAM ARGS`, which must succeed, and reads its report.
    #[track_caller]
    pub fn profile(&self, ranks: u32, program: impl AsRef<OsStr>, args: &[&str]) -> Profiled {
        let scratch = Scratch::new();
        let output = scratch.mprof(["-o", "out"]).launch(self, ranks).arg(program).args(args).succeeds();
        let report = scratch.report("out");
        Profiled { scratch, output, report }
    }
}

impl fmt::Display for Mpi {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name)
    }
}
