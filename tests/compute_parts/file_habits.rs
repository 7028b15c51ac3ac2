//! The wrappers keep `errno`, and are safe in signal handlers, cancelled threads and forked children.

use super::{figures, file, program};
use crate::support::{Fields, Mpi, Scratch};

#[test]
fn the_program_runs_as_without_them_and_later_calls_still_count() {
    for (flags, options) in
        [(&["-pthread"][..], &["-o", "out"][..]), (&["-pthread", "-fexceptions"], &["-o", "out", "--trace"])]
    {
        let scratch = Scratch::new();
        let output = scratch
            .mprof(options)
            .launch(Mpi::open_mpi(), 1)
            .arg(program("habits.c").flags(flags).build())
            .succeeds();
        let (report, handled) = (scratch.report("out"), figures(&output.stdout)["handled"] as u64);
        assert_eq!(scratch.read("handler").len() as u64, handled);
        assert_eq!(scratch.read("family"), "childparent");
        let written = |name| file(&report, name).int("bytes_written");
        assert_eq!(
            [written("errno"), written("family"), written("last"), report.calls("MPI_Barrier")],
            [1, 6, 3, 1]
        );
        // A handler that interrupts mprof's own few steps goes uncounted.
        assert!((1..=handled).contains(&written("handler")));
        let steps = report.list("io_files").iter().filter(|file| file.text("path").contains("/step"));
        assert_eq!(steps.map(|file| file.int("bytes_written")).sum::<u64>(), 1000);
    }
}
