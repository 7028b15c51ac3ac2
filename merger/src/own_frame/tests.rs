//! The rule, on paths written by hand.

use mprof_store::profile::Stack;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Frames are innermost first, each `function:place@home`. The place is a line where the home has lines.
fn path(text: &str) -> Vec<Location> {
    let frame = |word: &str| {
        let (word, home) = word.split_once('@').unwrap_or((word, "source"));
        let (function, place) = word.rsplit_once(':').unwrap();
        let (object, file) = match home {
            "source" => ("/home/u/solver", "/home/u/solver.c"),
            "built" => ("/home/u/solver", ""),
            "header" => ("/home/u/solver", "/usr/include/boost/mpi/all_reduce.hpp"),
            "program" => ("/usr/bin/solver", ""),
            "library" => ("/usr/lib/libsolve.so.3", ""),
            "spack" => ("/home/u/spack/opt/spack/solve-3/lib/libsolve.so.3", "/tmp/stage/solve.c"),
            "libc" => ("/lib/x86_64-linux-gnu/libc.so.6", "./csu/start.c"),
            "python" => ("/home/u/env/bin/python3.11", "Python/ceval.c"),
            "script" => ("", "/usr/workspace/u/fit.py"),
            "package" => ("", "/home/u/env/lib/python3.11/site-packages/h5py/files.py"),
            "command" => ("", "/home/u/env/bin/solve"),
            _ => panic!("{home}"),
        };
        let place: u32 = place.parse().unwrap();
        let line = if file.is_empty() { 0 } else { place };
        Location {
            function: function.into(),
            file: file.into(),
            line,
            object: object.into(),
            offset: place.into(),
        }
    };
    text.split_whitespace().map(frame).collect()
}

/// What is shown of the first path.
fn shown(paths: &[&str], stacks: &[Stack]) -> String {
    let paths: Vec<_> = paths.iter().map(|text| path(text)).collect();
    let OwnFrame { index, via } =
        Wrappers::of_calls(paths.iter().map(Vec::as_slice), stacks).own_frame(&paths[0]);
    format!("{} {via}", paths[0][index].function).trim().to_owned()
}

#[test]
fn a_packaged_function_without_a_name_gives_way_only_to_its_own_callers_and_wrappers() {
    let named = |paths: &[&str]| {
        let paths: Vec<_> = paths.iter().map(|text| path(text)).collect();
        let index = Wrappers::of_calls(&paths, &[]).telling_index(&paths[0]);
        index.map_or(String::new(), |index| paths[0][index].function.clone())
    };
    assert_eq!(named(&["[a]:1@program advance:2@program main:3@program"]), "advance");
    assert_eq!(named(&["[a]:1@program Solve:2@library advance:3@program"]), "");
    assert_eq!(named(&["main:1@package <module>:8@command"]), "");
    assert_eq!(named(&["[a]:1@program qsort:2@libc advance:3@program"]), "advance");
    let twice =
        ["[a]:1@program advance:2@program main:3@program", "[a]:5@program advance:2@program main:4@program"];
    assert_eq!(named(&twice), "advance");
    let through_copy = ["copy:1@program [a]:2@program main:4@program", "copy:1@program [b]:3@program"];
    assert_eq!(named(&through_copy), "copy");
    let under_timed =
        ["[a]:1@program timed:2@program step:3@program", "[a]:5@program timed:2@program io:4@program"];
    assert_eq!(named(&under_timed), "step");
}

#[test]
fn a_plain_program_keeps_its_sites() {
    assert_eq!(shown(&["halo:1 main:9 start:1@libc"], &[]), "halo");
    assert_eq!(shown(&["halo:1 main:8", "halo:2 main:8", "halo:1 main:9", "halo:2 main:9"], &[]), "halo");
    assert_eq!(shown(&["tree:1 tree:2 main:9", "tree:1 tree:3 main:9", "tree:1 main:9"], &[]), "tree");
    assert_eq!(shown(&["[solver+0x10]:1@built [solver+0x80]:2@built start:1@libc"], &[]), "[solver+0x10]");
}

