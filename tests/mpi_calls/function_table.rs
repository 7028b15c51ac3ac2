//! The table of functions against the installed libraries' symbols and headers.

use std::collections::{BTreeMap, BTreeSet};

use mprof_record::layers::mpi::FUNCTIONS;

use super::known::{exports, library_file};
use crate::support::{Build, Cmd, Mpi, Scratch};

const PROBE: &str = "mpi_calls/programs/symbol_probe.c";

/// Every C symbol that the table covers, with its number of parameters.
fn covered() -> BTreeMap<String, usize> {
    let forms = FUNCTIONS.iter().flat_map(|function| {
        let large = function.has_large_form.then(|| format!("{}_c", function.name));
        large.into_iter().chain([function.name.to_owned()]).map(|name| (name, function.arity.into()))
    });
    forms.collect()
}

fn is_left_out(symbol: &str) -> bool {
    let name = symbol.strip_prefix("MPI_").unwrap().trim_end_matches("_c");
    let lines = include_str!("left_out.txt").lines().filter(|line| !line.starts_with('#'));
    name.starts_with("T_")
        || ["_c2f", "_f2c", "_toint", "_fromint"].iter().any(|end| name.ends_with(end))
        || lines.flat_map(str::split_whitespace).any(|listed| listed == name)
}

/// Its C functions; names without a lower-case letter are Fortran's.
fn c_functions(mpi: &Mpi) -> BTreeSet<String> {
    let is_c = |name: &String| name.starts_with("MPI_") && name.contains(char::is_lowercase);
    exports(library_file(mpi)).into_iter().filter(is_c).collect()
}

#[test]
fn every_exported_function_is_in_the_table_or_left_out_by_name() {
    let covered = covered();
    let both: Vec<_> = covered.keys().filter(|name| is_left_out(name)).collect();
    assert!(both.is_empty(), "in the table, yet listed as left out: {both:?}");
    for mpi in Mpi::all() {
        let exported = c_functions(mpi);
        assert!(exported.len() > 400, "{mpi}: {exported:?}");
        let unknown: Vec<_> =
            exported.iter().filter(|f| !covered.contains_key(*f) && !is_left_out(f)).collect();
        assert!(unknown.is_empty(), "{mpi} exports functions that nothing accounts for: {unknown:?}");

        let old = FUNCTIONS.iter().filter(|function| !function.is_recent).map(|function| function.name);
        let absent: Vec<_> = old.filter(|name| !exported.contains(*name)).collect();
        assert!(absent.is_empty(), "{mpi} lacks functions that are not marked as recent: {absent:?}");
    }
}

#[test]
fn rows_have_as_many_parameters_as_the_headers_declare() {
    for mpi in Mpi::all() {
        let preprocess = Cmd::new(mpi.tool("mpicc")).environment_of(mpi).args(["-E", "-P", "-x", "c", "-"]);
        let header = preprocess.stdin("#include <mpi.h>\n").succeeds().stdout.replace(" (", "(");
        let exported = c_functions(mpi);
        for (name, arity) in covered().into_iter().filter(|(name, _)| exported.contains(name)) {
            let (_, rest) =
                header.split_once(&format!(" {name}(")).unwrap_or_else(|| panic!("{mpi}: {name}"));
            let parameters = rest.split_once(')').unwrap().0;
            if !parameters.contains("...") {
                let declared = if parameters == "void" { 0 } else { parameters.split(',').count() };
                assert_eq!(arity, declared, "{mpi}: {name}({parameters})");
            }
        }
    }
}

#[test]
fn a_program_finds_no_function_that_its_library_lacks() {
    let names: Vec<String> = covered().into_keys().flat_map(|name| [format!("P{name}"), name]).collect();
    for mpi in Mpi::all() {
        let probe = mpi.compile(PROBE).flags(["-DWITH_MPI"]).build();
        let bare = Scratch::new().mpirun(mpi, 1).arg(&probe).args(&names).succeeds().stdout;
        assert!(bare.lines().any(|name| name == "MPI_Send"), "{mpi}");
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        assert_eq!(mpi.profile(1, &probe, &names).output.stdout, bare, "{mpi}");
    }
}

#[test]
fn a_program_without_mpi_finds_none_of_the_queries_that_detect_it() {
    let queries = [
        "MPI_Get_version",
        "MPI_Get_library_version",
        "MPI_Abi_get_version",
        "MPI_Initialized",
        "MPI_Finalized",
    ];
    let probe = Scratch::new();
    let command = probe.mprof(["-o", "out"]).arg(Build::without_mpi(PROBE).build());
    // MPI_Init shows that the shim is there.
    assert_eq!(command.args(queries).args(["MPI_Send_c", "MPI_Init"]).succeeds().stdout, "MPI_Init\n");
}
