//! The run directory and the HDF5 formats.
#![forbid(unsafe_code)]

pub mod profile;
pub mod rank;
pub mod terms;
