//! The rows for collectives.

use super::kinds::Parameter::*;
use super::kinds::{Parameter, Rule, Shape};
use super::row::{Function, row};
use crate::layers::class::Class;

const EVEN: &[Parameter] = &[SendBuffer, SendCount, SendType, RecvBuffer, RecvCount, RecvType, Comm];
const UNEVEN_IN: &[Parameter] = &[SendBuffer, SendCount, SendType, RecvBuffer, RecvCounts, X, RecvType, Comm];
const UNEVEN: &[Parameter] =
    &[SendBuffer, SendCounts, X, SendType, RecvBuffer, RecvCounts, X, RecvType, Comm];
const TYPED: &[Parameter] =
    &[SendBuffer, SendCounts, X, SendTypes, RecvBuffer, RecvCounts, X, RecvTypes, Comm];

const fn collective(name: &'static str, class: Class, shape: Shape, parameters: &[Parameter]) -> Function {
    let function = row(name, class, Rule::Collective(shape), parameters);
    if function.has(RecvType) || function.has(RecvTypes) { function.large() } else { function }
}

/// Each line gives the blocking, the non-blocking and the persistent form.
macro_rules! in_three_forms {
    ($($name:literal $nonblocking:literal: $class:ident, $shape:ident, $parameters:expr $(, $mark:ident)?;)*) => {
        pub const ROWS: &[Function] = &[$(
            collective(concat!("MPI_", $name), Class::$class, Shape::$shape, $parameters)$(.$mark())?,
            collective("", Class::$class, Shape::$shape, $parameters).nonblocking(concat!("MPI_", $nonblocking)),
            collective("", Class::$class, Shape::$shape, $parameters)
                .persistent_with_info(concat!("MPI_", $name, "_init")),
        )*];
    };
}

in_three_forms! {
    "Barrier" "Ibarrier": Barrier, Barrier, &[Comm], hot;
    "Bcast" "Ibcast": OneToAll, Bcast, &[X, Count, Type, Root, Comm], hot;
    "Reduce" "Ireduce": AllToOne, Reduce, &[X, X, Count, Type, X, Root, Comm], hot;
    "Allreduce" "Iallreduce": AllToAll, Allreduce, &[X, X, Count, Type, X, Comm], hot;
    "Scan" "Iscan": Partial, Allreduce, &[X, X, Count, Type, X, Comm];
    "Exscan" "Iexscan": Partial, Exscan, &[X, X, Count, Type, X, Comm];
    "Gather" "Igather": AllToOne, Gather, &[SendBuffer, SendCount, SendType, RecvBuffer, RecvCount, RecvType, Root, Comm];
    "Gatherv" "Igatherv": AllToOne, Gather, &[SendBuffer, SendCount, SendType, RecvBuffer, RecvCounts, X, RecvType, Root, Comm];
    "Scatter" "Iscatter": OneToAll, Scatter, &[SendBuffer, SendCount, SendType, RecvBuffer, RecvCount, RecvType, Root, Comm];
    "Scatterv" "Iscatterv": OneToAll, Scatter, &[SendBuffer, SendCounts, X, SendType, RecvBuffer, RecvCount, RecvType, Root, Comm];
    "Reduce_scatter" "Ireduce_scatter": AllToAll, ReduceScatter, &[X, X, RecvCounts, RecvType, X, Comm];
    "Reduce_scatter_block" "Ireduce_scatter_block": AllToAll, ReduceScatter, &[X, X, RecvCount, RecvType, X, Comm];
    "Allgather" "Iallgather": AllToAll, Allgather, EVEN;
    "Allgatherv" "Iallgatherv": AllToAll, Allgather, UNEVEN_IN;
    "Alltoall" "Ialltoall": AllToAll, Alltoall, EVEN;
    "Alltoallv" "Ialltoallv": AllToAll, Alltoall, UNEVEN;
    "Alltoallw" "Ialltoallw": AllToAll, Alltoall, TYPED;
    "Neighbor_allgather" "Ineighbor_allgather": Partial, NeighborAllgather, EVEN;
    "Neighbor_allgatherv" "Ineighbor_allgatherv": Partial, NeighborAllgather, UNEVEN_IN;
    "Neighbor_alltoall" "Ineighbor_alltoall": Partial, NeighborAlltoall, EVEN;
    "Neighbor_alltoallv" "Ineighbor_alltoallv": Partial, NeighborAlltoall, UNEVEN;
    "Neighbor_alltoallw" "Ineighbor_alltoallw": Partial, NeighborAlltoall, TYPED;
}
