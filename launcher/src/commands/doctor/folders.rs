//! Looks for files where the loader and the shell would.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

pub fn files_in(directories: impl Iterator<Item = PathBuf>, wanted: impl Fn(&OsStr) -> bool) -> Vec<PathBuf> {
    let entries = directories.flat_map(|directory| fs::read_dir(directory).into_iter().flatten().flatten());
    entries
        .filter(|entry| wanted(&entry.file_name()))
        .map(|entry| entry.path())
        .filter(|path| path.is_file())
        .collect()
}

pub fn directories_of(variable: &str) -> Vec<PathBuf> {
    std::env::var_os(variable).map(|list| std::env::split_paths(&list).collect()).unwrap_or_default()
}

pub fn of_libraries() -> impl Iterator<Item = PathBuf> {
    let beside_programs = directories_of("PATH")
        .into_iter()
        .flat_map(|bin| ["lib", "lib64"].map(|lib| bin.with_file_name(lib)));
    let system = [format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH).into()];
    directories_of("LD_LIBRARY_PATH").into_iter().chain(beside_programs).chain(system)
}
