"""Takes every function from the library's own handle, as ctypes does. argv: the library, and its kind."""

import ctypes
import sys

mpi = ctypes.CDLL(sys.argv[1])
if sys.argv[2] == "OpenMpi":
    world = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world"))
else:
    world = ctypes.c_void_p(0x101 if "abi" in sys.argv[1] else 0x44000000)
assert mpi.MPI_Init(None, None) == 0
for _ in range(7):
    assert mpi.MPI_Barrier(world) == 0
assert mpi.MPI_Finalize() == 0
