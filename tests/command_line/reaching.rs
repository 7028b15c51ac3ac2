//! Every rank is profiled, however the command line is put together.

use super::steps::{self, assert_counted};
use crate::support::{Family, MPROF, Mpi, Scratch};

#[test]
fn several_programs_are_all_profiled() {
    for mpi in Mpi::all() {
        let (scratch, program) = (Scratch::new(), steps::build(mpi));
        scratch
            .mprof(["-o", "out"])
            .launch(mpi, 1)
            .arg(&program)
            .args([":", "-np", "2"])
            .arg(&program)
            .succeeds();
        assert_counted(&scratch.report("out"), 3);
    }
}

#[test]
fn programs_in_an_app_file_are_all_profiled() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        scratch.install(steps::build(mpi), "steps");
        let (option, preload) = match mpi.family {
            Family::OpenMpi => ("--app", "-x LD_PRELOAD=libm.so.6"),
            _ => ("-configfile", "-env LD_PRELOAD libm.so.6"),
        };
        // Open MPI 5 itself fails on a comment.
        let comment = if mpi.family == Family::OpenMpi { "" } else { "# two programs\n" };
        scratch.write("app", format!("{comment}-np 1 ./steps\n-np 1 {preload} ./steps\n"));
        scratch.mprof(["-o", "out"]).environment_of(mpi).arg(mpi.mpirun()).args([option, "app"]).succeeds();
        assert_counted(&scratch.report("out"), 2);
    }
}

#[test]
fn the_users_own_preloaded_tool_follows_the_shim_and_still_works() {
    for mpi in Mpi::all() {
        let tool = mpi.compile("command_line/programs/other_tool.c").shared("libtool.so").build();
        let tool = tool.to_str().unwrap();
        let assignment = format!("LD_PRELOAD={tool}");
        let ways = match mpi.family {
            Family::OpenMpi => vec![vec!["-x", &assignment], vec![]],
            _ => vec![vec!["-genv", "LD_PRELOAD", tool], vec!["-env", "LD_PRELOAD", tool], vec![]],
        };
        for options in ways {
            let scratch = Scratch::new();
            let command =
                scratch.mprof(["-o", "out"]).env("LD_PRELOAD", if options.is_empty() { tool } else { "" });
            let output = command
                .launch(mpi, 2)
                .args(&options)
                .arg(steps::build(mpi))
                .args(["print", "LD_PRELOAD"])
                .succeeds();
            assert_eq!(output.stdout.matches("the other tool saw a barrier").count(), 2, "{output}");
            assert_eq!(output.stdout.matches(&format!("/libmprof_shim.so:{tool}\n")).count(), 2, "{output}");
            let report = scratch.report("out");
            assert_counted(&report, 2);
            assert_eq!(report.calls("MPI_Barrier"), 2);
        }
    }
}

#[test]
fn ranks_with_no_environment_and_another_directory_are_profiled() {
    let (scratch, mpi) = (Scratch::new(), Mpi::mpich());
    // `-debug` is unknown to mprof, which then cannot see where the program stands.
    for (run, options) in [("known", vec!["-genvnone"]), ("unknown", vec!["-genvnone", "-debug"])] {
        let command = scratch.mprof(["-o", run]).launch(mpi, 2).args(options);
        command
            .args(["-genv", "UCX_TLS", "sm,self", "-genv", "LD_PRELOAD", "libm.so.6", "-wdir", "/"])
            .arg(steps::build(mpi))
            .succeeds();
        assert_counted(&scratch.report(run), 2);
    }
}

#[test]
fn open_mpi_keeps_the_users_own_agent_and_finds_programs_as_before() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    scratch.install(steps::build(mpi), "steps");
    scratch.mprof(["-o", "bare", "timeout", "200"]).launch(mpi, 1).arg("steps").succeeds();
    assert_counted(&scratch.report("bare"), 1);

    let agent = scratch.script("agent", "AGENT=here exec \"$@\"");
    let command = scratch.mprof(["-o", "out"]).launch(mpi, 2).args(["--mca", "orte_fork_agent"]).arg(agent);
    let output = command.args(["./steps", "print", "AGENT"]).succeeds();
    assert_eq!(output.stdout.matches("AGENT=here").count(), 2, "{output}");
    assert_counted(&scratch.report("out"), 2);
}

#[test]
fn an_env_command_before_the_launcher_does_not_displace_mprof() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let agent = scratch.script("agent", "AGENT=here exec \"$@\"");
    let command =
        scratch.mprof(["-o", "out", "env", &format!("OMPI_MCA_orte_fork_agent={}", agent.display())]);
    let command = command.launch(mpi, 2).arg("--index-argv-by-rank").arg(steps::build(mpi));
    let output = command.args(["print", "AGENT"]).succeeds();
    assert_eq!(output.stdout.matches("AGENT=here").count(), 2, "{output}");
    assert_counted(&scratch.report("out"), 2);
}

#[test]
fn an_unknown_launcher_gets_the_environment_and_a_hint() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let launcher = scratch.script("site-launch", &format!("exec {} -np 2 \"$@\"", mpi.mpirun().display()));
    let output = scratch.mprof(["-o", "out"]).arg(launcher).arg(steps::build(mpi)).succeeds();
    assert!(output.stderr.contains("mprof exec"), "{output}");
    assert_counted(&scratch.report("out"), 2);
}

