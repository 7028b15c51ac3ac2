//! Programs whose calls and bytes are known from their source, on every MPI library under test.

mod call_sites;
mod families;
mod faults;
mod function_table;
mod known;
mod languages;
mod processes;

pub use known::library_file;
