//! OpenSHMEM, under `oshrun`.

use super::{program, source};
use crate::compute_parts::{assert_near, figures};
use crate::support::{Fields, Mpi, Scratch, line_of};
use crate::tracing::{FORMATS, Timeline};

#[test]
fn calls_have_bytes_peers_and_waiting_with_or_without_mpi() {
    let binary = program("one_sided.c").flags(["-loshmem"]).build();
    for mpi_use in ["none", "first", "unstarted"] {
        let (scratch, traces) = (Scratch::new(), mpi_use == "none");
        // With its own hooks on memory, this Open MPI crashes as OpenSHMEM ends, under no tool too.
        let launch = ["-o", "out", "oshrun", "--mca", "memory", "^patcher", "-np", "2"];
        let command = scratch.mprof(traces.then_some("--trace")).args(launch).environment_of(Mpi::open_mpi());
        let output = command.arg(&binary).arg(mpi_use).succeeds();
        let report = scratch.report("out");
        assert_eq!(report.states(), ["finalized"; 2], "{mpi_use}: {output}");
        for (function, counts) in [
            ("shmem_long_put", [1000, 800_000, 0]),
            ("shmem_longdouble_p", [1, 16, 0]),
            ("shmem_double_g", [1, 0, 8]),
            ("shmem_getmem", [1, 0, 24]),
            ("shmem_ctx_long_atomic_add", [1, 8, 0]),
            ("shmem_long_atomic_compare_swap", [1, 8, 8]),
            ("shmem_barrier_all", [4, 0, 0]),
            ("shmem_long_wait_until", [1, 0, 0]),
            ("shmem_double_sum_to_all", [2, 48, 48]),
            ("shmem_broadcast64", [2, 80, 80]),
            ("MPI_Barrier", [0, 0, 0]),
        ] {
            assert_eq!(report.counts(function), counts, "{mpi_use} {function}");
        }
        assert_eq!(
            report.sites("shmem_long_put")[0].int("line"),
            line_of(source("one_sided.c"), "// the put")
        );
        let traffic = &report.list("one_sided_traffic")[0];
        assert_eq!([traffic.int("origin"), traffic.int("target")], [0, 1]);
        assert_eq!(traffic.counted(), [1008, 800_000 + 8 + 16 + 8 + 8 + 8, 8 + 16 + 8 + 24], "{mpi_use}");
        let messages = if traces { vec![] } else { vec![((0, 1), [1, 16]), ((1, 0), [1, 16])] };
        assert_eq!(Vec::from_iter(report.traffic()), messages, "{mpi_use}");

        let line = line_of(source("one_sided.c"), "// the late barrier");
        let late = report.sites("shmem_barrier_all").into_iter().find(|site| site["line"] == line).unwrap();
        let barrier_s = figures(&output.stdout)["barrier_s"];
        assert_near("the barrier", late.float("time_s.total"), barrier_s);
        assert!(
            late.float("wait_s.total") > 0.8 * barrier_s && report.float("ranks.1.mpi_s") >= 0.99 * barrier_s,
            "{late}"
        );
        assert!(report.findings("missed_calls").is_empty(), "{output}");
        for format in FORMATS.into_iter().filter(|_| traces) {
            assert_eq!(Timeline::of(&scratch, format, &[]).slices("shmem_long_put").len(), 1000, "{format}");
        }
    }
}
