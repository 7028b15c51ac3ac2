"""Each rank keeps an HDF5 file open across MPI calls, and reads it back."""

import h5py
from mpi4py import MPI

comm = MPI.COMM_WORLD
name = f"own-{comm.rank}.h5"
with h5py.File(name, "w") as file:
    for step in range(3):
        file[f"step{step}"] = [comm.rank, step]
        comm.Barrier()
    MPI.Finalize()
with h5py.File(name) as file:
    assert len(file) == 3 and file["step2"][1] == 2
