//! The shape of the project's own source.

mod imports;
mod modules;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::support::{Fields, Scratch, in_repository};

/// The sets of files that import each other, each file with those of its set that it imports.
fn circles(crate_root: &Path) -> Vec<BTreeMap<PathBuf, BTreeSet<PathBuf>>> {
    let imports = imports::between_files(&modules::read(crate_root));
    let reachable = |from: &PathBuf| {
        let (mut found, mut next) = (BTreeSet::new(), Vec::from_iter(&imports[from]));
        while let Some(file) = next.pop() {
            next.extend(found.insert(file.clone()).then(|| &imports[file]).into_iter().flatten());
        }
        (from.clone(), found)
    };
    let reachable: BTreeMap<_, _> = imports.keys().map(reachable).collect();
    let circle_of = |file: &PathBuf| -> BTreeSet<PathBuf> {
        reachable[file].iter().filter(|other| reachable[*other].contains(file)).cloned().collect()
    };
    let circles: BTreeSet<_> = imports.keys().map(circle_of).filter(|circle| !circle.is_empty()).collect();
    let with_imports = |circle: &BTreeSet<PathBuf>| {
        circle.iter().map(|file| (file.clone(), &imports[file] & circle)).collect()
    };
    circles.iter().map(with_imports).collect()
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let (scratch, mut crates, mut found) = (Scratch::new(), 0, Vec::new());
    for manifest in ["Cargo.toml", "merger/mpi/Cargo.toml"] {
        let cargo = scratch.command(env!("CARGO")).args(["metadata", "--no-deps", "--format-version=1"]);
        let workspace = cargo.arg("--manifest-path").arg(in_repository(manifest)).succeeds().json();
        let targets = workspace.list("packages").iter().flat_map(|package| package.list("targets"));
        for target in targets.filter(|target| target["kind"][0] != "test") {
            crates += 1;
            found.extend(circles(Path::new(target.text("src_path"))));
        }
    }
    let short = |file: &PathBuf| {
        file.strip_prefix(Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap())
            .unwrap_or(file)
            .display()
            .to_string()
    };
    let line = |(file, used): (&PathBuf, &BTreeSet<PathBuf>)| {
        format!("{} uses {}\n", short(file), Vec::from_iter(used.iter().map(short)).join(", "))
    };
    let found: Vec<String> = found.iter().map(|circle| circle.iter().map(line).collect()).collect();
    assert!(
        crates > 10 && found.is_empty(),
        "of {crates} crates, these files form circles:\n\n{}",
        found.join("\n")
    );
}

#[test]
fn circles_are_found_however_they_are_spelled() {
    let root = "mod a; mod b; mod c; pub use a::*; pub use b::Renamed as B; pub struct Root;";
    let cases = [
        (0, "", "use crate::{Root, b::{self, Renamed}};", "use super::*; fn f(r: Root, c: c::C) { r.a() }"),
        (0, "", "use crate::B;", "// crate::A\n const TEXT: &str = \"crate::A\"; #[cfg(test)] use crate::A;"),
        (0, "", "use crate::B;", "#[cfg(test)] mod tests { use crate::A; }"),
        (2, "", "use crate::b::Renamed;", "use super::a::A;"),
        (2, "", "use crate::B;", "fn f() { m!(crate::A) }"),
        (2, "", "use crate::B;", "use crate::*; fn f() { a() }"),
        (2, "", "use crate::B;", "use crate::a as other; mod inner { type T = super::other::A; }"),
        (2, "fn f(_: A) {}", "use crate::Root;", ""),
        (3, "fn f(_: B) {}", "use crate::Root;", "use crate::A;"),
    ];
    for (files_in_circles, in_root, in_a, in_b) in cases {
        let scratch = Scratch::new();
        scratch.write("a.rs", format!("{in_a}\npub struct A; pub fn a() {{}}"));
        scratch.write("b/mod.rs", format!("{in_b}\npub struct Renamed;"));
        scratch.write("c.rs", "pub struct C;");
        let found = circles(&scratch.write("lib.rs", format!("{root} {in_root}")));
        assert_eq!(found.iter().flatten().count(), files_in_circles, "{in_root} | {in_a} | {in_b}");
    }
}
