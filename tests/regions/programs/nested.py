"""One "outer" region around four "inner" ones with a barrier each; the last ends by an exception."""

import mprof
from mpi4py import MPI


@mprof.region("inner")
def step(number: int) -> None:
    MPI.COMM_WORLD.Barrier()
    if number == 3:
        raise StopIteration


try:
    with mprof.region("outer"):
        for number in range(10):
            step(number)
except StopIteration:
    print("done")
