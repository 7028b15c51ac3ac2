//! The families of OpenSHMEM's functions. With one for each type, they are too many to list.

use super::Class::{self, *};

pub const FAMILIES: &[(&str, Class)] = &[
    ("shmem_init", Start),
    ("shmem_finalize", End),
    ("shmem_put", OneSided),
    ("shmem_quiet", Synchronise),
    ("shmem_wait_until", Wait),
    ("shmem_test", Poll),
    ("shmem_barrier", Barrier),
    ("shmem_broadcast", OneToAll),
    ("shmem_alltoall", AllToAll),
    ("shmem_malloc", Manage),
];
