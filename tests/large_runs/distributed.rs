//! `mprof-merge-mpi` writes what `mprof merge` writes, whatever the number of workers.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use mprof_store::profile::{Profile, RankSite, Reader};

use super::{Model, assert_counts, generate};
use crate::command_line::steps::{self, skipped_without_root};
use crate::support::{Cmd, Mpi, Scratch};

fn merger(mpi: &Mpi) -> PathBuf {
    mpi.build_package("merger/mpi", "mprof-merge-mpi")
}

fn launch(scratch: &Scratch, mpi: &Mpi, workers: u32, program: &Path) -> Cmd {
    let command = scratch.mpirun(mpi, workers).arg(program);
    match mpi.prefix() {
        Some(prefix) => command.env("LD_LIBRARY_PATH", prefix.join("lib")),
        None => command,
    }
}

/// Removes the results of a merge, so that the next must write its own, and returns all that they hold.
fn take_results(scratch: &Scratch) -> (Profile, Vec<Vec<RankSite>>, String) {
    let reader = Reader::open(&scratch.join("run/profile.h5")).unwrap();
    let (profile, page) = (reader.profile().unwrap(), scratch.read("run/report.html"));
    let rank_sites = profile.ranks.iter().map(|rank| reader.rank_sites(rank).unwrap()).collect();
    ["run/profile.h5", "run/report.html"]
        .iter()
        .for_each(|file| fs::remove_file(scratch.join(file)).unwrap());
    (profile, rank_sites, page)
}

/// Returns what the serial merge prints.
fn assert_equals_serial(scratch: &Scratch, mpi: &Mpi, teams: &[u32]) -> String {
    let program = merger(mpi);
    let printed = scratch.mprof(["merge", "run"]).succeeds().stdout;
    let serial = take_results(scratch);
    for &workers in teams {
        assert_eq!(launch(scratch, mpi, workers, &program).arg("run").succeeds().stdout, printed);
        assert!(take_results(scratch) == serial, "{workers} workers of {mpi}");
    }
    printed
}

#[test]
fn any_number_of_workers_gives_the_serial_result_despite_damaged_files() {
    let scratch = Scratch::new();
    let files = generate(&scratch, "run", Model { sites: 16, ..Model::new(6) });
    fs::write(&files[0], "overwritten").unwrap();
    File::options().write(true).open(&files[4]).unwrap().set_len(3000).unwrap();
    for mpi in Mpi::all() {
        let printed = assert_equals_serial(&scratch, mpi, &[1, 2, 3, 7]);
        assert!(printed.contains("truncated"), "{printed}");
    }
}

/// Its partial results take several messages, and its rows several rounds.
#[test]
fn a_larger_run_gives_the_serial_result() {
    let scratch = Scratch::new();
    generate(&scratch, "run", Model::new(1400));
    assert_equals_serial(&scratch, Mpi::open_mpi(), &[3]);
}

#[test]
fn a_real_traced_run_gives_the_serial_result() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    scratch
        .mprof(["--trace", "--no-merge", "-o", "run"])
        .launch(mpi, 3)
        .arg(mpi.build("samples/ring.c"))
        .succeeds();
    assert_equals_serial(&scratch, mpi, &[2]);
    launch(&scratch, mpi, 2, &merger(mpi)).arg("run").succeeds();
    assert!(take_results(&scratch).0.job.waits_measured);
}

#[test]
fn each_launch_of_a_script_gets_its_profile() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let script = ["--no-merge", "-o", "run", "sh", "-c", r#""$0" -np 3 "$1"; "$0" -np 2 "$1""#];
    scratch.mprof(script).arg(mpi.mpirun()).arg(steps::build(mpi)).succeeds();
    let printed = launch(&scratch, mpi, 2, &merger(mpi)).arg("run").succeeds().stdout;
    for (directory, ranks) in [("run/launch-1", 3), ("run/launch-2", 2), ("run", 2)] {
        steps::assert_counted(&scratch.report(format!("{directory}/profile.h5")), ranks);
    }
    assert_eq!(scratch.mprof(["merge", "run"]).succeeds().stdout, printed);
}

#[test]
fn a_failure_at_any_step_ends_all_workers_with_one_message() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let program = merger(mpi);
    generate(&scratch, "run", Model { sites: 8, ..Model::new(4) });
    fs::create_dir_all(scratch.join("run/profile.h5/in the way")).unwrap();
    scratch.write("junk/ranks/file", "junk");
    let failures: [(&[&str], &str); 5] = [
        (&["--fast", "run"], "--fast"),
        (&["absent"], "absent"),
        (&["junk"], "not an mprof rank file"),
        (&["run", "--run", "other"], "generated"),
        (&["run"], "cannot be written"),
    ];
    for (arguments, cause) in failures {
        let output = launch(&scratch, mpi, 3, &program).args(arguments).run().exited_with(2);
        let messages: Vec<_> =
            output.stderr.lines().filter(|line| line.starts_with("mprof-merge-mpi:")).collect();
        assert!(matches!(messages[..], [message] if message.contains(cause)), "{output}");
    }
}

#[test]
fn two_slurm_nodes_give_the_serial_result() {
    if skipped_without_root() {
        return;
    }
    let (scratch, model) = (Scratch::new(), Model { sites: 16, ..Model::new(40) });
    generate(&scratch, "run", model);
    let printed = scratch.mprof(["merge", "run"]).succeeds().stdout;
    assert_counts(&scratch.report("run"), model, 40);
    let serial = take_results(&scratch);
    for mpi in [Mpi::open_mpi(), Mpi::mpich()] {
        let srun = scratch.in_slurm("srun").args(["-N2", "-n4", "-K", mpi.srun_option()]);
        // One summary shows that these were one job, not four of one worker each.
        assert_eq!(srun.arg(merger(mpi)).arg("run").succeeds().stdout, printed);
        assert!(take_results(&scratch) == serial, "{mpi}");
    }
}
