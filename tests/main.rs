//! End-to-end tests: real MPI jobs under the built command.

mod activity;
mod analysis;
mod clusters;
mod command;
mod counting;
mod damage;
mod endings;
mod hangs;
mod harm;
mod python;
mod real_programs;
mod regions;
mod reports;
mod scale;
mod support;
mod surroundings;
mod tracing;
