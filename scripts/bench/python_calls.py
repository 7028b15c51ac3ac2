"""Prints the nanoseconds of an MPI call at the top of a script, far down in one, and in code made for that call."""

import sys
import time

from mpi4py import MPI

BATCHES, CALLS = 200, 10000
PATTERNS = {
    "top": ("", "barrier()"),
    "far_down": ("x = 0\n" * 4000, "barrier()"),
    "in_eval": ("", "eval('barrier()')"),
}

for name in sys.argv[1:]:
    before, call = PATTERNS[name]
    calls = CALLS // 10 if "eval" in call else CALLS
    script = f"""{before}
for _ in range({BATCHES}):
    start = clock()
    for _ in range({calls}): {call}
    times.append(clock() - start)"""
    times: list[int] = []
    exec(script, {"barrier": MPI.COMM_SELF.Barrier, "clock": time.perf_counter_ns, "times": times})
    print(f"{name} {min(times) / calls:.1f}\ncalls {BATCHES * calls}")
