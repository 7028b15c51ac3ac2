//! Builds the preloaded library, which the command embeds so that one binary is the whole product.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Names a library that was built beforehand.
const PREBUILT_VARIABLE: &str = "MPROF_SHIM_LIBRARY";

fn main() {
    println!("cargo::rerun-if-env-changed={PREBUILT_VARIABLE}");
    let library = match env::var_os(PREBUILT_VARIABLE) {
        Some(path) => {
            let path = Path::new(&path).canonicalize().expect("MPROF_SHIM_LIBRARY must name a file");
            println!("cargo::rerun-if-changed={}", path.display());
            path
        }
        None => build_shim(),
    };
    println!("cargo::rustc-env=EMBEDDED_SHIM={}", library.display());
}

/// Stable Cargo cannot depend on another package's `cdylib`, so a second Cargo builds it.
fn build_shim() -> PathBuf {
    let variable = |name| PathBuf::from(env::var_os(name).expect("Cargo sets this variable"));
    let workspace = variable("CARGO_MANIFEST_DIR").join("..");
    let (target, target_directory) = (variable("TARGET"), variable("OUT_DIR").join("shim"));
    for source in ["pmpi-shim", "probe", "record", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    let mut cargo = Command::new(variable("CARGO"));
    cargo.current_dir(&workspace).args(["build", "--package", "mprof-pmpi-shim", "--profile", "shim"]);
    cargo.arg("--target").arg(&target).arg("--target-dir").arg(&target_directory);
    // The outer Cargo holds the lock of its own build directory, and Clippy would build no library.
    cargo.env("CARGO_BUILD_BUILD_DIR", &target_directory);
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CLIPPY_ARGS");
    assert!(cargo.status().expect("cannot start Cargo").success(), "cannot build the preloaded library");
    target_directory.join(target).join("shim/libmprof_shim.so")
}
