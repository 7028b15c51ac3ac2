"""Works between system calls, while its keeper must wait for the CPU in a share of the samples."""

import os
import subprocess
import sys
import time
from pathlib import Path

from mpi4py import MPI  # noqa: F401

LATE_SHARE = float(sys.argv[1])


def is_keeper(process):
    try:
        return (process / "comm").read_text() == "mprof-keeper\n" and any(
            os.readlink(link) == f"/proc/{os.getpid()}/mem" for link in (process / "fd").iterdir()
        )
    except OSError:
        return False


def work(seconds, keeper):
    start, policy = time.thread_time(), os.SCHED_OTHER
    while (spent := time.thread_time() - start) < seconds:  # a system call
        # A process of this policy does not take the CPU from another when it wakes.
        wanted = os.SCHED_BATCH if spent % 0.04 < 0.04 * LATE_SHARE else os.SCHED_OTHER
        if wanted != policy:
            policy = wanted
            os.sched_setscheduler(keeper, policy, os.sched_param(0))
        sum(value * value for value in range(10000))  # the work


keepers, deadline = [], time.monotonic() + 20
while not keepers and time.monotonic() < deadline:
    keepers = [int(process.name) for process in Path("/proc").glob("[0-9]*") if is_keeper(process)]
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
# Only beside a process of its own session does a system call end the rank's turn on every system.
with subprocess.Popen(["nice", "-n", "19", "timeout", "60", "sh", "-c", "while :; do :; done"]) as rival:
    work(3.0, keepers[0])
    rival.terminate()
