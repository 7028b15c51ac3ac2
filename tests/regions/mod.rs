//! Regions from every binding, and `MPI_Pcontrol`.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Build, Fields, Mpi, Output, PYTHON, Report, Scratch, in_repository, in_tests};

fn include_bindings() -> String {
    format!("-I{}", in_repository("bindings").display())
}

fn build(name: &str) -> PathBuf {
    Mpi::open_mpi().compile(format!("regions/programs/{name}.c")).flags([include_bindings()]).build()
}

/// Runs one of `cases.c` on one rank.
fn case(options: &[&str], name: &str) -> (Output, Report) {
    let scratch = Scratch::new();
    let command = scratch.mprof(["-o", "out"]).args(options).launch(Mpi::open_mpi(), 1);
    (command.arg(build("cases")).arg(name).run(), scratch.report("out"))
}

fn region<'a>(report: &'a Report, name: &str) -> &'a Value {
    report.row("regions", "name", name)
}

fn numbers(line: &str) -> Vec<f64> {
    line.split_whitespace().map(|word| word.parse().unwrap()).collect()
}

/// Each rank enters one "outer" region, and in it four "inner" ones with a barrier each.
#[track_caller]
fn check_outer_and_inner(report: &Report, ranks: u64) {
    let (outer, inner) = (region(report, "outer"), region(report, "inner"));
    assert_eq!([outer.int("calls"), inner.int("calls")], [ranks, 4 * ranks]);
    let barriers_s = report.function("MPI_Barrier").float("time_s.total");
    for region in [outer, inner] {
        assert!((region.float("mpi_s.total") - barriers_s).abs() < 1e-6, "{region} {barriers_s}");
    }
    assert!(outer.float("time_s.total") > inner.float("time_s.total"));
    assert!(!report.warns_of("unbalanced"));
}

#[test]
fn nested_regions_have_their_times_and_efficiencies() {
    let job = Mpi::open_mpi().profile(2, build("nested"), &[]);
    let own: Vec<_> = job.output.stdout.lines().map(numbers).collect();
    let [working, exchanging] = [1, 2].map(|column| own.iter().map(|rank| rank[column]).sum::<f64>());
    let [main, step, work, exchange] =
        ["main", "step", "work", "exchange"].map(|name| region(&job.report, name));
    assert_eq!([main, step, work, exchange].map(|region| region.int("calls")), [2, 6, 6, 6]);
    assert!(!job.report.warns_of("unbalanced"), "{:?}", job.report.warnings());

    // The program reads its clock inside each region and outside each call, which brackets our figures.
    let time = |region: &Value| region.float("time_s.total");
    let mpi = |region: &Value| region.float("mpi_s.total");
    let slack = 1e-4;
    assert!(time(work) > working - slack && time(exchange) > exchanging - slack);
    assert!(time(work) + time(exchange) < time(step) + slack && time(step) < time(main));
    assert!(time(step) < 1.25 * (working + exchanging), "{step} {working} {exchanging}");
    assert!(
        0.75 * exchanging < mpi(exchange) && mpi(exchange) < exchanging + slack,
        "{exchange} {exchanging}"
    );
    assert_eq!((mpi(work), mpi(step)), (0.0, mpi(exchange)));
    assert_eq!(work.int("time_s.max_rank"), 0);
    assert!((main.float("time_s.max") - job.report.float("job.wall_s")).abs() < slack);

    // One of two ranks does all the work.
    assert!((step.float("efficiency.load_balance") - 0.5).abs() < 0.1, "{step}");
    assert!((work.float("efficiency.communication") - 1.0).abs() < 1e-6, "{work}");
    let parallel = (time(step) - mpi(step)) / 2.0 / step.float("time_s.max");
    assert!((step.float("efficiency.parallel") - parallel).abs() < 1e-6, "{step}");
}

