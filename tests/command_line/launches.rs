//! One `mprof` before a script with several launches gives a profile for each.

use super::steps::{self, assert_counted, names_in, skipped_without_root};
use crate::support::{Fields, Mpi, Report, Scratch, wait_until};

/// With `./steps`, and a script `./job` in which `$launch N` starts N ranks.
fn prepared(mpi: &Mpi, script: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.install(steps::build(mpi), "steps");
    scratch.script("job", &format!("launch='{} -np'\n{script}", mpi.mpirun().display()));
    scratch
}

/// The run has exactly so many launches.
#[track_caller]
fn reports(scratch: &Scratch, count: usize) -> Vec<Report> {
    let found = names_in(scratch.join("out")).into_iter().filter(|name| name.starts_with("launch-"));
    assert_eq!(found.count(), count);
    (1..=count).map(|number| scratch.report(format!("out/launch-{number}/profile.h5"))).collect()
}

#[test]
fn launches_in_turn_each_get_a_profile_and_a_trace() {
    for mpi in Mpi::all() {
        let script =
            "$launch 2 ./steps a; $launch 2 ./steps b; ./steps c; ./steps d; $launch 3 ./steps e; exit 4";
        let scratch = prepared(mpi, script);
        let output =
            scratch.mprof(["--trace", "-o", "out", "./job"]).environment_of(mpi).run().exited_with(4);
        let expected = [("a", 2), ("b", 2), ("c", 1), ("d", 1), ("e", 3)];
        for ((number, report), (argument, ranks)) in (1..).zip(reports(&scratch, 5)).zip(expected) {
            assert_counted(&report, ranks);
            assert_eq!(report.text("job.program.1"), argument, "{mpi}");
            assert_eq!(report["job"]["waits_measured"], true, "{mpi}: {:?}", report.warnings());
            assert!(report["job"]["exit_status"].is_null() && !report.warns_of("launch"));
            let is_listed = |line: &str| {
                line.split_whitespace().take(4).eq([
                    &*format!("launch-{number}"),
                    "steps",
                    argument,
                    &ranks.to_string(),
                ])
            };
            assert!(output.stderr.lines().any(is_listed), "{output}");
        }
        assert!(!output.stderr.contains("separate jobs"), "{output}");

        for source in ["out", "out/profile.h5"] {
            let last = scratch.report(source);
            assert_counted(&last, 3);
            assert!(last.warns_of("5 launches") && last.int("job.exit_status") == 4, "{:?}", last.warnings());
            scratch.mprof(["report", source, "--rank", "2"]).succeeds();
        }
        assert!(scratch.mprof(["report", "out"]).succeeds().stdout.contains("launch-4"));
        scratch.mprof(["timeline", "out/launch-1", "--ranks", "2"]).run().exited_with(2);
        scratch.mprof(["timeline", "out", "--ranks", "2"]).succeeds();
        scratch.mprof(["diff", "out/launch-1", "out/launch-2"]).succeeds();
        assert!(!scratch.join("out/ranks").exists());
    }
}

#[test]
fn launches_at_once_never_mix_and_a_report_meanwhile_loses_nothing() {
    for mpi in Mpi::all() {
        // Open MPI's launchers race to make a shared directory.
        let script = "for name in a b; do mkdir $name; OMPI_MCA_orte_tmpdir_base=$PWD/$name $launch 2 ./steps hold $name & done
                      wait; ./steps";
        let scratch = prepared(mpi, script);
        let mut job = scratch.mprof(["-q", "--trace", "-o", "out", "./job"]).environment_of(mpi).spawn();
        job.wait_for_stdout("holding", 2);
        wait_until("all ranks' files", || scratch.rank_files("out").len() == 4);
        let status = scratch.mprof(["status", "out", "--format", "json"]).succeeds().json();
        assert_eq!(status.int("job.ranks_recorded"), 2);
        let readers = [(); 3].map(|()| scratch.mprof(["report", "out"]).spawn());
        readers.into_iter().for_each(|reader| _ = reader.wait().exited_with(0));
        assert!(reports(&scratch, 2).iter().all(|report| report.states() == ["snapshot"; 2]));

        scratch.write("release", "");
        assert_eq!(job.wait().exited_with(0).stderr, "");
        for (number, report) in (1..).zip(&reports(&scratch, 3)[..2]) {
            assert_counted(report, 2);
            assert_eq!(report.states(), ["finalized"; 2]);
            assert_eq!(report["job"]["waits_measured"], true, "{:?}", report.warnings());
            for file in scratch.rank_files(format!("out/launch-{number}")) {
                assert_eq!(
                    mprof_store::rank::read(&file).unwrap().command[2].text,
                    report.text("job.program.2")
                );
            }
        }
    }
}

#[test]
fn a_later_merge_separates_launches_and_a_failed_one_spoils_no_other() {
    let scratch = prepared(Mpi::open_mpi(), "$launch 2 ./steps abort; ./steps; ./steps");
    scratch.mprof(["--no-merge", "-o", "out", "./job"]).succeeds();
    assert_eq!(names_in(scratch.join("out")), ["ranks", "run.json"]);
    for _ in 0..2 {
        let output = scratch.mprof(["merge", "--discard-ranks", "out"]).succeeds();
        assert!(
            output.stdout.contains("3 launches")
                && output.stderr.contains("launch-1: the rank files are kept")
        );
        let complete =
            reports(&scratch, 3).iter().map(|report| report["job"]["complete"] == true).collect::<Vec<_>>();
        assert_eq!(complete, [false, true, true]);
    }
    assert_eq!(names_in(scratch.join("out/launch-2")), ["profile.h5", "report.html", "run.json"]);
    assert_counted(&scratch.report("out"), 1);
}

#[test]
fn steps_and_programs_of_a_batch_script_each_get_a_profile() {
    if skipped_without_root() {
        return;
    }
    let mpi = Mpi::mpich();
    let step = "srun --mpi=pmi2 -N2 -n2 --overlap";
    let scratch =
        prepared(mpi, &format!("{step} ./steps & {step} ./steps; wait; ./steps; ./steps; $launch 2 ./steps"));
    let job = scratch.in_slurm("salloc").args(["-N2", "-n2", crate::support::MPROF, "-o", "out", "./job"]);
    job.succeeds();
    for (report, ranks) in reports(&scratch, 5).iter().zip([2, 2, 1, 1, 2]) {
        assert_counted(report, ranks);
        assert!(!report.warns_of("launch"), "{:?}", report.warnings());
    }
}
