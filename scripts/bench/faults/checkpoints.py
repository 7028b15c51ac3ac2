"""Saves a field through h5py after steps of work, in the manner that the argument names."""

import os
import sys

import h5py
import numpy as np
from mpi4py import MPI

manner, world = sys.argv[1], MPI.COMM_WORLD
field = np.random.default_rng(world.rank).random(1 << 17)
is_shared, is_strided = manner not in ("fsync", "plain"), manner == "strided"
options = {"driver": "mpio", "comm": world} if is_shared else {}
with h5py.File("all.h5" if is_shared else f"rank{world.rank}.h5", "w", **options) as file:
    data = file.create_dataset("u", (field.size // 2, 2 * world.size) if is_strided else (world.size, field.size), "f8")
    for step in range(600):
        world.allreduce(float(np.sin(field).sum()))
        if manner in ("strided", "rows") and step % 100:
            continue
        if is_strided:
            data[:, 2 * world.rank : 2 * world.rank + 2] = field.reshape(-1, 2)
        else:
            data[world.rank] = field
        if manner in ("fsync", "flush"):
            file.flush()
        if manner == "fsync":
            os.fsync(file.id.get_vfd_handle())
