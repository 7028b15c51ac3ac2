//! A file of another run is noticed, and lends this one nothing.

use crate::command_line::steps::{self, assert_counted, assert_refused};
use crate::support::{Mpi, Scratch};

#[test]
fn a_manifest_profile_or_trace_of_another_run_is_noticed() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    for run in ["own", "other"] {
        scratch.mprof(["--trace", "-o", run]).launch(mpi, 2).arg(steps::build(mpi)).succeeds();
    }
    let with_foreign = |name: &str| {
        let script = format!("rm -rf out; cp -r own out; rm -r out/{name}; cp -r other/{name} out");
        scratch.command("sh").args(["-ec", &script]).succeeds();
    };
    let warnings_of =
        |text| scratch.report("out").warnings().iter().filter(|said| said.contains(text)).count();

    with_foreign("run.json");
    assert_eq!(warnings_of("run.json is of run"), 1);
    scratch.mprof(["merge", "out"]).succeeds();
    assert_eq!(warnings_of("run.json is of run"), 1);
    assert!(scratch.report("out")["job"]["exit_status"].is_null());

    with_foreign("profile.h5");
    for command in ["report", "merge"] {
        assert_refused(&scratch.mprof([command, "out"]).run(), &["profile.h5 is of run", "move it away"]);
    }
    assert!(scratch.mprof(["timeline", "out"]).succeeds().stderr.contains("profile.h5 is of run"));

    with_foreign("traces");
    scratch.mprof(["merge", "out"]).succeeds();
    assert_eq!(warnings_of("the trace was not used"), 1);
    assert_counted(&scratch.report("out"), 2);
    assert_eq!(scratch.report("out")["job"]["waits_measured"], false);
}
