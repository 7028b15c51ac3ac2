//! Tells which MPI library is loaded.

use std::ffi::{CStr, c_int};

use mprof_probe::loader::{Name, Symbols};
use mprof_probe::runtime;

use super::abi::{Abi, Family};
use super::definitions::{self, LIBRARY_MARK, Role};
use super::families::{Mpich, OpenMpi, Standard};
use super::library::{self, Library, call, known, out};

/// `None`, with one warning, for a library that we do not know.
pub fn detect() -> Option<Family> {
    let learn = || {
        let Some(library) = load() else {
            warn_of_unknown_kind();
            return None;
        };
        library::set(library);
        known()
    };
    known().or_else(learn).map(|library| library.family)
}

pub fn warn_of_unknown_kind() {
    runtime::warn(format_args!(
        "this MPI library is a serial stub, or of no kind that mprof knows (Open MPI, the MPICH family, \
         the MPI 5 ABI), so the job runs unprofiled"
    ));
}

fn load() -> Option<Box<Library>> {
    let definers = definitions::definers();
    let library = definers.iter().find(|definer| definer.role == Role::Library)?.object.symbols()?;
    let (family, version) = (family_of(&library)?, version_of(&library)?);
    let mentions = |name: &&str| version.windows(name.len()).any(|window| window == name.as_bytes());
    let predefined = match family {
        Family::Standard => Standard::predefined(&library),
        Family::OpenMpi => OpenMpi::predefined(&library),
        Family::Mpich => {
            Mpich::predefined(&library).filter(|_| ["MPICH", "MVAPICH", "Intel(R) MPI"].iter().any(mentions))
        }
    }?;
    let mut followed = definers.iter().filter(|definer| definer.is_followed());
    let outer_query = followed
        .find_map(|definer| definer.object.symbols()?.address_of(Name::new(c"MPI_Comm_get_parent")))?;
    Library::new(&library, family, predefined, version, outer_query)
}

/// The kind that the library's own symbols prove. Its version text proves nothing: MPItrampoline's quotes
/// MPICH's, and MPICH's library for a draft of the standard ABI has MPICH's.
fn family_of(library: &Symbols) -> Option<Family> {
    let find = |name| library.address_of(Name::new(name));
    // The standard allows this before MPI starts.
    let mut abi_major: c_int = -1;
    find(c"PMPI_Abi_get_version").and_then(|query| call(query, &[out(&mut abi_major), out(&mut 0)]));
    let is_for_other_abi =
        library.library_name().is_some_and(|name| name.to_bytes().starts_with(b"libmpi_abi"));
    match abi_major {
        1 => Some(Family::Standard),
        _ if abi_major > 1 || is_for_other_abi => None,
        _ if find(c"ompi_mpi_comm_world").is_some() => Some(Family::OpenMpi),
        // MPICH's header makes programs refer to this one, so every library of its ABI has it.
        _ => find(c"MPIR_Dup_fn").map(|_| Family::Mpich),
    }
}

fn version_of(library: &Symbols) -> Option<Vec<u8>> {
    let mut buffer = vec![0u8; 16 << 10];
    call(library.address_of(LIBRARY_MARK)?, &[buffer.as_mut_ptr() as usize, out(&mut 0)])?;
    Some(CStr::from_bytes_until_nul(&buffer).ok()?.to_bytes().to_vec())
}
