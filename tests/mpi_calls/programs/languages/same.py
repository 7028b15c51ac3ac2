"""same.c in Python, through mpi4py's buffer calls."""

from array import array

from mpi4py import MPI


def converse(comm: MPI.Comm) -> None:
    integers, gathered = array("i", [0] * 200), array("i", [0] * 200)
    out, into = array("d", [0] * 50), array("d", [0] * 100)
    other = 1 - comm.rank
    for _ in range(10):
        if comm.rank == 0:
            comm.Send(integers[:100], 1, 0)  # the send
        else:
            comm.Recv(integers, 0, 0)
    for _ in range(5):
        receive = comm.Irecv(into, MPI.ANY_SOURCE, 1)  # the receive
        send = comm.Isend(out, other, 1)
        receive.Wait()
        send.Wait()
    comm.Sendrecv(out[:3], other, 2, into, other, 2)

    comm.Bcast(integers[:7], 0)
    sums = array("d", [comm.rank + 1] * 4)
    comm.Allreduce(MPI.IN_PLACE, sums)
    assert sums[3] == 3
    comm.Gather(integers[:2], gathered[:4], 0)
    comm.Alltoall(integers[:6], gathered[:6])  # the collective
    comm.Barrier()


copy = MPI.COMM_WORLD.Dup()
converse(copy)
copy.Free()
