//! Unusual but legal programs, which must run as they do without mprof, and have their calls counted.

mod cold_path;
mod habits;
mod loading;
mod other_abis;
mod python;

use std::path::PathBuf;

use crate::support::{Build, Mpi};

fn program<'a>(mpi: &'a Mpi, file: &str) -> Build<'a> {
    mpi.compile(format!("unusual_programs/programs/{file}")).flags(["-pthread"])
}

fn plugin(mpi: &Mpi) -> PathBuf {
    program(mpi, "plugin.c").shared("libplugin.so").build()
}
