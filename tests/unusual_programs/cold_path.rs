//! What the shim may take from the application's thread when it meets something for the first time.

use super::{plugin, program};
use crate::support::{Cmd, Mpi, Output, Scratch, in_repository};

const MOST_STACK_BYTES: i64 = 2048;

#[test]
fn first_calls_take_under_2_kib_of_the_stack_and_nothing_from_malloc() {
    let figures = |output: Output| -> Vec<(String, i64, i64)> {
        let row = |line: &str| {
            let words: Vec<_> = line.split(' ').collect();
            (words[0].to_owned(), words[1].parse().unwrap(), words[2].parse().unwrap())
        };
        output.stdout.lines().map(row).collect()
    };
    for mpi in Mpi::all() {
        let header = format!("-I{}", in_repository("bindings").display());
        let words = [program(mpi, "first_calls.c").flags([header]).build(), plugin(mpi)];
        let scratch = Scratch::new();
        // Lazy binding takes kilobytes of the stack, behind which ours could hide.
        let run = |command: Cmd| figures(command.args(["env", "LD_BIND_NOW=1"]).args(&words).succeeds());
        let bare = run(scratch.mpirun(mpi, 1));
        for options in [&["-o", "plain"][..], &["-o", "traced", "--trace"]] {
            let profiled = run(scratch.mprof(options).launch(mpi, 1));
            assert_eq!(profiled.len(), 8, "{mpi}");
            for ((name, bare_stack, bare_allocations), (_, stack, allocations)) in bare.iter().zip(&profiled)
            {
                assert!(stack - bare_stack < MOST_STACK_BYTES, "{mpi} {name}: {profiled:?} against {bare:?}");
                // The library itself allocates when it tells us a new communicator's members.
                assert!(
                    allocations == bare_allocations || name == "split",
                    "{mpi} {name}: {profiled:?} against {bare:?}"
                );
            }
            assert_eq!(scratch.report(options[1]).calls("MPI_Send"), 2, "{mpi}");
        }
    }
}

#[test]
fn a_rank_with_no_memory_left_runs_on_and_admits_what_it_lost() {
    for mpi in Mpi::all() {
        let program = program(mpi, "no_memory.c").flags(["-O0"]).build();
        let few = mpi.profile(1, &program, &["few"]);
        assert_eq!((few.output.stdout.as_str(), few.report.calls("MPI_Send")), ("0 failures\n", 10), "{mpi}");
        for need in ["sites", "requests"] {
            let job = mpi.profile(1, &program, &[need]);
            assert_eq!(job.output.stdout, "0 failures\n", "{mpi} {need}");
            assert!(job.report.warns_of("no memory left"), "{mpi} {need}: {:?}", job.report.warnings());
            assert!(job.report.calls("MPI_Send") >= 10, "{mpi} {need}");
            assert_eq!(job.report.states(), ["finalized"], "{mpi} {need}");
        }
    }
}

#[test]
fn sanitizers_report_nothing_of_ours() {
    // Open MPI has leaks of its own, but it alone makes the thread sanitizer look at the keeper's start.
    for (mpi, sanitizer) in [(Mpi::mpich(), "address"), (Mpi::mpich(), "leak"), (Mpi::open_mpi(), "thread")] {
        let program = mpi
            .compile("unusual_programs/programs/sanitized.c")
            .flags(["-pthread", &format!("-fsanitize={sanitizer}")])
            .build();
        let scratch = Scratch::new();
        let run = |command: Cmd| {
            // Other packages' plug-ins for hwloc leak, and UCX's hooks crash under the thread sanitizer.
            let command = command.env("HWLOC_PLUGINS_PATH", scratch.path()).env("UCX_MEM_EVENTS", "no");
            // That also needs its own layout of the address space.
            command.args(["setarch", "-R"]).arg(&program).run()
        };
        let (bare, profiled) =
            (run(scratch.mpirun(mpi, 1)), run(scratch.mprof(["-q", "-o", "out"]).launch(mpi, 1)));
        assert_eq!((bare.code, bare.stdout.as_str()), (0, "done\n"), "{sanitizer}: {bare}");
        assert_eq!(
            (profiled.code, &profiled.stdout, &profiled.stderr),
            (0, &bare.stdout, &bare.stderr),
            "{sanitizer}"
        );
        assert_eq!(scratch.report("out").calls("MPI_Ssend"), 4 * 50, "{sanitizer}");
    }
}
