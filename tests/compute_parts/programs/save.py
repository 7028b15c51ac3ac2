"""Writes and reads a file, by Python's own means or through HDF5."""

import sys

import h5py
from mpi4py import MPI  # noqa: F401

if sys.argv[1] == "text":
    with open("saved", "w") as file:
        for step in range(30000):
            print(step, file=file)  # writes text
    with open("saved") as file:
        file.readlines()
else:
    with h5py.File("saved", "w") as file:
        file["steps"] = range(30000)  # writes HDF5
    with h5py.File("saved") as file:
        file["steps"][:]
