//! Files that get their name only when complete, so that nobody needs a lock or sees half of one.
//!
//! A good file is never replaced by a bad one. NFS tells of a full disk or quota only at `close`, and some file
//! systems only at `fsync`, so both must succeed before the old file goes. Where there is none, `close` is enough.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Problem, Result};

const PREFIX: &str = ".mprof-";
const SUFFIX: &str = ".tmp";
/// A temporary file untouched for this long has lost its writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// A hidden name, which is removed when this is dropped.
#[derive(Debug)]
struct Temporary(Option<PathBuf>);

impl Temporary {
    /// `make` gives the name its file.
    fn beside<T>(target: &Path, make: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<(Self, T)> {
        let path = temporary_name(target);
        make(&path).map(|made| (Self(Some(path)), made))
    }

    fn rename(mut self, target: &Path) -> io::Result<()> {
        self.0.iter().try_for_each(|path| fs::rename(path, target))?;
        self.0 = None;
        Ok(())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let Some(path) = &self.0 {
            let _ = fs::remove_file(path);
        }
    }
}

/// Random, since process ids repeat across the nodes that share a directory.
pub(crate) fn temporary_name(target: &Path) -> PathBuf {
    let unique = RandomState::new().hash_one(std::process::id());
    target.with_file_name(format!("{PREFIX}{unique:016x}{SUFFIX}"))
}

/// A file being written under a temporary name. Dropped before `commit`, it is removed.
#[derive(Debug)]
pub struct Replacement {
    file: File,
    temporary: Temporary,
    target: PathBuf,
}

impl Replacement {
    pub fn create(target: &Path) -> io::Result<Self> {
        let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        let (temporary, file) = Temporary::beside(target, create)?;
        Ok(Self { file, temporary, target: target.to_owned() })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn target(&self) -> &Path {
        &self.target
    }

    /// For a writer that opens the file itself.
    pub(crate) fn temporary(&self) -> &Path {
        self.temporary.0.as_deref().unwrap_or(&self.target)
    }

    pub fn commit(self) -> io::Result<()> {
        if self.target.exists() {
            sync(&self.file)?;
        }
        close(self.file)?;
        self.temporary.rename(&self.target)
    }

    /// For a writer that may be killed at any moment, or that others wait for: the file gets its name at once,
    /// and the slow `fsync` comes afterwards.
    pub fn commit_provisionally(self) -> io::Result<Provisional> {
        let target = self.target.clone();
        let link = |path: &Path| fs::hard_link(&target, path);
        let (Ok(file), Ok((old, ()))) = (self.file.try_clone(), Temporary::beside(&target, link)) else {
            // There is no old file, or no way to keep it.
            return self.commit().map(|()| Provisional { target, new_and_old: None });
        };
        close(self.file)?;
        self.temporary.rename(&target)?;
        Ok(Provisional { target, new_and_old: Some((file, old)) })
    }
}

/// A file that has its name, while the one that it replaced is still kept.
#[derive(Debug)]
#[must_use = "only `confirm` notices a write that fails late"]
pub struct Provisional {
    target: PathBuf,
    new_and_old: Option<(File, Temporary)>,
}

impl Provisional {
    /// Waits for the disk. If that refuses the file, the old one gets its name back.
    pub fn confirm(self) -> Result<()> {
        let Some((new, old)) = self.new_and_old else { return Ok(()) };
        let synced = sync(&new).and_then(|()| close(new));
        if synced.is_err() {
            let _ = old.rename(&self.target);
        }
        synced.map_err(|error| Problem::Unwritable(error).at(&self.target))
    }
}

pub fn sync(file: &File) -> io::Result<()> {
    unless_unsupported(file.sync_data())
}

/// A file system without `fsync` has no error to tell by it.
pub(crate) fn unless_unsupported(synced: io::Result<()>) -> io::Result<()> {
    match synced {
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => {
            Ok(())
        }
        synced => synced,
    }
}

/// Dropping a file would lose the error.
pub fn close(file: File) -> io::Result<()> {
    Ok(nix::unistd::close(file)?)
}

/// For a file that stays open: a network file system sends its data, and tells its errors, at any `close`.
pub fn flush(file: impl AsFd) -> io::Result<()> {
    file.as_fd().try_clone_to_owned().map_or(Ok(()), |duplicate| close(duplicate.into()))
}

/// Writes a whole file, replacing any that has the name.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    filled(path, bytes).and_then(Replacement::commit).map_err(|error| Problem::Unwritable(error).at(path))
}

/// The same, by [`Replacement::commit_provisionally`].
pub fn write_provisionally(path: &Path, bytes: &[u8]) -> Result<Provisional> {
    let written = filled(path, bytes).and_then(Replacement::commit_provisionally);
    written.map_err(|error| Problem::Unwritable(error).at(path))
}

fn filled(path: &Path, bytes: &[u8]) -> io::Result<Replacement> {
    let replacement = Replacement::create(path)?;
    replacement.file().write_all(bytes)?;
    Ok(replacement)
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
