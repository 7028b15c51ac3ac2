//! Other tools' annotations, as regions.

use super::{include, nvidia, profile, program, source};
use crate::support::{Build, Fields, Report, venv_python};

fn regions(report: &Report) -> Vec<(&str, u64)> {
    let mut regions = Vec::from_iter(
        report.list("regions").iter().map(|region| (region.text("path"), region.int("calls"))),
    );
    regions.sort_unstable();
    regions
}

#[test]
fn nvtx_roctx_and_caliper_nest_unless_the_user_has_other_plans() {
    let tools = Build::without_mpi(source("other_tools.c")).shared("libtools.so").build();
    let binary = program("ranges.c").flags([include(&nvidia("nvtx/include"))]).flags([&tools]).build();
    let job = profile(&[], 2, |command| command.arg(&binary));
    let expected = [
        ("whöle", 2),
        ("whöle/step", 6),
        ("whöle/step/registered", 6),
        ("whöle/step/registered/amd", 6),
        ("whöle/step/registered/amd/caliper", 6),
    ];
    assert_eq!(regions(&job.report), expected);
    assert!(!job.report.warns_of("unbalanced"), "{}", job.output);

    let job = profile(&[], 1, |command| command.env("NVTX_INJECTION64_PATH", &tools).arg(&binary));
    assert_eq!(
        (&*job.output.stdout, regions(&job.report)),
        ("the user's tool\n", vec![("amd", 3), ("amd/caliper", 3)])
    );
    assert_eq!(
        regions(&profile(&["--layers", "-annotations"], 1, |command| command.arg(&binary)).report),
        []
    );
}

#[test]
fn the_python_packages_of_nvtx_and_itt_make_regions() {
    let script = "import ittapi, nvtx\nfrom mpi4py import MPI\nfor step in range(4):\n    \
        with nvtx.annotate('outer', domain='mine'), ittapi.task('inner', domain='mine'):\n        MPI.COMM_WORLD.Barrier()\n";
    let job = profile(&[], 1, |command| command.arg(venv_python()).args(["-c", script]));
    assert_eq!(regions(&job.report), [("outer", 4), ("outer/inner", 4)]);
}
