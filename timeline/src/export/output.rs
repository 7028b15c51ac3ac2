//! Where an export goes, and the error if it cannot.

use std::path::Path;

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn cannot_write(path: &Path, error: impl std::fmt::Display) -> anyhow::Error {
    anyhow::anyhow!("cannot write {}: {error}; choose another place with -o", path.display())
}
