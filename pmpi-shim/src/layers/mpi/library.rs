//! Asks the MPI library the local questions that accounting needs.
//!
//! A query on a bad handle would raise an error in the job, so callers pass only handles that a
//! successful call has just used or made.

use std::ffi::{CString, c_int};
use std::sync::atomic::{AtomicPtr, Ordering};

use mprof_probe::heap;
use mprof_probe::loader::{Name, Symbols};

use super::abi::{Abi, Family, Predefined, RawStatus};

macro_rules! queries {
    ($($name:ident),*) => {
        // The variants are spelt as the functions are.
        #[allow(non_camel_case_types, clippy::enum_variant_names)]
        #[derive(Clone, Copy)]
        enum Query { $($name),* }
        const QUERY_NAMES: &[&str] = &[$(concat!("PMPI_", stringify!($name))),*];
    };
}
queries! {
    Initialized, Finalized, Query_thread, Error_class, Type_size_x, Type_get_envelope, Type_get_envelope_c,
    Get_elements_x, Test_cancelled, Comm_get_parent,
    Comm_group, Comm_remote_group, Comm_test_inter, Win_get_group, File_get_group, Group_from_session_pset,
    Group_rank, Group_size, Group_translate_ranks, Group_free, Topo_test, Cartdim_get, Cart_shift,
    Graph_neighbors_count, Dist_graph_neighbors_count, Dist_graph_neighbors
}

pub struct Library {
    pub family: Family,
    pub predefined: Predefined,
    pub version: Vec<u8>,
    /// 0 where the library lacks the function.
    queries: [usize; QUERY_NAMES.len()],
    /// `MPI_Comm_get_parent` as the program sees it, which may be through a layer that translates handles.
    outer_query: usize,
    /// Open MPI's own variables for the world and for oneself. Where the program holds their copies, these
    /// stay blank, yet a library loaded with `RTLD_DEEPBIND` passes them.
    originals: [Option<usize>; 2],
}

/// What it points to is never freed.
static LIBRARY: AtomicPtr<Library> = AtomicPtr::new(std::ptr::null_mut());

pub fn known() -> Option<&'static Library> {
    // SAFETY: it is null, or a leaked library.
    unsafe { LIBRARY.load(Ordering::Acquire).as_ref() }
}

pub fn set(library: Box<Library>) {
    LIBRARY.store(Box::leak(library), Ordering::Release);
}

/// For a library that has been unloaded.
pub fn forget() {
    LIBRARY.store(std::ptr::null_mut(), Ordering::Release);
}

/// The library that was detected. Without one, every query fails.
pub fn get() -> &'static Library {
    static ABSENT: Library = Library {
        family: Family::Standard,
        predefined: Predefined::NONE,
        version: Vec::new(),
        queries: [0; QUERY_NAMES.len()],
        outer_query: 0,
        originals: [None; 2],
    };
    known().unwrap_or(&ABSENT)
}

/// `None` if the function is missing, or fails.
pub fn call(address: usize, words: &[usize]) -> Option<()> {
    type Target = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize) -> c_int;
    let word = |position: usize| words.get(position).copied().unwrap_or(0);
    // SAFETY: each caller passes the words that the MPI standard gives for its function.
    let succeeds = || unsafe {
        std::mem::transmute::<usize, Target>(address)(
            word(0),
            word(1),
            word(2),
            word(3),
            word(4),
            word(5),
            word(6),
        ) == 0
    };
    (address != 0 && succeeds()).then_some(())
}

pub fn out<T>(place: &mut T) -> usize {
    std::ptr::from_mut(place) as usize
}

/// A group that is freed when dropped.
pub struct Group(usize);

impl Drop for Group {
    fn drop(&mut self) {
        get().ask(Query::Group_free, &[out(&mut self.0)]);
    }
}

impl Group {
    pub fn handle(&self) -> usize {
        self.0
    }

    pub fn size(&self) -> Option<c_int> {
        get().answer(Query::Group_size, self.0)
    }

    pub fn own_rank(&self) -> Option<c_int> {
        get().answer(Query::Group_rank, self.0)
    }

