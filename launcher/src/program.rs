//! Looks into a program's file, without running it, to tell whether the shim can intercept its MPI calls.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use object::read::ReadCache;
use object::{Architecture, Object, ObjectSection, ObjectSymbol};

const START_SYMBOLS: [&str; 6] =
    ["MPI_Init", "MPI_Init_thread", "mpi_init_", "mpi_init_thread_", "mpi_init_f08_", "mpi_init_thread_f08_"];

#[derive(Debug, PartialEq, Eq)]
pub enum Linking {
    /// It loads MPI as a shared library, by this name if it names one itself.
    Mpi {
        library: Option<String>,
    },
    /// It is dynamically linked and names no MPI, but may load one later, as Python does.
    NoMpi,
    /// A script, or a file that cannot be read.
    Opaque,
    Static,
    /// It is dynamically linked, but holds its own copy of MPI.
    MpiInside,
    Privileged,
    ForeignArchitecture,
}

impl Linking {
    /// What stops the interception and how to mend it, to follow the program's name.
    pub fn obstacle(&self) -> Option<&'static str> {
        match self {
            Self::Mpi { .. } | Self::NoMpi | Self::Opaque => None,
            Self::Static => {
                Some("is statically linked, so no library can be preloaded into it; link it dynamically")
            }
            Self::MpiInside => {
                Some("has its MPI library statically linked in; link it against the shared libmpi")
            }
            Self::Privileged => {
                Some("is set-user-ID or set-group-ID, so the loader preloads nothing; clear that bit")
            }
            Self::ForeignArchitecture => {
                Some("is built for another processor than this mprof; install mprof for that one")
            }
        }
    }
}

pub fn linking(path: &Path) -> Linking {
    inspect(path).unwrap_or(Linking::Opaque)
}

fn inspect(path: &Path) -> Option<Linking> {
    let file = File::open(path).ok()?;
    let entry = file.metadata().ok()?;
    let cache = ReadCache::new(file);
    let program = object::File::parse(&cache).ok()?;
    let ours = if cfg!(target_arch = "aarch64") { Architecture::Aarch64 } else { Architecture::X86_64 };
    let changes_user = entry.mode() & 0o4000 != 0 && entry.uid() != rustix::process::getuid().as_raw();
    let changes_group = entry.mode() & 0o2000 != 0 && entry.gid() != rustix::process::getgid().as_raw();
    if program.architecture() != ours {
        return Some(Linking::ForeignArchitecture);
    } else if changes_user || changes_group {
        return Some(Linking::Privileged);
    } else if program.section_by_name(".interp").is_none() {
        return program.section_by_name(".text").map(|_| Linking::Static);
    }
    let names = program.section_by_name(".dynstr")?.data().ok()?;
    let names = || names.split(|&byte| byte == 0).filter_map(|name| str::from_utf8(name).ok());
    let library =
        names().filter(|name| is_mpi_library(name)).min_by_key(|name| name.len()).map(str::to_owned);
    if library.is_some()
        || program.dynamic_symbols().any(|symbol| symbol.is_undefined() && starts_mpi(&symbol))
    {
        return Some(Linking::Mpi { library });
    }
    let holds_mpi = program.symbols().any(|symbol| !symbol.is_undefined() && starts_mpi(&symbol));
    Some(if holds_mpi { Linking::MpiInside } else { Linking::NoMpi })
}

fn starts_mpi<'data>(symbol: &impl ObjectSymbol<'data>) -> bool {
    symbol.name().is_ok_and(|name| START_SYMBOLS.contains(&name))
}

pub fn is_mpi_library(name: &str) -> bool {
    name.starts_with("libmpi") && name.contains(".so")
}

/// The MPI that a library's file name stands for.
pub fn mpi_of(library: &str) -> &'static str {
    let version = library.split(".so.").nth(1).and_then(|version| version.split('.').next());
    match version {
        _ if library.starts_with("libmpi_abi") => "the MPI standard ABI",
        Some("12") => "the MPICH family",
        _ if library.starts_with("libmpich") => "the MPICH family",
        Some("20" | "40") => "Open MPI",
        _ => "an MPI that mprof identifies when it starts",
    }
}
