"""Two methods of one name, a loop in the interpreter's rare branches, and sleeps right after work."""

import time

from mpi4py import MPI  # noqa: F401


def until(seconds):
    end = time.thread_time() + seconds
    return iter(lambda: time.thread_time() >= end, True)


class Heavy:
    def run(self):
        for _ in until(0.8):
            for value in range(20000):  # heavy
                value *= value


class Light:
    def run(self):
        for _ in until(0.4):
            for value in range(20000):  # light
                value *= value


def rare():
    for _ in until(0.5):
        for value in [(1, 2), {"a": 1}] * 1000:
            try:
                del value
                raise KeyError
            except KeyError:
                pass


def nap():
    time.sleep(0.001)


def napping():
    for _ in until(0.5):
        for value in range(20000):
            value *= value
        nap()


Heavy().run()
Light().run()
rare()
napping()
