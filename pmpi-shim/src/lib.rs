//! The preloaded library that intercepts MPI calls and counts them.
