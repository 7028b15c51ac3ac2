"""Fits a linear model with NumPy, with the fault that the argument names."""

import sys

import numpy as np

fault = sys.argv[1]
if fault == "prepare":
    table = np.random.default_rng(0).random((100000, 30))
    np.savetxt("table.txt", table)
    np.save("table.npy", table)
    sys.exit()
if fault == "early":
    table = np.genfromtxt("table.txt")

from mpi4py import MPI  # noqa: E402

world = MPI.COMM_WORLD
if fault != "early":
    read = np.genfromtxt if fault == "text" else np.load
    table = world.bcast(read("table.txt" if fault == "text" else "table.npy") if world.rank == 0 else None)
rows, weights = table[world.rank :: world.size].copy(), np.zeros(30)
square = np.random.default_rng(1).random((300, 300))
for _ in range(300):
    residual = rows @ weights - 1
    weights -= 1e-7 * world.allreduce(rows.T @ residual)
    product = square @ square
    if fault == "pages":
        scratch = np.zeros(4_500_000)
        scratch[::512] = 1
    world.allreduce(sum(abs(value) for value in residual) if fault == "loop" else np.abs(residual).sum())
