//! Bad input gets one message with its cause and remedy, before the job starts.

use super::steps::{self, assert_counted, assert_refused, names_in};
use crate::support::{MPROF, Mpi, Scratch};

#[test]
fn a_missing_launcher_or_program_is_refused() {
    let scratch = Scratch::new();
    assert_refused(&scratch.mprof(["mpirun.absent", "-np", "2", "true"]).run(), &["mpirun.absent", "module"]);
    for mpi in Mpi::all() {
        assert_refused(
            &scratch.command(MPROF).launch(mpi, 2).arg("./absent").run(),
            &["./absent", "no such file"],
        );
    }
    assert_refused(&scratch.mprof(["exec", "-o", "out", "./absent"]).run(), &["./absent", "no such file"]);
    assert_eq!(names_in(scratch.path()), [""; 0]);
    scratch.write("text", "");
    assert_refused(&scratch.mprof(["./text"]).run(), &["chmod +x"]);
}

#[test]
fn an_earlier_run_is_never_overwritten() {
    let mpi = Mpi::open_mpi();
    let scratch = mpi.profile(1, steps::build(mpi), &[]).scratch;
    // Even where the tests run in a batch job.
    let again = scratch.command("env").args(["-i", MPROF, "-o", "out", "/bin/echo", "ran"]);
    assert_refused(&again.run(), &["already holds a run", "-o"]);
    assert_refused(&scratch.mprof(["report", "out", "-o", "out/profile.h5"]).run(), &["measurements", "-o"]);
    assert_counted(&scratch.report("out"), 1);
}

#[test]
fn an_output_directory_that_cannot_be_made_is_refused() {
    let scratch = Scratch::new();
    scratch.write("file", "");
    for output in ["file", "file/below"] {
        assert_refused(
            &scratch.mprof(["-o", output, "echo", "ran"]).run(),
            &["cannot write to file", "every node"],
        );
    }
}

#[test]
fn commands_that_read_a_run_say_when_there_is_none() {
    let scratch = Scratch::new();
    scratch.write("empty/notes.txt", "");
    for command in ["merge", "report", "status"] {
        assert_refused(&scratch.mprof([command]).run(), &["no run here"]);
        assert_refused(&scratch.mprof([command, "empty"]).run(), &["empty holds no run"]);
        assert_refused(&scratch.mprof([command, "absent"]).run(), &["absent", "no such file"]);
    }
}

#[test]
fn a_bad_variable_is_refused_by_its_name() {
    for (variable, value, remedy) in [
        ("MPROF_SAMPLE", "yes", "timer"),
        ("MPROF_DISCARD_RANKS", "never", "1 or 0"),
        ("MPROF_TRACE_LIMIT", "1,5G", "500M"),
    ] {
        let output = Scratch::new().mprof(["echo", "ran"]).env(variable, value).run();
        assert_refused(&output, &[variable, value, remedy]);
    }
}

#[test]
fn slips_on_the_command_line_get_the_right_form() {
    let scratch = Scratch::new();
    assert_refused(&scratch.mprof(["reprot", "out"]).run(), &["did you mean `mprof report`"]);
    assert_refused(&scratch.mprof(["-np", "2", "true"]).run(), &["`mprof mpirun -np"]);
    assert_refused(&scratch.mprof(["-q", "merge"]).run(), &["`mprof merge [OPTIONS]"]);
    assert_refused(&scratch.mprof(["--counters", "cylces", "echo", "ran"]).run(), &["cylces", "cycles"]);
    assert_refused(&scratch.mprof(["diff", "after"]).run(), &["two runs"]);
    let queue = scratch.script("bin/sbatch", "echo queued");
    assert_refused(&scratch.mprof([queue]).arg("job.sh").run(), &["inside that script"]);
    for mpi in Mpi::all() {
        let output = scratch.command(MPROF).launch(mpi, 2).args(["--sample", "off", "echo", "ran"]).run();
        assert_refused(&output, &["before the launcher", "`mprof --sample VALUE"]);
    }
    let output = scratch.command(MPROF).launch(Mpi::open_mpi(), 1).args(["echo", "--trace"]).succeeds();
    assert!(output.stdout == "--trace\n" && output.stderr.contains("--trace goes to the job"), "{output}");
}
