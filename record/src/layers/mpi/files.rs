//! The rows for MPI-IO.

use super::kinds::Parameter::*;
use super::kinds::{Kinship, Parameter, Rule};
use super::row::{Function, row, watched};
use crate::layers::class::Class;

const fn access(name: &'static str, parameters: &[Parameter]) -> Function {
    row(name, Class::File, Rule::FileAccess, parameters).large()
}

const fn together(function: Function, name: &'static str) -> Function {
    Function { class: Class::CollectiveFile, ..function.named(name) }
}

const fn end(name: &'static str) -> Function {
    row(name, Class::CollectiveFile, Rule::FileEnd, &[File, X, Status])
}

const READ: Function = access("MPI_File_read", &[File, X, RecvCount, RecvType, Status]);
const READ_AT: Function = access("MPI_File_read_at", &[File, X, X, RecvCount, RecvType, Status]);
const WRITE: Function = access("MPI_File_write", &[File, X, SendCount, SendType, Status]);
const WRITE_AT: Function = access("MPI_File_write_at", &[File, X, X, SendCount, SendType, Status]);

#[rustfmt::skip]
pub const ROWS: &[Function] = &[
    row("MPI_File_open", Class::CollectiveFile, Rule::Make(Kinship::Copy), &[Comm, Name, X, X, NewFile]),
    row("MPI_File_close", Class::CollectiveFile, Rule::Free, &[OldFile]),
    row("MPI_File_delete", Class::File, Rule::Plain, &[X, X]),
    row("MPI_File_set_size", Class::CollectiveFile, Rule::Plain, &[File, X]),
    row("MPI_File_preallocate", Class::CollectiveFile, Rule::Plain, &[File, X]),
    row("MPI_File_set_info", Class::CollectiveFile, Rule::Plain, &[File, X]),
    row("MPI_File_set_view", Class::CollectiveFile, Rule::Plain, &[File, X, X, X, X, X]),
    row("MPI_File_set_atomicity", Class::CollectiveFile, Rule::Plain, &[File, X]),
    row("MPI_File_sync", Class::CollectiveFile, Rule::Plain, &[File]),
    row("MPI_File_seek_shared", Class::CollectiveFile, Rule::Plain, &[File, X, X]),
    row("MPI_File_seek", Class::File, Rule::Plain, &[File, X, X]),
    row("MPI_File_get_size", Class::File, Rule::Plain, &[File, X]),
    row("MPI_File_get_position_shared", Class::File, Rule::Plain, &[File, X]),
    watched("MPI_File_get_view", Rule::Plain, &[X, X, X, X, X]),
    READ,
    READ.nonblocking("MPI_File_iread"),
    READ.named("MPI_File_read_shared"),
    READ.nonblocking("MPI_File_iread_shared"),
    READ_AT,
    READ_AT.nonblocking("MPI_File_iread_at"),
    together(READ, "MPI_File_read_all"),
    together(READ, "MPI_File_read_ordered"),
    together(READ_AT, "MPI_File_read_at_all"),
    READ.nonblocking("MPI_File_iread_all"),
    READ_AT.nonblocking("MPI_File_iread_at_all"),
    together(READ, "").split("MPI_File_read_all_begin"),
    together(READ, "").split("MPI_File_read_ordered_begin"),
    together(READ_AT, "").split("MPI_File_read_at_all_begin"),
    end("MPI_File_read_all_end"),
    end("MPI_File_read_ordered_end"),
    end("MPI_File_read_at_all_end"),
    WRITE,
    WRITE.nonblocking("MPI_File_iwrite"),
    WRITE.named("MPI_File_write_shared"),
    WRITE.nonblocking("MPI_File_iwrite_shared"),
    WRITE_AT,
    WRITE_AT.nonblocking("MPI_File_iwrite_at"),
    together(WRITE, "MPI_File_write_all"),
    together(WRITE, "MPI_File_write_ordered"),
    together(WRITE_AT, "MPI_File_write_at_all"),
    WRITE.nonblocking("MPI_File_iwrite_all"),
    WRITE_AT.nonblocking("MPI_File_iwrite_at_all"),
    together(WRITE, "").split("MPI_File_write_all_begin"),
    together(WRITE, "").split("MPI_File_write_ordered_begin"),
    together(WRITE_AT, "").split("MPI_File_write_at_all_begin"),
    end("MPI_File_write_all_end"),
    end("MPI_File_write_ordered_end"),
    end("MPI_File_write_at_all_end"),
];