    /// Each member's rank in the group with this handle; negative where it has none.
    pub fn ranks_in(&self, other: usize) -> Option<Vec<c_int>> {
        let ranks = heap::collected(0..self.size()?)?;
        let mut translated = heap::filled(ranks.len(), 0)?;
        let words = [self.0, ranks.len(), ranks.as_ptr() as usize, other, translated.as_mut_ptr() as usize];
        get().ask(Query::Group_translate_ranks, &words).map(|()| translated)
    }
}

/// Which of a topology's neighbours are real, in the order of a neighbourhood collective's blocks.
#[derive(Default)]
pub struct Neighbours {
    pub sources: Vec<bool>,
    pub destinations: Vec<bool>,
}

impl Library {
    pub fn new(
        library: &Symbols,
        family: Family,
        predefined: Predefined,
        version: Vec<u8>,
        outer_query: usize,
    ) -> Option<Box<Self>> {
        let originals =
            [c"ompi_mpi_comm_world", c"ompi_mpi_comm_self"].map(|name| library.address_of(Name::new(name)));
        let mut loaded = Box::new(Self {
            family,
            predefined,
            version,
            queries: [0; QUERY_NAMES.len()],
            outer_query,
            originals,
        });
        for (query, name) in loaded.queries.iter_mut().zip(QUERY_NAMES) {
            *query = library.address_of(Name::new(&CString::new(*name).ok()?)).unwrap_or(0);
        }
        Some(loaded)
    }

    /// Checks, with a query that takes no handle, that the program's handles are of the kind that we expect.
    /// Only after `MPI_Init`.
    pub fn has_handles_of<A: Abi>(&self) -> bool {
        let mut parent = [usize::MAX; 2];
        call(self.outer_query, &[out(&mut parent)]).is_some() && A::is_communicator(parent[0])
    }

    /// Some calls succeed on a handle that a query would crash on: a blank one, or a null one once the
    /// program's own handler has seen the error.
    pub fn can_query(&self, handle: usize) -> bool {
        let Predefined { comm_world, comm_self, comm_null, .. } = self.predefined;
        let is_blank = self.originals.contains(&Some(handle)) && ![comm_world, comm_self].contains(&handle);
        handle != 0 && handle != comm_null && !is_blank
    }

    fn ask(&self, query: Query, words: &[usize]) -> Option<()> {
        call(self.queries[query as usize], words)
    }

    /// For queries of one argument and one result. A 32-bit handle fills the low half of a `usize`.
    fn answer<T: Default>(&self, query: Query, subject: usize) -> Option<T> {
        let mut answer = T::default();
        self.ask(query, &[subject, out(&mut answer)]).map(|()| answer)
    }

    fn fact<T: Default>(&self, query: Query) -> Option<T> {
        let mut answer = T::default();
        self.ask(query, &[out(&mut answer)]).map(|()| answer)
    }

    /// Whether the program made this datatype from others, and so should free it.
    pub fn is_derived(&self, datatype: usize) -> bool {
        let (mut parts, mut unused) = (0u64, 0u64);
        let (wanted, unused) = (out(&mut parts), out(&mut unused));
        // Where the large form exists, the other one fails on a datatype with large counts.
        match self.queries[Query::Type_get_envelope_c as usize] {
            0 => self.ask(Query::Type_get_envelope, &[datatype, unused, unused, wanted, unused]),
            _ => self.ask(Query::Type_get_envelope_c, &[datatype, unused, unused, unused, wanted, unused]),
        };
        parts != 0
    }

    pub fn is_initialized(&self) -> bool {
        self.fact::<c_int>(Query::Initialized).is_some_and(|flag| flag != 0)
    }

    pub fn is_finalized(&self) -> bool {
        self.fact::<c_int>(Query::Finalized).is_some_and(|flag| flag != 0)
    }

    pub fn thread_level(&self) -> Option<c_int> {
        self.fact(Query::Query_thread)
    }

    pub fn parent(&self) -> Option<usize> {
        self.fact(Query::Comm_get_parent).filter(|&parent| parent != self.predefined.comm_null)
    }

