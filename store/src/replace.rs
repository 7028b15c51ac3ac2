//! Files that get their name only when complete, so that nobody needs a lock or sees half of one.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Problem, Result};

const PREFIX: &str = ".mprof-";
const SUFFIX: &str = ".tmp";
/// A temporary file untouched for this long has lost its writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// A file being written under a temporary name. Dropped before `commit`, it is removed.
#[derive(Debug)]
pub struct Replacement {
    file: File,
    temporary: Option<PathBuf>,
    target: PathBuf,
}

impl Replacement {
    pub fn create(target: &Path) -> io::Result<Self> {
        // Random, since process ids repeat across the nodes that share a directory.
        let unique = RandomState::new().hash_one(std::process::id());
        let temporary = target.with_file_name(format!("{PREFIX}{unique:016x}{SUFFIX}"));
        let file = File::options().read(true).write(true).create_new(true).open(&temporary)?;
        Ok(Self { file, temporary: Some(temporary), target: target.to_owned() })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn target(&self) -> &Path {
        &self.target
    }

    pub fn commit(mut self) -> io::Result<()> {
        // A network file system flushes at any close, and other nodes must not see the name before the data.
        if let Ok(duplicate) = self.file.try_clone() {
            drop(duplicate);
        }
        if let Some(temporary) = &self.temporary {
            fs::rename(temporary, &self.target)?;
        }
        self.temporary = None;
        Ok(())
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        if let Some(temporary) = &self.temporary {
            let _ = fs::remove_file(temporary);
        }
    }
}

/// Writes a whole file, replacing any that has the name.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let attempt = || {
        let replacement = Replacement::create(path)?;
        replacement.file().write_all(bytes)?;
        replacement.commit()
    };
    attempt().map_err(|error| Problem::Unwritable(error).at(path))
}

pub fn is_temporary(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name.starts_with(PREFIX.as_bytes()) && name.ends_with(SUFFIX.as_bytes())
}

/// Removes what writers that were killed long ago left in one directory.
pub fn remove_abandoned(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if is_temporary(&entry.file_name()) && age().is_some_and(|age| age > ABANDONED_AFTER) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
