"""Makes calls from code that lives for one call, and from far down in a long script."""

import gc
import weakref

from mpi4py import MPI

comm = MPI.COMM_SELF
alive = []
for step in range(600):
    # Each takes the place in memory of the one before, and differs only in its line or its file.
    code = compile("\n" * (step % 3) + "comm.Barrier()", f"généré-{step // 3 % 2}", "exec")
    exec(code)
    alive.append(weakref.ref(code))
    del code
gc.collect()
print(sum(code() is not None for code in alive), "alive")

far_down = "x = 0\n" * 5000 + "for _ in range(10):\n    comm.Bcast(bytearray(1))"
exec(compile(far_down, "long", "exec"))