#[test]
fn the_header_works_with_any_compiler_and_does_nothing_without_mprof() {
    let hooks = Build::without_mpi("regions/programs/echo_hooks.c").shared("libecho.so").build();
    let (plain, scoped) = ("<plain></plain>", "<plain></plain><scoped></scoped>");
    let compilers = [
        ("gcc", "c89", plain),
        ("clang", "c89", plain),
        ("g++", "c++98", scoped),
        ("clang++", "c++17", scoped),
    ];
    let scratch = Scratch::new();
    for (compiler, standard, expected) in compilers {
        for position in [["-fPIE", "-pie"], ["-fno-pie", "-no-pie"]] {
            let language = if expected == plain { "c" } else { "c++" };
            let command = scratch.command(compiler).args(["-O2", "-pedantic", "-Wall", "-Wextra", "-Werror"]);
            let command = command.args(position).args([include_bindings(), format!("-std={standard}")]);
            command.args(["-x", language]).arg(in_tests("regions/programs/header_only.c")).succeeds();
            let program = || scratch.command(scratch.join("a.out"));
            assert_eq!(program().succeeds().stdout, "");
            assert_eq!(
                program().env("LD_PRELOAD", &hooks).succeeds().stdout,
                expected,
                "{compiler} {position:?}"
            );
        }
    }
}

#[test]
fn the_fortran_module_needs_only_its_own_source() {
    let (mpi, scratch) = (Mpi::open_mpi(), Scratch::new());
    let strict = ["-std=f2003", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fno-pie", "-c"];
    scratch.command("gfortran").args(strict).arg(in_repository("bindings/mprof.f90")).succeeds();
    let link = scratch.command(mpi.tool("mpif90")).args(["-no-pie", "mprof.o"]);
    link.arg(in_tests("regions/programs/nested.f90")).succeeds();
    assert_eq!(scratch.mpirun(mpi, 1).arg("./a.out").succeeds().stdout, "done\n");
    check_outer_and_inner(&mpi.profile(2, scratch.join("a.out"), &[]).report, 2);
}

#[test]
fn python_regions_end_with_an_exception_too() {
    let (mpi, scratch) = (Mpi::open_mpi(), Scratch::new());
    let run = |command: crate::support::Cmd| {
        let command = command.env("PYTHONPATH", in_repository("bindings/python"));
        command.args([PYTHON, "-B"]).arg(in_tests("regions/programs/nested.py")).succeeds()
    };
    assert_eq!(run(scratch.mpirun(mpi, 1)).stdout, "done\n");
    run(scratch.mprof(["-o", "out"]).launch(mpi, 2));
    check_outer_and_inner(&scratch.report("out"), 2);
}

#[test]
fn kokkos_regions_need_no_change_to_the_program() {
    let flags = ["-O0", "-g0", "-DOMPI_SKIP_MPICXX", "-I/usr/include/trilinos", "-ltrilinos_kokkoscore"];
    let program = Mpi::open_mpi().compile("regions/programs/kokkos.cpp").flags(flags).build();
    let job = Mpi::open_mpi().profile(2, program, &[]);
    assert_eq!(job.output.stdout, "done\ndone\n");
    check_outer_and_inner(&job.report, 2);
}

#[test]
fn unbalanced_regions_give_a_warning() {
    for name in ["stray-end", "skipped-end", "left-open"] {
        let (_, report) = case(&[], name);
        assert!(report.warns_of("unbalanced"), "{name}: {:?}", report.warnings());
        assert_eq!(region(&report, "outer").int("calls"), 1);
    }
}

#[test]
fn a_pause_is_left_out_of_calls_wall_time_and_regions() {
    let (output, report) = case(&[], "pause");
    let own = numbers(&output.stdout);
    let (paused_s, recorded_s) = (own[0], own[1]);
    assert_eq!(report.calls("MPI_Barrier"), 3);
    let reported_s = report.float("ranks.0.paused_s");
    assert!(
        paused_s - 1e-4 < reported_s && reported_s < paused_s + recorded_s + 1e-4,
        "{reported_s} {own:?}"
    );
    assert!(region(&report, "outer").float("time_s.max") < recorded_s + 1e-4);
    assert!(report.float("ranks.0.wall_s") < paused_s);
}

#[test]
fn pcontrol_names_regions_only_on_request() {
    check_outer_and_inner(&case(&["--pcontrol-regions"], "named").1, 1);
    assert!(case(&[], "named").1.list("regions").is_empty());
    // Reading that argument would crash.
    let (output, report) = case(&[], "no-name");
    assert_eq!((output.code, report.calls("MPI_Barrier")), (0, 1));
}

#[test]
fn a_killed_rank_keeps_its_open_region() {
    let (output, report) = case(&[], "killed");
    assert_ne!(output.code, 0);
    assert_eq!(report.states(), ["died"]);
    let (outer, inner) = (region(&report, "outer"), region(&report, "inner"));
    assert_eq!([outer.int("calls"), inner.int("calls")], [1, 1]);
    assert!(outer.float("time_s.max") - inner.float("time_s.max") > 0.199, "{outer}");
}
