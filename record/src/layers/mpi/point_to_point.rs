//! The rows for messages, probes and requests.

use super::kinds::Parameter::*;
use super::kinds::{Completion, Parameter, Rule};
use super::row::{Function, row};
use crate::layers::class::Class;

const fn message(name: &'static str, class: Class, parameters: &[Parameter]) -> Function {
    row(name, class, Rule::Message, parameters)
}

const SEND: Function =
    message("MPI_Send", Class::Send, &[X, SendCount, SendType, Dest, SendTag, Comm]).large();
const RECV: Function =
    message("MPI_Recv", Class::Receive, &[X, RecvCount, RecvType, Source, RecvTag, Comm, Status]).large();
const MRECV: Function =
    message("MPI_Mrecv", Class::Receive, &[X, RecvCount, RecvType, Matched, Status]).large();
const SENDRECV: Function = message(
    "MPI_Sendrecv",
    Class::SendReceive,
    &[X, SendCount, SendType, Dest, SendTag, X, RecvCount, RecvType, Source, RecvTag, Comm, Status],
)
.large();
const REPLACE: Function = message(
    "MPI_Sendrecv_replace",
    Class::SendReceive,
    &[X, Count, Type, Dest, SendTag, Source, RecvTag, Comm, Status],
)
.large();
const PSEND: Function =
    message("", Class::Send, &[X, Partitions, SendCount, SendType, Dest, SendTag, Comm]).large();
const PRECV: Function =
    message("", Class::Receive, &[X, Partitions, RecvCount, RecvType, Source, RecvTag, Comm]).large();
const ALL: Rule = Rule::Complete(Completion::All);
const ANY: Rule = Rule::Complete(Completion::Any);
const SOME: Rule = Rule::Complete(Completion::Some);

#[rustfmt::skip]
pub const ROWS: &[Function] = &[
    SEND.hot(),
    SEND.named("MPI_Bsend"),
    SEND.named("MPI_Rsend"),
    SEND.named("MPI_Ssend"),
    SEND.nonblocking("MPI_Isend").hot(),
    SEND.nonblocking("MPI_Ibsend"),
    SEND.nonblocking("MPI_Irsend"),
    SEND.nonblocking("MPI_Issend"),
    SEND.persistent("MPI_Send_init"),
    SEND.persistent("MPI_Bsend_init"),
    SEND.persistent("MPI_Rsend_init"),
    SEND.persistent("MPI_Ssend_init"),
    RECV.hot(),
    RECV.nonblocking("MPI_Irecv").hot(),
    RECV.persistent("MPI_Recv_init"),
    MRECV,
    MRECV.nonblocking("MPI_Imrecv"),
    SENDRECV.hot(),
    SENDRECV.nonblocking("MPI_Isendrecv").recent(),
    REPLACE,
    REPLACE.nonblocking("MPI_Isendrecv_replace").recent(),
    PSEND.persistent_with_info("MPI_Psend_init"),
    PRECV.persistent_with_info("MPI_Precv_init"),
    row("MPI_Pready", Class::Begin, Rule::Plain, &[X, X]).recent(),
    row("MPI_Pready_range", Class::Begin, Rule::Plain, &[X, X, X]).recent(),
    row("MPI_Pready_list", Class::Begin, Rule::Plain, &[X, X, X]).recent(),
    row("MPI_Parrived", Class::Poll, Rule::Plain, &[X, X, Flag]).recent(),
    row("MPI_Probe", Class::Receive, Rule::Probe, &[Source, RecvTag, Comm, Status]),
    row("MPI_Iprobe", Class::Poll, Rule::Probe, &[Source, RecvTag, Comm, Flag, Status]).hot(),
    row("MPI_Mprobe", Class::Receive, Rule::Probe, &[Source, RecvTag, Comm, Matched, Status]),
    row("MPI_Improbe", Class::Poll, Rule::Probe, &[Source, RecvTag, Comm, Flag, Matched, Status]),
    row("MPI_Start", Class::Begin, Rule::Activate, &[Requests]),
    row("MPI_Startall", Class::Begin, Rule::Activate, &[Length, Requests]).hot(),
    row("MPI_Wait", Class::Wait, ALL, &[Requests, Status]).hot(),
    row("MPI_Waitall", Class::Wait, ALL, &[Length, Requests, Status]).hot(),
    row("MPI_Waitany", Class::Wait, ANY, &[Length, Requests, Indices, Status]).hot(),
    row("MPI_Waitsome", Class::Wait, SOME, &[Length, Requests, Completed, Indices, Status]),
    row("MPI_Test", Class::Poll, ALL, &[Requests, Flag, Status]).hot(),
    row("MPI_Testall", Class::Poll, ALL, &[Length, Requests, Flag, Status]).hot(),
    row("MPI_Testany", Class::Poll, ANY, &[Length, Requests, Indices, Flag, Status]).hot(),
    row("MPI_Testsome", Class::Poll, SOME, &[Length, Requests, Completed, Indices, Status]),
    row("MPI_Request_get_status", Class::Poll, Rule::Plain, &[X, Flag, X]),
    row("MPI_Request_get_status_all", Class::Poll, Rule::Plain, &[X, X, Flag, X]).recent(),
    row("MPI_Request_get_status_any", Class::Poll, Rule::Plain, &[X, X, X, Flag, X]).recent(),
    row("MPI_Request_get_status_some", Class::Poll, Rule::Plain, &[X, X, Flag, X, X]).recent(),
    row("MPI_Request_free", Class::Local, Rule::FreeRequest, &[Requests]),
    row("MPI_Cancel", Class::Local, Rule::Plain, &[X]),
    row("MPI_Grequest_start", Class::Begin, Rule::Plain, &[X, X, X, X, NewRequest]),
    row("MPI_Grequest_complete", Class::Local, Rule::Plain, &[X]),
    row("MPI_Buffer_detach", Class::Wait, Rule::Plain, &[X, X]).large(),
    row("MPI_Buffer_flush", Class::Wait, Rule::Plain, &[]).recent(),
    row("MPI_Buffer_iflush", Class::Begin, Rule::Plain, &[NewRequest]).recent(),
    row("MPI_Comm_detach_buffer", Class::Wait, Rule::Plain, &[Comm, X, X]).recent().large(),
    row("MPI_Comm_flush_buffer", Class::Wait, Rule::Plain, &[Comm]).recent(),
    row("MPI_Comm_iflush_buffer", Class::Begin, Rule::Plain, &[Comm, NewRequest]).recent(),
    row("MPI_Session_detach_buffer", Class::Wait, Rule::Plain, &[X, X, X]).recent().large(),
    row("MPI_Session_flush_buffer", Class::Wait, Rule::Plain, &[X]).recent(),
    row("MPI_Session_iflush_buffer", Class::Begin, Rule::Plain, &[X, NewRequest]).recent(),
];
