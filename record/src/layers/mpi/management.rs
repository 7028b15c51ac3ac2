//! The rows for starting and ending MPI, and for communicators and datatypes.

use super::kinds::Parameter::*;
use super::kinds::{Kinship, Parameter, Rule};
use super::row::{Function, row, watched};
use crate::layers::class::Class;

const fn make(name: &'static str, kinship: Kinship, parameters: &[Parameter]) -> Function {
    row(name, Class::Manage, Rule::Make(kinship), parameters)
}

/// Runs the program's callbacks, whose MPI calls must not count.
const fn calls_back(name: &'static str, parameters: &[Parameter]) -> Function {
    watched(name, Rule::Plain, parameters)
}

const DUP: Function = make("MPI_Comm_dup", Kinship::Copy, &[Comm, NewComm]);
const DUP_WITH_INFO: Function = make("MPI_Comm_dup_with_info", Kinship::Copy, &[Comm, X, NewComm]);

#[rustfmt::skip]
pub const ROWS: &[Function] = &[
    row("MPI_Init", Class::Start, Rule::Initialize, &[X, X]),
    row("MPI_Init_thread", Class::Start, Rule::Initialize, &[X, X, X, X]),
    row("MPI_Session_init", Class::Start, Rule::Initialize, &[X, X, Session]).recent(),
    row("MPI_Finalize", Class::End, Rule::Finalize, &[]),
    row("MPI_Session_finalize", Class::End, Rule::Finalize, &[Session]).recent(),
    row("MPI_Abort", Class::End, Rule::Abort, &[X, Code]),
    watched("MPI_Pcontrol", Rule::Control, &[Code, Name, X, X, X, X]),
    DUP,
    DUP.nonblocking("MPI_Comm_idup"),
    DUP_WITH_INFO,
    DUP_WITH_INFO.nonblocking("MPI_Comm_idup_with_info").recent(),
    make("MPI_Comm_create", Kinship::Child, &[Comm, X, NewComm]),
    make("MPI_Comm_create_group", Kinship::Child, &[Comm, X, X, NewComm]),
    make("MPI_Comm_create_from_group", Kinship::Unrelated, &[X, X, X, X, NewComm]).recent(),
    make("MPI_Comm_split", Kinship::Child, &[Comm, X, X, NewComm]),
    make("MPI_Comm_split_type", Kinship::Child, &[Comm, X, X, X, NewComm]),
    make("MPI_Intercomm_create", Kinship::Unrelated, &[Comm, X, X, X, X, NewComm]),
    make("MPI_Intercomm_create_from_groups", Kinship::Unrelated, &[X, X, X, X, X, X, X, NewComm]).recent(),
    make("MPI_Intercomm_merge", Kinship::Child, &[Comm, X, NewComm]),
    make("MPI_Cart_create", Kinship::Child, &[Comm, X, X, X, X, NewComm]),
    make("MPI_Cart_sub", Kinship::Child, &[Comm, X, NewComm]),
    make("MPI_Graph_create", Kinship::Child, &[Comm, X, X, X, X, NewComm]),
    make("MPI_Dist_graph_create", Kinship::Child, &[Comm, X, X, X, X, X, X, X, NewComm]),
    make("MPI_Dist_graph_create_adjacent", Kinship::Child, &[Comm, X, X, X, X, X, X, X, X, NewComm]),
    make("MPI_Comm_spawn", Kinship::Unrelated, &[X, X, X, X, X, Comm, NewComm, X]),
    make("MPI_Comm_spawn_multiple", Kinship::Unrelated, &[X, X, X, X, X, X, Comm, NewComm, X]),
    make("MPI_Comm_accept", Kinship::Unrelated, &[X, X, X, Comm, NewComm]),
    make("MPI_Comm_connect", Kinship::Unrelated, &[X, X, X, Comm, NewComm]),
    make("MPI_Comm_join", Kinship::Unrelated, &[X, NewComm]),
    row("MPI_Comm_free", Class::Manage, Rule::Free, &[OldComm]),
    row("MPI_Comm_disconnect", Class::Manage, Rule::Free, &[OldComm]),
    row("MPI_Comm_set_info", Class::Manage, Rule::Plain, &[Comm, X]),
    row("MPI_Open_port", Class::Local, Rule::Plain, &[X, X]),
    row("MPI_Close_port", Class::Local, Rule::Plain, &[X]),
    row("MPI_Publish_name", Class::Local, Rule::Plain, &[X, X, X]),
    row("MPI_Unpublish_name", Class::Local, Rule::Plain, &[X, X, X]),
    row("MPI_Lookup_name", Class::Local, Rule::Plain, &[X, X, X]),
    watched("MPI_Comm_set_name", Rule::Rename, &[Comm, Name]),
    watched("MPI_Type_commit", Rule::CommitType, &[TypePlace]),
    watched("MPI_Type_free", Rule::FreeType, &[TypePlace]),
    calls_back("MPI_Attr_put", &[X, X, X]),
    calls_back("MPI_Attr_delete", &[X, X]),
    calls_back("MPI_Comm_set_attr", &[X, X, X]),
    calls_back("MPI_Comm_delete_attr", &[X, X]),
    calls_back("MPI_Type_set_attr", &[X, X, X]),
    calls_back("MPI_Type_delete_attr", &[X, X]),
    calls_back("MPI_Type_dup", &[X, X]),
    calls_back("MPI_Win_set_attr", &[X, X, X]),
    calls_back("MPI_Win_delete_attr", &[X, X]),
    calls_back("MPI_Comm_call_errhandler", &[X, X]),
    calls_back("MPI_Win_call_errhandler", &[X, X]),
    calls_back("MPI_File_call_errhandler", &[X, X]),
    calls_back("MPI_Session_call_errhandler", &[X, X]).recent(),
    calls_back("MPI_Reduce_local", &[X, X, X, X, X]).large(),
];