#[test]
fn exec_works_under_any_launcher_and_the_merge_tidies_up() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        let output =
            scratch.mpirun(mpi, 2).args([MPROF, "exec", "-o", "out"]).arg(steps::build(mpi)).succeeds();
        assert_eq!((&*output.stdout, &*output.stderr), ("sum 2\n", ""));
        scratch.mprof(["merge", "out"]).succeeds();
        assert_counted(&scratch.report("out"), 2);
        assert_eq!(steps::names_in(scratch.join("out")), ["profile.h5", "ranks", "report.html"]);
    }
}

#[test]
fn under_exec_one_rank_writes_the_library() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    // Each rank's first writes are slow, so that all arrive before the library is whole.
    let strace =
        ["strace", "-ff", "-y", "-o", "calls", "-e", "write", "-e", "inject=write:delay_enter=300000:when=1"];
    scratch.mpirun(mpi, 4).args(strace).args([MPROF, "exec", "-o", "out"]).arg(steps::build(mpi)).succeeds();
    let logs = steps::names_in(scratch.path()).into_iter().filter(|name| name.starts_with("calls."));
    assert_eq!(logs.filter(|log| scratch.read(log).contains(r#">, "\177ELF"#)).count(), 1);
    assert_counted(&scratch.report("out"), 4);
}

#[test]
fn a_script_that_replaces_the_preloaded_library_is_named() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    scratch.install(steps::build(mpi), "steps");
    scratch.script("before", "export LD_PRELOAD=libm.so.6\nexec \"$@\"");
    scratch.write("site/settings", "# Set by the site\nunset LD_PRELOAD\n");
    scratch.script("around", &format!(". $PWD/site/settings\n{} -np 2 ./steps", mpi.mpirun().display()));
    let launch = || scratch.mprof(["-o", "out"]).launch(mpi, 2);
    let cases = [
        (launch().args(["./before", "./steps"]), "./before replaces LD_PRELOAD in line 2"),
        (launch().args(["env", "LD_PRELOAD=libm.so.6", "./steps"]), "the command replaces LD_PRELOAD"),
        (scratch.mprof(["-o", "out", "./around"]), "site/settings replaces LD_PRELOAD in line 2"),
    ];
    for (command, reason) in cases {
        let output = command.succeeds();
        assert_eq!((output.stdout.as_str(), output.stderr.lines().count()), ("sum 2\n", 1), "{output}");
        assert!(output.stderr.contains(reason), "{output}");
    }
    launch().args(["./steps", ":", "-np", "1", "./before", "./steps"]).succeeds();
    let report = scratch.report("out");
    assert_eq!(report.states(), ["finalized", "finalized", "missing"]);
    assert!(report.warns_of("./before replaces LD_PRELOAD"), "{:?}", report.warnings());
}

#[test]
fn a_launcher_of_another_mpi_is_called_out() {
    for option in ["--sample=off", "--no-merge", "--quiet"] {
        let scratch = Scratch::new();
        let output =
            scratch.mprof([option]).launch(Mpi::open_mpi(), 2).arg(steps::build(Mpi::mpich())).succeeds();
        assert_eq!(output.stdout, "sum 1\nsum 1\n");
        assert_eq!(output.stderr.matches("2 separate jobs of one rank").count(), 1, "{output}");
    }
}

#[test]
fn a_program_built_with_address_sanitizer_still_starts() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    let program =
        mpi.compile("command_line/programs/steps.c").flags(["-fsanitize=address", "-no-pie"]).build();
    scratch.mprof(["-o", "out"]).env("ASAN_OPTIONS", "detect_leaks=0").launch(mpi, 1).arg(program).succeeds();
    assert_counted(&scratch.report("out"), 1);
}

#[test]
fn a_launch_that_loses_the_library_beside_others_is_not_passed_over_in_silence() {
    let (scratch, mpi) = (Scratch::new(), Mpi::open_mpi());
    scratch.install(steps::build(mpi), "steps");
    let launch = format!("{} -np 1 ./steps", mpi.mpirun().display());
    scratch.script("job", &format!("{launch}\nLD_PRELOAD=libm.so.6 {launch}"));
    let output = scratch.mprof(["-q", "-o", "out", "./job"]).succeeds();
    assert!(output.stderr.contains("may have no profile: ./job replaces LD_PRELOAD in line 3"), "{output}");
    assert_counted(&scratch.report("out"), 1);

    // The files are as CMake writes them. No test runs, since `ctest` is a stand-in.
    scratch.install("/bin/true", "bin/ctest");
    scratch.write("CTestTestfile.cmake", "subdirs(\"part\")\n");
    let property = "set_tests_properties([=[a]=] PROPERTIES  ENVIRONMENT \"LD_PRELOAD=libm.so.6\")";
    scratch.write("part/CTestTestfile.cmake", format!("add_test([=[a]=] \"steps\")\n{property}\n"));
    let output = scratch.mprof(["-o", "tests", "bin/ctest"]).succeeds();
    for words in ["part/CTestTestfile.cmake replaces LD_PRELOAD in line 2", "path_list_append"] {
        assert!(output.stderr.contains(words), "{output}");
    }
}
