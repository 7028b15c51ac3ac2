"""Spends known CPU time on known lines, and calls MPI along known paths."""

import threading
import time
import zlib

from mpi4py import MPI

NOISE = bytes((index * index >> 3) % 251 for index in range(1 << 16))


def loop(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(value * value for value in range(20000))  # pure Python


def größe(seconds):
    # A new compressor for each call would spend its time on page faults, which have no samples.
    compressor = zlib.compressobj(9)
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        compressor.compress(NOISE)  # compiled code


def key(seconds):
    loop(seconds)
    return 0


def helper():
    loop(1.0)


def meet():
    MPI.COMM_WORLD.Barrier()


def twice():
    meet()
    meet()


def main():
    loop(0.6)  # called directly
    größe(0.5)
    sorted([0.4], key=key)
    thread = threading.Thread(target=helper)
    thread.start()
    thread.join()
    for _ in range(100):
        twice()
        meet()
    import imported  # noqa: F401


main()
