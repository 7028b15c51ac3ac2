"""Solves a small system with PETSc, orthogonalising one vector at a time."""

import sys

import petsc4py

petsc4py.init([sys.argv[0], "-pc_type", "jacobi", "-ksp_gmres_modifiedgramschmidt", "-ksp_max_it", "200"])
from petsc4py import PETSc  # noqa: E402

CELLS = 400
matrix = PETSc.Mat().createAIJ([CELLS, CELLS], nnz=(3, 1))
for row in range(*matrix.getOwnershipRange()):
    for column in range(max(row - 1, 0), min(row + 2, CELLS)):
        matrix[row, column] = 2 if row == column else -1
matrix.assemble()


def solve():
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setFromOptions()
    field, source = matrix.createVecs()
    source.set(1)
    solver.solve(source, field)  # the solution


solve()
