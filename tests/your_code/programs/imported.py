"""Calls MPI while it is imported."""

from mpi4py import MPI

MPI.COMM_WORLD.Barrier()
