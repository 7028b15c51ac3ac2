//! Reports look through wrappers, to the frame that the user would edit.

use super::functions;
use crate::outside_mpi::samplers;
use crate::support::{Fields, Mpi, PYTHON, Scratch, in_tests, line_of};

#[test]
fn every_report_names_the_caller_of_the_wrappers() {
    const SOURCE: &str = "your_code/programs/wrapped.cpp";
    let mpi = Mpi::open_mpi();
    let job = mpi.profile(2, mpi.compile(SOURCE).flags(["-O2", "-lboost_mpi"]).build(), &[]);
    let (late, copy) = (line_of(SOURCE, "the late one"), line_of(SOURCE, "the copy"));
    let named = format!("residual (wrapped.cpp:{late})");

    let path =
        job.report.at(&format!("paths.{}", job.report.row("findings", "kind", "load_imbalance").int("path")));
    let own = &path.list("frames")[path.int("own_frame") as usize];
    assert_eq!((own.text("function"), own.int("line"), path.int("calls")), ("residual", late, 20));
    assert!(path.text("frames.0.file").starts_with("/usr/include/boost/"), "{path}");
    assert!(job.report.row("findings", "kind", "load_imbalance").text("text").contains(&named));

    let summary = job.output.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(summary.contains(&format!("MPI_Allreduce from {named} via global_sum")), "{summary}");
    let hottest = job.report.at("hotspots.0");
    assert!(["memmove", "memcpy"].contains(&hottest.text("function")), "{hottest}");
    assert_eq!((hottest.text("caller"), hottest.int("caller_line")), ("shift", copy));
    assert_eq!(job.report.int("lines.0.line"), copy);

    let compared = job.scratch.mprof(["diff", "out", "out", "--format", "json"]).succeeds().stdout;
    let compared: serde_json::Value = serde_json::from_str(&compared).unwrap();
    let callers: Vec<_> = compared.list("paths").iter().map(|path| path.text("caller")).collect();
    assert!(callers.contains(&"residual") && callers.contains(&"energy"), "{callers:?}");
    let copying = compared.list("hotspots").iter().find(|row| row["name"] == hottest["function"]).unwrap();
    assert_eq!(copying.text("called_from"), format!("shift (wrapped.cpp:{copy})"));

    // Both reductions have one site, so the ten steps and the nine gaps between them are one stretch.
    let site = path.int("site");
    let is_between = |row: &&serde_json::Value| row["after"] == site && row["before"] == site;
    let between: Vec<_> = job.report.list("stretches").iter().filter(is_between).collect();
    assert_eq!((between.len(), between[0].int("count")), (1, 2 * (10 + 9)));
    let parts = job.report.list("path_stretches").iter().filter(|part| part["stretch"] == between[0]["id"]);
    assert_eq!(Vec::from_iter(parts.clone().map(|part| part.int("count"))), [2 * 9, 2 * 10]);
    let sum_s: f64 = parts.map(|part| part.float("time_s.total")).sum();
    assert!((sum_s - between[0].float("time_s.total")).abs() < 1e-6);
}

#[test]
fn in_a_stripped_package_a_hot_function_is_called_from_the_nearest_code_with_a_name() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let flags = ["-s", "-rdynamic", "-fno-optimize-sibling-calls"];
    let program = mpi.compile("your_code/programs/packaged.c").flags(flags).build();
    let installed = scratch.path().join("opt/solver/bin/solver");
    scratch.command("install").arg("-D").args([&program, &installed]).succeeds();
    scratch.mprof(["-o", "out", "--sample", samplers()[0]]).launch(mpi, 1).arg(installed).succeeds();
    let report = scratch.report("out");
    assert_eq!(report.text("hotspots.0.caller"), "advance", "{}", report.at("hotspots.0"));
}

#[test]
fn a_library_is_named_as_the_way_from_a_line_of_python() {
    const SOURCE: &str = "your_code/programs/poisson.py";
    let scratch = Scratch::new();
    let petsc =
        scratch.command("sh").args(["-c", "echo -n /usr/lib/petscdir/petsc3.*/*-real"]).succeeds().stdout;
    let run = scratch.mprof(["-o", "out"]).launch(Mpi::open_mpi(), 2).arg(PYTHON).arg(in_tests(SOURCE));
    run.env("PETSC_DIR", &petsc).env("PYTHONPATH", format!("{petsc}/lib/python3/dist-packages")).succeeds();
    let report = scratch.report("out");
    let paths = report.rows("paths", "function", "MPI_Allreduce");
    let path = paths.into_iter().max_by_key(|path| path.int("calls")).unwrap();
    // Six restarts after 30 vectors, and 20 more: each new one against all before it.
    assert_eq!(path.int("calls"), 2 * (6 * (30 * 31 / 2) + 20 * 21 / 2));
    assert_eq!((path.text("caller"), path.int("line")), ("solve", line_of(SOURCE, "the solution")));
    assert!(path.text("via").contains("GramSchmidt"), "{path}");
    assert!(functions(path).starts_with("<module> > solve > "), "{path}");
}

#[test]
fn a_rank_that_ends_in_its_first_call_through_a_wrapper_shows_who_called_that() {
    let (mpi, scratch) = (Mpi::open_mpi(), Scratch::new());
    scratch
        .mprof(["-o", "out"])
        .launch(mpi, 1)
        .arg(mpi.build("your_code/programs/paths.c"))
        .arg("killed")
        .run();
    let status =
        scratch.mprof(["status", "out"]).run().stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        status.contains("from meet (paths.c:") && status.contains("called from after_jump (paths.c:"),
        "{status}"
    );
}
