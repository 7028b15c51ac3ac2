//! Libraries that look like MPICH, but have other handles and statuses.

use crate::mpi_calls::library_file;
use crate::support::{Build, Mpi, Scratch};

#[test]
fn a_library_whose_abi_is_only_guessed_is_passed_through() {
    let (mpi, mpich) = (Mpi::mpich(), library_file(Mpi::mpich()));
    let path = format!("-DMPICH_LIBRARY={mpich:?}");
    let variants: [&[&str]; 4] = [
        &["-DPROFILING"],
        &["-DPROFILING", "-DDRAFT", "-Wl,-soname,libmpi_abi.so.0"],
        &["-DPROFILING", "-DDRAFT"],
        &["-Wl,--no-as-needed", mpich.to_str().unwrap()],
    ];
    for flags in variants {
        let library = Build::without_mpi("unusual_programs/programs/translator.c")
            .flags(["-w", &path])
            .flags(flags)
            .shared("libmpi_abi.so.0")
            .build();
        let run_path = format!("-Wl,-rpath,{}", library.parent().unwrap().display());
        let program = Build::without_mpi("unusual_programs/programs/translated.c")
            .flags([library.to_str().unwrap(), &run_path])
            .build();
        let output = Scratch::new().mprof(["-o", "out"]).launch(mpi, 1).arg(program).succeeds();
        assert_eq!(output.stdout, format!("{}\n", 100 * 101 / 2), "{flags:?}");
        assert_eq!(output.stderr.matches("of no kind that mprof knows").count(), 1, "{flags:?}: {output}");
        assert!(!output.stderr.contains("MPI_Waitall"), "{flags:?}: {output}");
    }
}
