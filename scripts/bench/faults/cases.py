"""The jobs, and the faults: each a pair of jobs, with what a true verdict names."""

from dataclasses import dataclass
from pathlib import Path

from .inputs import HERE

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
ENVIRONMENT = {
    "LD_LIBRARY_PATH": str(LIBRARIES / "openblas-pthread"),
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "GMX_MAXBACKUP": "-1",
    "WM_PROJECT_DIR": "/usr/share/openfoam",
}
TWO = "mpirun.openmpi -np 2"
UNBOUND = f"{TWO} --bind-to none"
PYTHON = f"/usr/bin/python3 {HERE}"
SOCKETS = "--mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo"
REFERENCE_BLAS = f"-x LD_LIBRARY_PATH={LIBRARIES}/blas:{LIBRARIES}/lapack"
MDRUN = "gmx_mpi mdrun -notunepme -pin off -s"
ESPRESSO = "pw.x -in silicon.in"
FOAM = "icoFoam -parallel -case"


def lammps(launcher: str = TWO, side: int = 16, dump: str = "none", every: int = 0, late: str = "none") -> str:
    variables = {"side": side, "steps": 300, "dump": dump, "every": every, "late": late}
    return f"{launcher} lmp -log none -in {HERE}/in.melt " + " ".join(f"-var {name} {value}" for name, value in variables.items())


@dataclass(frozen=True)
class Job:
    command: str
    busy_loops: int = 0
    """So many other processes spin beside it."""
    delay_ms: float | None = None
    """With this, it runs on two hosts whose link delays each packet."""


JOBS = {
    "lammps": Job(lammps()),
    "lammps-dump": Job(lammps(dump="dump.txt", every=2)),
    "lammps-gzip": Job(lammps(dump="dump.txt.gz", every=10)),
    "lammps-late": Job(lammps(late="uneven")),
    "lammps-balanced": Job(lammps(late="balanced")),
    "lammps-neighbours": Job(lammps(), busy_loops=2),
    "lammps-link": Job(lammps(f"{TWO} -host a,b", side=8), delay_ms=1),
    "lammps-small": Job(lammps(side=8)),
    **{f"h5py-{way}": Job(f"{TWO} {PYTHON}/checkpoints.py {way}") for way in ["fsync", "plain", "flush", "shared", "strided", "rows"]},
    **{f"numpy-{way}": Job(f"{TWO} {PYTHON}/regression.py {way}") for way in ["text", "early", "loop", "pages", "cured"]},
    "petsc-growing": Job(f"{TWO} {PYTHON}/poisson.py 200 1 1 -ksp_type cg"),
    "petsc-reserved": Job(f"{TWO} {PYTHON}/poisson.py 200 5 1 -ksp_type cg"),
    "petsc-mgs": Job(f"{TWO} {SOCKETS} {PYTHON}/poisson.py 50 5 30 -pc_type jacobi -ksp_gmres_modifiedgramschmidt"),
    "petsc-cgs": Job(f"{TWO} {SOCKETS} {PYTHON}/poisson.py 50 5 30 -pc_type jacobi"),
    "gromacs": Job(f"{TWO} {MDRUN} quiet.tpr"),
    "gromacs-threads": Job(f"mpirun.openmpi -np 1 --bind-to none -x OMP_NUM_THREADS=2 {MDRUN} quiet.tpr"),
    "gromacs-one-core": Job(f"mpirun.openmpi -np 1 --bind-to core -x OMP_NUM_THREADS=2 {MDRUN} quiet.tpr"),
    "gromacs-crowded": Job(f"{UNBOUND} -x OMP_NUM_THREADS=2 {MDRUN} quiet.tpr -nsteps 60"),
    "gromacs-brief": Job(f"{TWO} {MDRUN} quiet.tpr -nsteps 60"),
    "gromacs-often": Job(f"{TWO} {MDRUN} often.tpr"),
    "gromacs-pme-rank": Job(f"{TWO} {MDRUN} quiet.tpr -npme 1"),
    "espresso": Job(f"{TWO} {ESPRESSO} -nk 2"),
    "espresso-blas": Job(f"{TWO} {REFERENCE_BLAS} {ESPRESSO} -nk 2"),
    "espresso-crowded": Job(f"{UNBOUND} -x OPENBLAS_NUM_THREADS=2 {ESPRESSO} -nk 2"),
    "espresso-neighbour": Job(f"{TWO} {ESPRESSO} -nk 2", busy_loops=1),
    **{f"foam-{case}": Job(f"{TWO} {FOAM} {case}") for case in ["quiet", "often", "zipped", "uneven"]},
    "foam-link": Job(f"{TWO} -host a,b {FOAM} quiet", delay_ms=0.05),
}


@dataclass(frozen=True)
class Fault:
    job: str
    cure: str
    kinds: str
    """Any of these is true."""
    place: str
    """A regular expression for what the finding must name."""


FAULTS = [
    Fault("lammps-dump", "lammps", "formatting", "Dump"),
    Fault("lammps-gzip", "lammps", "blocked formatting", "Dump"),
    Fault("lammps-late", "lammps-balanced", "load_imbalance", "PairLJCut"),
    Fault("lammps-neighbours", "lammps", "busy_node", "rank"),
    Fault("lammps-link", "lammps-small", "slow_network", "CommBrick"),
    Fault("h5py-fsync", "h5py-plain", "file_io", r"checkpoints\.py:27"),
    Fault("h5py-flush", "h5py-shared", "file_io", r"checkpoints\.py:25"),
    Fault("h5py-strided", "h5py-rows", "file_io", r"checkpoints\.py:21"),
    Fault("numpy-text", "numpy-cured", "formatting", r"regression\.py:21"),
    Fault("numpy-early", "numpy-cured", "before_init", "MPI_Init"),
    Fault("numpy-loop", "numpy-cured", "interpreter", r"regression\.py:31"),
    Fault("numpy-pages", "numpy-cured", "kernel_time", r"regression\.py:30"),
    Fault("petsc-growing", "petsc-reserved", "memory_churn", r"poisson\.py:17"),
    Fault("petsc-mgs", "petsc-cgs", "collective_latency", "MPI_Allreduce"),
    Fault("gromacs-one-core", "gromacs-threads", "threads_on_one_core", "rank 0"),
    Fault("gromacs-crowded", "gromacs-brief", "oversubscribed", "threads"),
    Fault("gromacs-often", "gromacs", "file_io formatting", "trr|xdr"),
    Fault("gromacs-pme-rank", "gromacs", "load_imbalance", "rank 0"),
    Fault("espresso-blas", "espresso", "slow_library", "zgemm"),
    Fault("espresso-crowded", "espresso", "oversubscribed", "threads"),
    Fault("espresso-neighbour", "espresso", "busy_node", "rank"),
    Fault("foam-often", "foam-quiet", "formatting", "Foam::"),
    Fault("foam-zipped", "foam-quiet", "formatting", "deflate|libz|gz"),
    Fault("foam-uneven", "foam-quiet", "load_imbalance", "Foam::"),
    Fault("foam-link", "foam-quiet", "slow_network", "Foam::"),
]