#[test]
fn wrappers_are_seen_through_however_they_nest() {
    assert_eq!(shown(&["sum:1 cg:5 main:9", "sum:1 norm:7 main:9"], &[]), "cg sum");
    assert_eq!(shown(&["base:1 sum:2 cg:5 main:9", "base:1 sum:2 cg:6 main:9"], &[]), "cg sum");
}

#[test]
fn a_function_that_works_is_no_wrapper() {
    let paths = ["solve:1 main:8", "solve:1 main:9"];
    let stacks = |kernel_s| {
        [(None, "main", 1.0), (Some(0), "solve", 0.0), (Some(1), "kernel", kernel_s)].map(
            |(parent, function, self_s)| Stack {
                parent,
                function: function.into(),
                self_s,
                ..Stack::default()
            },
        )
    };
    assert_eq!([shown(&paths, &stacks(0.5)), shown(&paths, &stacks(0.06))], ["solve", "main solve"]);
}

#[test]
fn headers_libraries_and_packages_are_passed_with_one_caller_too() {
    assert_eq!(shown(&["impl<int>:1@header all_reduce<int>:2@header cg:5 main:9"], &[]), "cg all_reduce");
    let solver = "[a]:1@library Dot:2@library Gram:3@library [b]:4@library Solve:5@library call:6@python \
                  <module>:7@script run:8@python";
    assert_eq!(shown(&[solver], &[]), "<module> Solve > Gram > Dot");
    assert_eq!(shown(&["flush:1@package save:2@script"], &[]), "save flush");
    assert_eq!(shown(&["Dot:1@library cg:2@built main:3@built"], &[]), "cg Dot");
    let with_lines =
        "Dot_MPI:1@spack Dot:2@spack Gram:3@spack Solve_CG:4@spack Solve:5@spack __glue:6@library main:7";
    assert_eq!(shown(&[with_lines], &[]), "main Solve > Gram > Dot");
}

#[test]
fn an_installed_program_is_named_by_its_own_routines() {
    let paths =
        ["reduce:1@library cg:2@library main:4@program", "reduce:1@library cg:3@library main:4@program"];
    assert_eq!(shown(&paths, &[]), "cg reduce");
    assert_eq!(shown(&["scf:1@package main:2@package <module>:8@command"], &[]), "scf");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..ProptestConfig::with_cases(64) })]

    #[test]
    fn the_choice_is_a_frame_of_the_path_whatever_the_order_of_paths(
        texts in prop::collection::vec("([a-e]:[1-3]@(source|library|header|libc) ){0,6}", 1..12)
    ) {
        let paths: Vec<_> = texts.iter().map(|text| path(text)).collect();
        let forwards = Wrappers::of_calls(paths.iter().map(Vec::as_slice), &[]);
        let backwards = Wrappers::of_calls(paths.iter().rev().map(Vec::as_slice), &[]);
        for frames in &paths {
            let own = forwards.own_frame(frames);
            prop_assert_eq!(&own, &backwards.own_frame(frames));
            prop_assert_eq!(frames.get(own.index).map(Origin::of), frames.iter().map(Origin::of).max());
        }
    }
}

#[test]
fn a_project_in_a_software_tree_is_the_users_and_generated_python_is_not() {
    for (object, file, function, expected) in [
        ("/home/u/software/app/build/app", "/home/u/software/app/include/grid.h", "step", Origin::Source),
        ("/home/u/software/app/bin/app", "/home/u/software/app/src/step.c", "step", Origin::Source),
        ("/home/u/software/app/build/app", "/home/u/software/boost/include/mpi.hpp", "sum", Origin::System),
        ("/opt/app/bin/app", "/tmp/stage/step.c", "step", Origin::Installed),
        ("", "<__array_function__ internals>", "sort", Origin::Installed),
        ("", "<string>", "__init__", Origin::Installed),
        ("", "<string>", "<module>", Origin::Source),
    ] {
        let (object, file, function) = (object.into(), file.into(), function.into());
        let frame = Location { object, file, function, line: 1, ..Location::default() };
        assert_eq!(Origin::of(&frame), expected, "{frame:?}");
    }
}
