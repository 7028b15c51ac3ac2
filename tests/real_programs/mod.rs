//! Whole applications under mprof: LAMMPS, HPC Challenge and the example solver.

use std::collections::BTreeMap;

use crate::outside_mpi::missed;
use crate::support::{Fields, Mpi, Scratch, in_repository, line_of};

#[test]
fn lammps_has_the_counts_that_other_profilers_agree_on() {
    let input = "/usr/share/lammps/examples/melt/in.melt";
    let job = Mpi::open_mpi().profile(4, "lmp", &["-in", input, "-log", "none"]);
    let report = &job.report;
    assert!(job.output.stdout.contains("Total wall time"), "{}", job.output);
    assert!(!report.warns_of(missed::WARNING), "{}", job.output);

    assert_eq!(report.counts("MPI_Send"), [8136, 120_263_040, 0]);
    assert_eq!(report.counts("MPI_Irecv"), [8136, 0, 120_263_040]);
    assert_eq!(report.counts("MPI_Wait"), [8136, 0, 0]);
    assert_eq!(report.counts("MPI_Sendrecv"), [312, 1248, 1248]);
    let collectives = ["MPI_Allreduce", "MPI_Bcast", "MPI_Barrier", "MPI_Reduce", "MPI_Scan"];
    assert_eq!(collectives.map(|name| report.calls(name)), [360, 256, 20, 12, 4]);

    let sum = |column: usize| report.traffic().values().map(|pair| pair[column]).sum::<u64>();
    assert_eq!([sum(0), sum(1)], [8136 + 312, 120_263_040 + 1248]);
    let is_halo = |site: &&serde_json::Value| site.text("caller").starts_with("LAMMPS_NS::CommBrick::");
    assert!(report.sites("MPI_Send").iter().all(is_halo), "{:?}", report.sites("MPI_Send"));
}

#[test]
fn hpcc_passes_its_own_checks() {
    let scratch = Scratch::new();
    // One value a line: a matrix of order 200, in blocks of 40, on a grid of 2 by 2, and the usual algorithms.
    let input =
        "title title HPL.out 8 1 200 1 40 0 1 2 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 - 0 - ";
    scratch.write("hpccinf.txt", input.replace(' ', "\n"));
    scratch.mprof(["-o", "out"]).launch(Mpi::open_mpi(), 4).arg("hpcc").succeeds();

    let results = scratch.read("hpccoutf.txt");
    for line in ["Success=1", "HPL_N=200", "MPIRandomAccess_Errors=0", "PTRANS_residual=0"] {
        assert!(results.lines().any(|result| result == line), "no {line} in {results}");
    }
    assert!(results.contains("PASSED") && !results.contains("FAILED"), "{results}");

    let report = scratch.report("out");
    assert_eq!(report["job"]["complete"], true);
    assert!(!report.warns_of(missed::WARNING), "{:?}", report.warnings());
    // It receives all that it sends.
    let total = |functions: &[&str], column: usize| -> u64 {
        functions.iter().map(|function| report.counts(function)[column]).sum()
    };
    let sent = total(&["MPI_Send", "MPI_Ssend", "MPI_Isend", "MPI_Issend", "MPI_Sendrecv"], 1);
    assert!(sent > 1 << 20);
    assert_eq!(total(&["MPI_Recv", "MPI_Irecv", "MPI_Sendrecv"], 2), sent);
    assert_eq!(report.traffic().values().map(|pair| pair[1]).sum::<u64>(), sent);
}

#[test]
fn the_solver_on_64_ranks_has_exact_counts_and_files_that_h5py_opens() {
    const RANKS: u64 = 64;
    const STEPS: u64 = 20;
    const ROW_BYTES: u64 = 512 * 8;
    let (mpi, source) = (Mpi::open_mpi(), in_repository("examples/solver.c"));
    let solver = mpi.compile(&source).flags(["-lm"]).build();
    let job = mpi.profile(RANKS as u32, solver, &[&STEPS.to_string(), "4"]);
    assert!(job.output.stdout.starts_with("residual after 20 steps on 64 ranks: "), "{}", job.output);

    let (report, calls) = (&job.report, RANKS * STEPS);
    assert_eq!(report.states(), ["finalized"; RANKS as usize]);
    assert_eq!(report.counts("MPI_Isend"), [2 * calls, 2 * calls * ROW_BYTES, 0]);
    assert_eq!(report.counts("MPI_Irecv"), [2 * calls, 0, 2 * calls * ROW_BYTES]);
    assert_eq!(report.counts("MPI_Waitall"), [calls, 0, 0]);
    assert_eq!(report.counts("MPI_Allreduce"), [calls, calls * 8, calls * 8]);
    assert_eq!(report.row("sites", "function", "MPI_Waitall")["line"], line_of(&source, "MPI_Waitall"));

    let neighbours = (0..RANKS).flat_map(|rank| [(rank, (rank + 1) % RANKS), ((rank + 1) % RANKS, rank)]);
    let ring: BTreeMap<_, _> = neighbours.map(|pair| (pair, [STEPS, STEPS * ROW_BYTES])).collect();
    assert_eq!(report.traffic(), ring);

    let read_every_table = "
import h5py, sys
for path in sys.argv[1:]:
    with h5py.File(path) as file:
        sizes = []
        file.visititems(lambda _, item: sizes.append(item[()].size) if hasattr(item, 'shape') else None)
        assert sum(sizes) > 0 and file.attrs['format_version'] >= 1
        print(int(file.attrs['rank']), int(file.attrs['world_size']))
";
    let output = job.scratch.python(read_every_table).args(job.scratch.rank_files("out")).succeeds();
    let mut listed: Vec<&str> = output.stdout.lines().collect();
    listed.sort_by_key(|line| (line.len(), *line));
    assert_eq!(listed, (0..RANKS).map(|rank| format!("{rank} {RANKS}")).collect::<Vec<_>>());
}
