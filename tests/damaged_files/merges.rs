//! A merge that fails, is killed or meets another never damages a profile or a rank file.

use std::fs;
use std::path::PathBuf;

use super::{MODEL, assert_lacks};
use crate::large_runs::{Model, generate};
use crate::support::{MPROF, Scratch};

fn contents(files: &[PathBuf]) -> Vec<Vec<u8>> {
    files.iter().map(|file| fs::read(file).unwrap()).collect()
}

fn names_in_run(scratch: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(scratch.join("run")).unwrap().flatten();
    let mut names: Vec<String> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn concurrent_merges_all_succeed_and_readers_see_whole_profiles() {
    let (scratch, model) = (Scratch::new(), Model { ranks: 100, ..MODEL });
    let files = generate(&scratch, "run", model);
    let before = contents(&files);
    scratch.mprof(["merge", "run"]).succeeds();
    let mut merges: Vec<_> = (0..4).map(|_| scratch.mprof(["merge", "run"]).spawn()).collect();
    while !merges.iter_mut().all(|merge| merge.has_ended()) {
        assert_eq!(mprof_store::profile::read(&scratch.join("run/profile.h5")).unwrap().ranks.len(), 100);
    }
    for merge in merges {
        merge.wait().exited_with(0);
    }
    assert_lacks(&scratch.report("run/profile.h5"), model, &[]);
    assert!(contents(&files) == before);
    assert_eq!(names_in_run(&scratch), ["profile.h5", "ranks", "report.html"]);
}

#[test]
fn a_merge_killed_while_writing_leaves_the_profile_whole() {
    let (scratch, model) = (Scratch::new(), Model::new(100));
    let files = generate(&scratch, "run", model);
    let before = contents(&files);
    scratch.mprof(["merge", "run"]).succeeds();

    let is_writing = || names_in_run(&scratch).iter().any(|name| name.ends_with(".tmp"));
    let killed_in_the_act = (0..20).any(|_| {
        let mut merge = scratch.mprof(["merge", "run"]).spawn();
        while !is_writing() && !merge.has_ended() {
            std::thread::yield_now();
        }
        drop(merge);
        is_writing()
    });
    assert!(killed_in_the_act);
    assert_lacks(&scratch.report("run/profile.h5"), model, &[]);
    assert!(contents(&files) == before);

    scratch.mprof(["merge", "run"]).succeeds();
    assert_lacks(&scratch.report("run"), model, &[]);
}

#[test]
fn a_merge_that_runs_out_of_room_says_so_and_keeps_the_old_profile() {
    let scratch = Scratch::new();
    generate(&scratch, "run", MODEL);
    scratch.mprof(["merge", "run"]).succeeds();
    let before = fs::read(scratch.join("run/profile.h5")).unwrap();

    let script = r#"trap '' XFSZ; ulimit -f 8 && exec "$0" merge run"#;
    let output = scratch.command("sh").args(["-c", script, MPROF]).run().exited_with(2);
    assert!(output.stderr.contains("File too large"), "{output}");
    assert!(fs::read(scratch.join("run/profile.h5")).unwrap() == before);
    assert_eq!(names_in_run(&scratch), ["profile.h5", "ranks", "report.html"]);
}
