"""Runs the script that the arguments name, and writes its seconds, without those of the imports, to the file `seconds`."""

import runpy
import sys
from pathlib import Path

import h5py  # noqa: F401
from mpi4py import MPI

del sys.argv[0]
MPI.COMM_WORLD.Barrier()
start = MPI.Wtime()
runpy.run_path(sys.argv[0])
if MPI.COMM_WORLD.rank == 0:
    Path("seconds").write_text(str(MPI.Wtime() - start))
