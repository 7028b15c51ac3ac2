//! Finds the file that a word of a command stands for.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::family::is_launcher_name;

pub fn is_path(word: &OsStr) -> bool {
    word.as_bytes().contains(&b'/')
}

/// As a shell does.
pub fn on_path(word: &OsStr) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    which::which_in(word, Some(path), ".").ok()
}

/// Launchers also look in the working directory, and Open MPI first where its `--path` says.
pub fn as_launchers_do(word: &OsStr) -> Option<PathBuf> {
    let preferred =
        std::env::var_os("OMPI_exec_path").and_then(|path| which::which_in(word, Some(path), ".").ok());
    preferred.or_else(|| on_path(word)).or_else(|| on_path(Path::new(".").join(word).as_os_str()))
}

/// Why `word` cannot be run, and what to do about it.
pub fn explain_absence(word: &OsStr) -> String {
    let (path, shown) = (Path::new(word), word.display());
    if path.is_dir() {
        format!("cannot run {shown}: it is a directory; name the program's file")
    } else if path.exists() && on_path(Path::new(".").join(word).as_os_str()).is_some() {
        format!("cannot run {shown}: not found on PATH; write ./{shown} for the file here")
    } else if path.exists() {
        format!("cannot run {shown}: permission denied; make it executable with `chmod +x`")
    } else if is_path(word) {
        format!("cannot run {shown}: no such file; check the path, or build the program first")
    } else if is_launcher_name(word) {
        format!(
            "cannot run {shown}: not found on PATH; load your MPI module, or give the launcher's full path"
        )
    } else {
        format!("cannot run {shown}: not found on PATH; check the name, or give its full path")
    }
}
