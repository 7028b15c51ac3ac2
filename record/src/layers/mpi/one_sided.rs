//! The rows for windows and one-sided access.

use super::kinds::Parameter::*;
use super::kinds::{Kinship, Parameter, Rule};
use super::row::{Function, row, watched};
use crate::layers::class::Class;

const fn window(name: &'static str, parameters: &[Parameter]) -> Function {
    row(name, Class::Manage, Rule::Make(Kinship::Copy), parameters)
}

const fn access(name: &'static str, parameters: &[Parameter]) -> Function {
    row(name, Class::OneSided, Rule::OneSided, parameters)
}

const fn synchronise(name: &'static str, parameters: &[Parameter]) -> Function {
    row(name, Class::Synchronise, Rule::Plain, parameters)
}

const PUT: Function = access("MPI_Put", &[X, SendCount, SendType, Target, X, X, X, Win]).large();
const GET: Function = access("MPI_Get", &[X, RecvCount, RecvType, Target, X, X, X, Win]).large();
const ACCUMULATE: Function =
    access("MPI_Accumulate", &[X, SendCount, SendType, Target, X, X, X, Op, Win]).large();
const GET_ACCUMULATE: Function =
    access("MPI_Get_accumulate", &[X, SendCount, SendType, X, RecvCount, RecvType, Target, X, X, X, Op, Win])
        .large();

#[rustfmt::skip]
pub const ROWS: &[Function] = &[
    window("MPI_Win_create", &[X, X, X, X, Comm, NewWin]).large(),
    window("MPI_Win_allocate", &[X, X, X, Comm, X, NewWin]).large(),
    window("MPI_Win_allocate_shared", &[X, X, X, Comm, X, NewWin]).large(),
    window("MPI_Win_create_dynamic", &[X, Comm, NewWin]),
    row("MPI_Win_free", Class::Manage, Rule::Free, &[OldWin]),
    row("MPI_Win_set_info", Class::Manage, Rule::Plain, &[Win, X]),
    row("MPI_Win_attach", Class::Local, Rule::Plain, &[Win, X, X]),
    row("MPI_Win_detach", Class::Local, Rule::Plain, &[Win, X]),
    watched("MPI_Win_set_name", Rule::Rename, &[Win, Name]),
    PUT.hot(),
    PUT.nonblocking("MPI_Rput"),
    GET.hot(),
    GET.nonblocking("MPI_Rget"),
    ACCUMULATE,
    ACCUMULATE.nonblocking("MPI_Raccumulate"),
    GET_ACCUMULATE,
    GET_ACCUMULATE.nonblocking("MPI_Rget_accumulate"),
    access("MPI_Fetch_and_op", &[X, X, Type, Target, X, Op, Win]),
    access("MPI_Compare_and_swap", &[X, X, X, Type, Target, X, Win]),
    synchronise("MPI_Win_fence", &[X, Win]),
    synchronise("MPI_Win_post", &[X, X, Win]),
    synchronise("MPI_Win_start", &[X, X, Win]),
    synchronise("MPI_Win_complete", &[Win]),
    synchronise("MPI_Win_wait", &[Win]),
    row("MPI_Win_test", Class::Poll, Rule::Plain, &[Win, Flag]),
    synchronise("MPI_Win_lock", &[X, Target, X, Win]),
    synchronise("MPI_Win_unlock", &[Target, Win]),
    synchronise("MPI_Win_lock_all", &[X, Win]),
    synchronise("MPI_Win_unlock_all", &[Win]),
    synchronise("MPI_Win_flush", &[Target, Win]),
    synchronise("MPI_Win_flush_local", &[Target, Win]),
    synchronise("MPI_Win_flush_all", &[Win]),
    synchronise("MPI_Win_flush_local_all", &[Win]),
    synchronise("MPI_Win_sync", &[Win]),
];
