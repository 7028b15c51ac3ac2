#!/bin/bash
#SBATCH --job-name=solver
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=10
#
# Profiles one job step:  sbatch job.sbatch ./solver [ARG...]
#
# The results go to mprof-PROGRAM-JOBID in the directory that the job was submitted from.
# The merge is left out, so that the allocation ends with the program. Afterwards, on a login node:
#
#   mprof merge
#
# MPICH and its relatives need --mpi=pmi2.
mprof --no-merge srun --mpi=pmix --kill-on-bad-exit "$@"
