//! End-to-end tests: real MPI jobs under the built command.

mod command_line;
mod compute_parts;
mod damaged_files;
mod findings;
mod further_layers;
mod hangs;
mod hostile_machines;
mod job_endings;
mod large_runs;
mod module_imports;
mod mpi_calls;
mod outside_mpi;
mod python;
mod real_programs;
mod regions;
mod reports;
mod slurm_and_containers;
mod support;
mod tracing;
mod unusual_programs;
mod your_code;
