//! The functions of the layer of OpenMP, by the names of their directives.

use super::Class::{self, *};

pub const FUNCTIONS: &[(&str, Class)] = &[
    ("omp parallel", Parallel),
    ("omp barrier", TeamBarrier),
    ("omp taskwait", TeamBarrier),
    ("omp critical", TeamLock),
    ("omp ordered", TeamLock),
    ("omp_set_lock", TeamLock),
];
