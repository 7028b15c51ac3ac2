//! The files are plain HDF5 to other tools.

use mprof_store::terms::Line;
use mprof_store::{FORMAT_VERSION, rank};

use super::MODEL;
use crate::large_runs::{Model, generate};
use crate::support::{Scratch, in_repository};

#[test]
fn h5dump_and_pandas_read_every_table() {
    let scratch = Scratch::new();
    let mut files = generate(&scratch, "run", MODEL);
    // One long line among short ones makes the column a variable-length string.
    let mut file = MODEL.rank_file(0);
    file.warnings = (0..20).map(|row| Line { text: "é".repeat(if row == 3 { 5000 } else { row }) }).collect();
    rank::write(&files[0], &file).unwrap();
    scratch.mprof(["merge", "run"]).succeeds();
    files.truncate(1);
    files.push(scratch.join("run/profile.h5"));

    let dump = scratch.command("h5dump").args(&files).succeeds();
    assert!(dump.stderr.is_empty() && dump.stdout.contains(r#""MPI_Allreduce","#), "{}", dump.stderr);
    let code = r#"
import h5py, json, pandas, sys
with h5py.File(sys.argv[1]) as r, h5py.File(sys.argv[2]) as p:
    rank, profile = ({name: pandas.DataFrame(f[name][:]) for name in f} for f in (r, p))
    print(json.dumps({
        "attributes": [r.attrs[name].item() for name in ("format_version", "rank", "world_size")],
        "version": p.attrs["format_version"].item(),
        "state": rank["process"].state[0].decode(),
        "aborted": rank["process"]["abort_code.present"][0].item(),
        "warnings": [text.decode() for text in rank["warnings"].text],
        "calls": [table.calls.sum().item() for table in (rank["slots"], profile["sites"], profile["rank_sites"])],
    }))
"#;
    let calls: u64 = (0..MODEL.sites).map(Model::calls).sum();
    let warnings: Vec<&str> = file.warnings.iter().map(|line| line.text.as_str()).collect();
    let expected = serde_json::json!({
        "attributes": [FORMAT_VERSION, 0, 16], "version": FORMAT_VERSION, "state": "finalized", "aborted": false,
        "warnings": warnings, "calls": [calls, 16 * calls, 16 * calls],
    });
    assert_eq!(scratch.python(code).args(&files).succeeds().json(), expected);
}

#[test]
fn the_python_example_of_the_manual_works() {
    let scratch = Scratch::new();
    generate(&scratch, "results", MODEL);
    scratch.mprof(["merge", "results"]).succeeds();
    let manual = std::fs::read_to_string(in_repository("docs/formats.md")).unwrap();
    let code = manual.split_once("```python\n").unwrap().1.split_once("```").unwrap().0;
    assert!(scratch.python(code).succeeds().stdout.contains("MPI_Allreduce"));
}
