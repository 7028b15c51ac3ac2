//! Programs made of the habits in `programs/habits.h`, run bare and profiled.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{RngSeed, TestRunner};

use super::{plugin, program};
use crate::support::{Mpi, Report, Scratch, in_tests};

const BEFORE_MPI: [&str; 5] =
    ["adopt_orphans", "close_standard_descriptors", "watch_children", "clear_preload", "take_thread_keys"];
const WITHIN_MPI: [&str; 12] = [
    "cancel_a_thread",
    "use_a_small_stack",
    "wait_for_all_children",
    "print_much",
    "call_while_loading",
    "call_while_listing_libraries",
    "look_up_while_listing_libraries",
    "keep_errors_pending",
    "rename_often",
    "call_from_a_deeply_bound_library",
    "churn_communicators",
    "call_within_finalize",
];
/// Makes the program process 1 of a container.
const AS_FIRST_PROCESS: [&str; 5] = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"];

#[derive(Clone, Debug, Default)]
struct Habits<'a> {
    wrapper: &'a [&'a str],
    before: Vec<&'a str>,
    within: Vec<&'a str>,
    status: i32,
}

impl Habits<'_> {
    fn source(&self) -> String {
        let calls =
            |habits: &[&str]| habits.iter().map(|habit| format!("  {habit}();\n")).collect::<String>();
        let (before, within, status) = (calls(&self.before), calls(&self.within), self.status);
        format!(
            "#include <habits.h>\nint main(void) {{\n  begin();\n{before}  start_mpi();\n{within}  end_mpi();\n  return {status};\n}}\n"
        )
    }

    #[track_caller]
    fn assert_unharmed(&self, mpi: &Mpi) -> Report {
        let scratch = Scratch::new();
        let flags = [
            format!("-I{}", in_tests("unusual_programs/programs").display()),
            format!("-DLOADING_LIBRARY={:?}", program(mpi, "loading.c").shared("libloading.so").build()),
            format!("-DPLUGIN_LIBRARY={:?}", plugin(mpi)),
        ];
        let compile =
            scratch.command(mpi.tool("mpicc")).environment_of(mpi).args(["-g", "-pthread", "-o", "habits"]);
        let run_path = mpi.prefix().map(|prefix| format!("-Wl,-rpath,{}/lib", prefix.display()));
        compile.arg(scratch.write("habits.c", self.source())).args(flags).args(run_path).succeeds();

        let bare = scratch.mpirun(mpi, 1).args(self.wrapper).arg("./habits").run().exited_with(self.status);
        let profiled = scratch.mprof(["-o", "out"]).launch(mpi, 1).args(self.wrapper).arg("./habits").run();
        assert_eq!(
            (profiled.code, &profiled.stdout),
            (bare.code, &bare.stdout),
            "{mpi}: {self:?}: {profiled}"
        );

        let sends = bare.stdout.lines().find_map(|line| line.strip_suffix(" sends")?.parse().ok());
        let report = scratch.report("out");
        assert_eq!(Some(report.calls("MPI_Send")), sends, "{mpi}: {self:?}");
        assert_eq!(report.states(), ["finalized"], "{mpi}: {self:?}");
        assert!(!report.warns_of("was full"), "{mpi}: {self:?}: {:?}", report.warnings());
        report
    }
}

#[test]
fn a_program_with_every_habit_is_unharmed() {
    for mpi in Mpi::all() {
        let report = Habits { before: BEFORE_MPI.into(), within: WITHIN_MPI.into(), ..Habits::default() }
            .assert_unharmed(mpi);
        assert_eq!(report.row("communicators", "name", "last")["size"], 1, "{mpi}");
    }
}

#[test]
fn the_first_process_of_a_container_finds_no_child_of_ours() {
    for mpi in Mpi::all() {
        let (before, within) = (vec!["watch_children"], vec!["wait_for_all_children", "use_a_small_stack"]);
        Habits { wrapper: &AS_FIRST_PROCESS, before, within, status: 0 }.assert_unharmed(mpi);
    }
}

#[test]
fn generated_programs_print_and_end_as_they_do_bare() {
    let habits = (
        select(vec![&[][..], &[], &AS_FIRST_PROCESS]),
        subsequence(&BEFORE_MPI, 0..=3).prop_shuffle(),
        prop::collection::vec(select(&WITHIN_MPI), 1..6),
        select(vec![0, 0, 0, 3]),
    );
    for (seed, mpi) in (1..).zip(Mpi::all()) {
        let config = ProptestConfig {
            cases: 6,
            max_shrink_iters: 0,
            failure_persistence: None,
            rng_seed: RngSeed::Fixed(seed),
            ..Default::default()
        };
        let outcome = TestRunner::new(config).run(&habits, |(wrapper, before, within, status)| {
            Habits { wrapper, before, within, status }.assert_unharmed(mpi);
            Ok(())
        });
        outcome.unwrap();
    }
}
