"""Opens a file with parallel HDF5."""

import h5py
from mpi4py import MPI


def save():
    h5py.File("state.h5", "w", driver="mpio", comm=MPI.COMM_WORLD).close()  # the file


save()
