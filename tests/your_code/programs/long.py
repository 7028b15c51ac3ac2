"""Works for longer than mprof samples Python at its full rate."""

import time

from mpi4py import MPI  # noqa: F401


def work(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for value in range(20000):
            value *= value


def early():
    work(10)


def late():
    work(4)


early()
late()
