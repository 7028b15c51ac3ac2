//! Parallel regions under the runtimes of GCC and LLVM.

use std::path::{Path, PathBuf};

use super::{assert_near, figures, program, source};
use crate::support::{Build, Cmd, Fields, Mpi, Output, PYTHON, Report, Scratch, in_tests, line_of};
use crate::tracing::{FORMATS, Timeline};

const REGIONS: [(&str, u64); 5] =
    [("uneven", 3), ("dynamic", 1), ("tasks", 1), ("barriers", 1), ("critical", 1)];

fn with_clang(scratch: &Scratch) -> PathBuf {
    let compiler = scratch.command(Mpi::open_mpi().tool("mpicc")).env("OMPI_CC", "clang");
    compiler.args(["-g", "-O1", "-fopenmp", "-o", "regions"]).arg(in_tests(source("regions.c"))).succeeds();
    scratch.join("regions")
}

fn run(mprof: Cmd, program: &Path) -> Output {
    let job = mprof.env("OMP_NUM_THREADS", "2").env("OMP_WAIT_POLICY", "passive");
    job.launch(Mpi::open_mpi(), 1).arg(program).succeeds()
}

fn check(report: &Report, output: &Output) {
    let measured = figures(&output.stdout);
    assert_eq!(report.list("parallel_regions").len(), REGIONS.len(), "{}", report["parallel_regions"]);
    for (name, calls) in REGIONS {
        let line = line_of(source("regions.c"), &format!("// {name}"));
        let region = report.list("parallel_regions").iter().find(|region| region["line"] == line);
        let region =
            region.unwrap_or_else(|| panic!("{name} is not at {line}: {}", report["parallel_regions"]));
        assert_eq!((region.text("function"), region.int("calls"), region.int("threads")), ("main", calls, 2));
        assert_near(name, region.float("time_s.total"), measured[&*format!("{name}.time")]);
        assert_near(name, region.float("idle_s.total"), measured[&*format!("{name}.idle")]);
    }
    assert_near("serial time", report.float("ranks.0.serial_s"), measured["serial"]);
    let efficiency = |key| report["efficiency"].float(key);
    assert!((efficiency("hybrid") - measured["hybrid"]).abs() < 0.03, "{}: {output}", report["efficiency"]);
    let factors = ["openmp_serialisation", "openmp_load_balance", "openmp_scheduling"].map(efficiency);
    assert!((factors.iter().product::<f64>() - efficiency("openmp")).abs() < 1e-9);
    let waited_s: f64 =
        report.rows("paths", "function", "omp critical").iter().map(|path| path.float("time_s.total")).sum();
    assert!((0.1..=measured["critical.idle"]).contains(&waited_s), "{waited_s} s: {output}");
    assert!(output.stderr.contains("With threads"), "{output}");
}

#[test]
fn gccs_regions_have_their_lines_times_and_idle_times_and_are_traced() {
    let scratch = Scratch::new();
    let output =
        run(scratch.mprof(["-o", "out", "--trace"]), &program("regions.c").flags(["-fopenmp"]).build());
    check(&scratch.report("out"), &output);
    for format in FORMATS {
        let timeline = Timeline::of(&scratch, format, &[]);
        let name = format!("omp parallel at regions.c:{}", line_of(source("regions.c"), "// uneven"));
        assert_eq!(timeline.slices(&name).len(), 2 * 3, "{format}");
    }
}

#[test]
fn llvms_regions_have_them_too() {
    let scratch = Scratch::new();
    let output = run(scratch.mprof(["-o", "out"]), &with_clang(&scratch));
    check(&scratch.report("out"), &output);
}

#[test]
fn a_tool_that_the_user_has_named_keeps_the_runtime() {
    let (scratch, tool) =
        (Scratch::new(), Build::without_mpi(source("other_tool.c")).shared("libtool.so").build());
    let output = run(scratch.mprof(["-o", "out"]).env("OMP_TOOL_LIBRARIES", tool), &with_clang(&scratch));
    assert!(output.stdout.contains("the user's tool runs"), "{output}");
    assert!(scratch.report("out").list("parallel_regions").is_empty());
}

#[test]
fn a_wheels_renamed_runtime_is_followed() {
    const RENAME: &str = r#"
import sys
for source, copy in zip(sys.argv[1:], ["libgomp-e9.1", "wheel.so"]):
    open(copy, "wb").write(open(source, "rb").read().replace(b"libgomp.so.1", b"libgomp-e9.1"))
"#;
    const USE: &str = "import ctypes, mpi4py.MPI; assert [ctypes.CDLL('./wheel.so').count_threads() for _ in 'abc'] == [2] * 3";
    let scratch = Scratch::new();
    let wheel = Build::without_mpi(source("wheel.c"))
        .flags(["-fopenmp", "-Wl,-rpath,$ORIGIN"])
        .shared("wheel.so")
        .build();
    let runtime = Cmd::new("cc").arg("-print-file-name=libgomp.so.1").succeeds().stdout;
    scratch.python(RENAME).arg(runtime.trim()).arg(wheel).succeeds();
    scratch.mprof(["-o", "out"]).launch(Mpi::open_mpi(), 1).args([PYTHON, "-c", USE]).succeeds();
    let report = scratch.report("out");
    let region = report.row("parallel_regions", "function", "count_threads");
    let line = line_of(source("wheel.c"), "// in the wheel");
    assert_eq!(["line", "calls", "threads"].map(|key| region.int(key)), [line, 3, 2]);
}
