"""Writes the inputs of each program into the working directory."""

import itertools
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent

SILICON = """&control pseudo_dir='/usr/share/espresso/pseudo', disk_io='none' /
&system ibrav=1, celldm(1)=10.26, nat=8, ntyp=1, ecutwfc=30, nbnd=48 /
&electrons conv_thr=1d-7 /
ATOMIC_SPECIES
Si 28.086 Si.pz-vbc.UPF
K_POINTS automatic
4 4 4 1 1 1
ATOMIC_POSITIONS crystal
"""
WATER = '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n[ system ]\nwater\n[ molecules ]\n'
OUTPUTS = {"quiet": "", "often": "nstxout = 1\nnstvout = 1\nnstfout = 1\n"}

CAVITY = {
    "system/blockMeshDict": """scale 0.1; vertices ((0 0 0) (1 0 0) (1 1 0) (0 1 0) (0 0 .1) (1 0 .1) (1 1 .1) (0 1 .1));
        blocks (hex (0 1 2 3 4 5 6 7) (120 120 1) simpleGrading (1 1 1));
        boundary (lid { type wall; faces ((3 7 6 2)); } walls { type wall; faces ((0 4 7 3) (2 6 5 1) (1 5 4 0)); }
                  sides { type empty; faces ((0 3 2 1) (4 5 6 7)); });""",
    "system/fvSchemes": """ddtSchemes { default Euler; } gradSchemes { default Gauss linear; }
        divSchemes { default Gauss linear; } laplacianSchemes { default Gauss linear orthogonal; }""",
    "system/fvSolution": """solvers { "p.*" { solver PCG; preconditioner DIC; tolerance 1e-5; relTol 0.02; }
        U { solver smoothSolver; smoother symGaussSeidel; tolerance 1e-5; } }
        PISO { nCorrectors 2; nNonOrthogonalCorrectors 0; pRefCell 0; pRefValue 0; }""",
    "constant/transportProperties": "nu 0.01;",
    "0/U": """dimensions [0 1 -1 0 0 0 0]; internalField uniform (0 0 0); boundaryField {
        lid { type fixedValue; value uniform (1 0 0); } walls { type noSlip; } sides { type empty; } }""",
    "0/p": """dimensions [0 2 -2 0 0 0 0]; internalField uniform 0;
        boundaryField { "lid|walls" { type zeroGradient; } sides { type empty; } }""",
}


def run(*command: str | Path) -> None:
    subprocess.run(["timeout", "300", *command], check=True, capture_output=True)


def regression() -> None:
    run("/usr/bin/python3", HERE / "regression.py", "prepare")


def silicon() -> None:
    corners = [corner for corner in itertools.product((0, 0.5), repeat=3) if sum(corner) in (0, 1)]
    atoms = [f"Si {x + shift} {y + shift} {z + shift}\n" for x, y, z in corners for shift in (0, 0.25)]
    Path("silicon.in").write_text(SILICON + "".join(atoms))


def water() -> None:
    Path("topol.top").write_text(WATER)
    run("gmx", "solvate", "-cs", "spc216", "-box", "4", "-p", "topol.top", "-o", "conf.gro")
    for name, output in OUTPUTS.items():
        Path("grompp.mdp").write_text(f"nsteps = 500\ndt = 0.001\ncoulombtype = pme\n{output}")
        run("gmx", "grompp", "-o", name)


def cavity() -> None:
    """A case for each way of writing its results and of sharing out its cells."""
    for case, interval, compression, weights in [
        ("quiet", 1000, "off", "1 1"),
        ("often", 1, "off", "1 1"),
        ("zipped", 2, "on", "1 1"),
        ("uneven", 1000, "off", "7 1"),
    ]:
        files = CAVITY | {
            "system/controlDict": f"""application icoFoam; startFrom startTime; startTime 0; stopAt endTime; endTime 0.02;
                deltaT 0.0002; writeControl timeStep; writeInterval {interval}; writeCompression {compression};
                writePrecision 12;""",
            "system/decomposeParDict": "numberOfSubdomains 2; method manual; coeffs { dataFile owners; }",
        }
        first, second = map(int, weights.split())
        owners = (int(cell >= 120 * 120 * first // (first + second)) for cell in range(120 * 120))
        files["constant/owners"] = f"({' '.join(map(str, owners))})"
        for name, text in files.items():
            kind = {"0/U": "volVectorField", "0/p": "volScalarField", "constant/owners": "labelList"}.get(name, "dictionary")
            path = Path(case, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"FoamFile {{ version 2.0; format ascii; class {kind}; object {path.name}; }}\n{text}\n")
        run("blockMesh", "-case", case)
        run("decomposePar", "-case", case)
