//! OpenCL, on PoCL.

use super::{profile, program, source};
use crate::compute_parts::{assert_near, figures};
use crate::support::{Fields, Mpi, Profiled, line_of};
use crate::tracing::{FORMATS, Timeline};

fn binary() -> std::path::PathBuf {
    program("opencl.c").flags(["-lOpenCL"]).build()
}

fn run(options: &[&str], ranks: u32, mode: &str) -> Profiled {
    profile(options, ranks, |command| command.arg(binary()).arg(mode))
}

#[test]
fn kernels_copies_and_waits_are_what_the_program_measures() {
    let Profiled { report, output, scratch } = run(&["--trace"], 1, "timed");
    let (measured, spin) = (figures(&output.stdout), report.row("kernels", "name", "spin"));
    assert_eq!((spin.int("calls"), report.row("kernels", "name", "clear").int("calls")), (10, 300));
    assert!(
        (spin.float("time_s.total") / measured["kernel_s"] - 1.0).abs() < 0.001,
        "{spin} for {measured:?}"
    );
    for (direction, expected) in
        [("to_device", [1, 1000]), ("on_device", [1, 512]), ("to_host", [2, 2000 + 16 * 4 * 2])]
    {
        let copies = report.row("gpu_copies", "direction", direction);
        assert_eq!([copies.int("calls"), copies.int("bytes")], expected, "{direction}");
    }

    let line = line_of(source("opencl.c"), "// the wait");
    let waits = report.rows("paths", "function", "clFinish");
    let wait = waits.iter().find(|path| path["line"] == line).unwrap();
    assert_eq!((wait.int("calls"), wait.text("layer")), (10, "opencl"));
    assert_near("clFinish", wait.float("time_s.total"), measured["wait_s"]);
    assert_near(
        "the build",
        report.row("paths", "function", "clBuildProgram").float("time_s.total"),
        measured["build_s"],
    );
    let (gpu_s, wall_s) = (report.float("ranks.0.compute_parts.gpu_s"), report.float("job.wall_s"));
    assert!(
        measured["wait_s"] - 0.02 <= gpu_s && gpu_s <= wall_s - measured["build_s"] + 0.02,
        "{gpu_s} for {measured:?}"
    );
    assert!(
        report.float("efficiency.gpu") >= 0.999 * measured["kernel_s"] / wall_s,
        "{}",
        report["efficiency"]
    );
    assert!(report.findings("leaked_handles").is_empty() && report.list("gpu_errors").is_empty(), "{output}");

    for format in FORMATS {
        let timeline = Timeline::of(&scratch, format, &[]);
        let (kernels, waits) = (timeline.slices("spin"), timeline.slices("clFinish"));
        assert_eq!((kernels.len(), timeline.slices("copy to host").len()), (10, 2), "{format}");
        assert!(kernels[0].text("track").contains(spin.text("device")), "{format}: {}", kernels[0]);
        assert!(waits.len() > kernels.len(), "{format}");
        // Each ends before the wait for it does. The first wait came before any kernel.
        for (kernel, (before, wait)) in kernels.iter().zip(waits.iter().zip(&waits[1..])) {
            assert!(
                before.int("end") <= kernel.int("start") && kernel.int("end") <= wait.int("end"),
                "{kernel} {wait}"
            );
        }
    }
}

#[test]
fn the_program_sees_the_queues_that_it_asked_for() {
    let job = run(&[], 1, "queues");
    let alone = job.scratch.mpirun(Mpi::open_mpi(), 1).env("POCL_CACHE_DIR", job.scratch.join("kernels"));
    assert_eq!(job.output.stdout, alone.arg(binary()).arg("queues").succeeds().stdout);
    assert_eq!(job.output.stdout.matches(" -7\n").count(), 3, "{}", job.output);
    let kernel = job.report.row("kernels", "name", "clear");
    assert!(kernel.int("calls") == 4 && !job.report.warns_of("OpenCL"), "{}", job.output);
}

#[test]
fn failed_calls_leaks_and_a_shared_device_are_named() {
    let Profiled { report, output, .. } = run(&[], 2, "careless");
    for (function, error, calls) in
        [("clSetKernelArg", "CL_INVALID_ARG_INDEX", 6), ("clCreateBuffer", "CL_INVALID_BUFFER_SIZE", 2)]
    {
        let row = report.row("gpu_errors", "function", function);
        assert_eq!((row.text("error"), row.int("calls")), (error, calls));
    }
    assert_eq!(
        report.row("paths", "function", "clSetKernelArg").int("line"),
        line_of(source("opencl.c"), "// fails")
    );
    assert!(report.warns_of("8 calls of OpenCL failed"), "{output}");
    let leaks = report.findings("leaked_handles")[0].text("headline");
    assert!(leaks.contains("each left 1 OpenCL buffer and 5 OpenCL events"), "{leaks}");
    assert_eq!((report.list("devices").len(), report.at("devices.0.ranks")), (1, &serde_json::json!([0, 1])));
}

#[test]
fn a_backlog_loses_no_time_and_a_release_by_a_librarys_destructor_is_no_leak() {
    let library = program("late_release.c").flags(["-lOpenCL"]).shared("liblate.so").build();
    let binary = program("opencl.c").flags(["-lOpenCL", "-Wl,--no-as-needed"]).flags([library]).build();
    let Profiled { report, output, .. } = profile(&[], 1, |command| command.arg(binary).arg("backlog"));
    assert_eq!(report.row("kernels", "name", "clear").int("calls"), 68_000);
    assert!(!report.warns_of("waiting at once") && report.findings("leaked_handles").is_empty(), "{output}");
}

#[test]
fn an_idle_device_and_costly_copies_are_found() {
    let (lazy, copying) = (run(&[], 1, "lazy"), run(&[], 1, "copying"));
    let idle = lazy.report.findings("gpu_idle");
    assert!(idle.len() == 1 && idle[0].text("evidence").contains("lazy"), "{}", lazy.output);
    let copies = copying.report.findings("gpu_copies");
    let place = format!("opencl.c:{}", line_of(source("opencl.c"), "// the copy"));
    assert!(copies.len() == 1 && copies[0].text("evidence").contains(&place), "{}", copying.output);
    assert!(
        lazy.report.findings("gpu_copies").is_empty() && lazy.report.findings("idle_threads").is_empty(),
        "{}",
        lazy.output
    );
}

#[test]
fn clpeak_runs_and_its_kernels_are_named() {
    let preload =
        format!("LD_PRELOAD=$LD_PRELOAD:{}", program("as_rank.c").shared("libas_rank.so").build().display());
    let job = profile(&[], 1, |command| {
        command.args(["sh", "-c", &format!("{preload} exec clpeak --kernel-latency")])
    });
    assert!(job.output.stdout.contains("Kernel launch latency"), "{}", job.output);
    let kernel = job.report.row("kernels", "name", "global_bandwidth_v1_local_offset");
    assert_eq!(
        kernel.int("calls"),
        job.report
            .rows("paths", "function", "clEnqueueNDRangeKernel")
            .iter()
            .map(|path| path.int("calls"))
            .sum::<u64>()
    );
}
