"""Rank 0 sends an object to rank 1 four times, and prints the size of its pickle."""

from mpi4py import MPI

comm = MPI.COMM_WORLD
parcel = {"step": 7, "values": list(range(300))}

if comm.rank == 0:
    print(len(MPI.pickle.dumps(parcel)))
    for _ in range(3):
        comm.send(parcel, 1)  # the send
    comm.isend(parcel, 1).wait()
else:
    for _ in range(3):
        assert comm.recv() == parcel
    assert comm.irecv().wait() == parcel
