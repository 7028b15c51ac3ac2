"""Solves Poisson's equation with PETSc. Arguments: the side, the entries to reserve in a row, and the solves."""

import sys

import petsc4py

petsc4py.init(sys.argv)
from petsc4py import PETSc  # noqa: E402

side, reserved, solves = map(int, sys.argv[1:4])
matrix = PETSc.Mat().createAIJ([side * side] * 2, nnz=(reserved, 2))
matrix.setOption(PETSc.Mat.Option.NEW_NONZERO_ALLOCATION_ERR, False)
for row in range(*matrix.getOwnershipRange()):
    matrix[row, row] = 4.0
    for column in row - side, row - 1, row + 1, row + side:
        if 0 <= column < side * side and (abs(column - row) > 1 or column // side == row // side):
            matrix[row, column] = -1.0
matrix.assemble()
solution, source = matrix.createVecs()
source.set(1)
solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setFromOptions()
for _ in range(solves):
    solver.solve(source, solution)
