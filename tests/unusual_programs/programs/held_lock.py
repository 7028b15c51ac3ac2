"""One thread receives while it holds the interpreter's lock, as petsc4py does; the other sends to it."""

import ctypes
import sys
import threading
import time

from mpi4py import MPI

keeping_the_lock = ctypes.PyDLL(MPI.__file__)
comm, byte = (ctypes.c_void_p(MPI._handleof(handle)) for handle in (MPI.COMM_SELF, MPI.BYTE))
may_receive = threading.Semaphore(0)


def receive():
    may_receive.acquire()
    keeping_the_lock.MPI_Recv(None, 0, byte, 0, 0, comm, None)


# The lock then changes hands only when a thread lets go of it.
sys.setswitchinterval(1000)
for _ in range(10):
    receiver = threading.Thread(target=receive)
    receiver.start()
    may_receive.release()
    until = time.monotonic() + 0.02
    while time.monotonic() < until:
        pass
    MPI.COMM_SELF.Send([b"", MPI.BYTE], 0)
    receiver.join()