    pub fn error_class(&self, code: c_int) -> Option<c_int> {
        self.answer(Query::Error_class, code as usize)
    }

    pub fn type_size(&self, datatype: usize) -> u64 {
        let is_null = datatype == 0 || datatype == self.predefined.datatype_null;
        if is_null { 0 } else { self.answer::<i64>(Query::Type_size_x, datatype).unwrap_or(0).max(0) as u64 }
    }

    pub fn bytes_and_cancellation(&self, status: &RawStatus, byte_type: usize) -> (u64, bool) {
        let (status, mut bytes) = (status.as_ptr() as usize, 0i64);
        self.ask(Query::Get_elements_x, &[status, byte_type, out(&mut bytes)]);
        (
            bytes.max(0) as u64,
            self.answer::<c_int>(Query::Test_cancelled, status).is_some_and(|flag| flag != 0),
        )
    }

    pub fn group_of_communicator(&self, communicator: usize) -> Option<Group> {
        self.answer(Query::Comm_group, communicator).map(Group)
    }

    /// `None` unless it is an intercommunicator.
    pub fn remote_group(&self, communicator: usize) -> Option<Group> {
        self.answer::<c_int>(Query::Comm_test_inter, communicator).filter(|&flag| flag != 0)?;
        self.answer(Query::Comm_remote_group, communicator).map(Group)
    }

    pub fn group_of_window(&self, window: usize) -> Option<Group> {
        self.answer(Query::Win_get_group, window).map(Group)
    }

    pub fn group_of_file(&self, file: usize) -> Option<Group> {
        self.answer(Query::File_get_group, file).map(Group)
    }

    pub fn world_of_session(&self, session: usize) -> Option<Group> {
        let mut group = 0;
        let words = [session, c"mpi://WORLD".as_ptr() as usize, out(&mut group)];
        self.ask(Query::Group_from_session_pset, &words).map(|()| Group(group))
    }

    pub fn neighbours<A: Abi>(&self, communicator: usize, own_rank: u32) -> Option<Neighbours> {
        let topology: c_int = self.answer(Query::Topo_test, communicator)?;
        let (mut first, mut second): (c_int, c_int) = (0, 0);
        if topology == A::CART {
            let mut real = Vec::new();
            for dimension in 0..self.answer::<c_int>(Query::Cartdim_get, communicator)? as usize {
                self.ask(
                    Query::Cart_shift,
                    &[communicator, dimension, 1, out(&mut first), out(&mut second)],
                )?;
                real.extend([first != A::PROC_NULL, second != A::PROC_NULL]);
            }
            return Some(Neighbours { sources: real.clone(), destinations: real });
        } else if topology == A::GRAPH {
            self.ask(Query::Graph_neighbors_count, &[communicator, own_rank as usize, out(&mut first)])?;
            second = first;
        } else if topology == A::DIST_GRAPH {
            let words = [communicator, out(&mut first), out(&mut second), out(&mut 0)];
            self.ask(Query::Dist_graph_neighbors_count, &words)?;
            // Open MPI accepts `MPI_PROC_NULL` among these.
            let counts = [first as usize, second as usize];
            let list = |side: usize| heap::filled(counts[side] + 1, 0 as c_int);
            let mut lists = [list(0)?, list(0)?, list(1)?, list(1)?];
            let [sources, in_weights, destinations, out_weights] =
                lists.each_mut().map(|list| list.as_mut_ptr() as usize);
            let words = [communicator, counts[0], sources, in_weights, counts[1], destinations, out_weights];
            self.ask(Query::Dist_graph_neighbors, &words)?;
            let real = |side: usize| {
                heap::collected(lists[2 * side][..counts[side]].iter().map(|&rank| rank != A::PROC_NULL))
            };
            return Some(Neighbours { sources: real(0)?, destinations: real(1)? });
        }
        Some(Neighbours {
            sources: heap::filled(first as usize, true)?,
            destinations: heap::filled(second as usize, true)?,
        })
    }
}
