//! What can go wrong with one file, worded for the user.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

/// Reads as "PATH is truncated: ...": a clause that names the file and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{} {problem}", path.display())]
pub struct Error {
    pub path: PathBuf,
    pub problem: Problem,
}

/// Each reads as the predicate of a sentence about the file.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("cannot be written: {0}")]
    Unwritable(io::Error),
    /// Holds what was expected, such as "rank file".
    #[error("is not an mprof {0}")]
    Foreign(&'static str),
    #[error("has format {found}, newer than this mprof's format {known}; use a newer mprof")]
    Newer { found: u64, known: u64 },
    #[error("is truncated: it has {bytes} of {expected} bytes")]
    Truncated { bytes: u64, expected: u64 },
    #[error("is damaged: {0}")]
    Damaged(String),
    /// Holds the filter's name, or what else it is about the compression.
    #[error(
        "is compressed with {0}, which mprof cannot read; make a copy that it can with \
         `h5repack --latest -m 1 -l CHUNK=4096 -f GZIP=6 FILE COPY`"
    )]
    UnknownFilter(String),
    #[error("claims an absurd size: {0}")]
    Absurd(String),
}

impl Problem {
    pub fn at(self, path: &Path) -> Error {
        Error { path: path.to_owned(), problem: self }
    }
}

impl Error {
    /// The file, or a directory above it, does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(&self.problem, Problem::Unreadable(error) | Problem::Unwritable(error)
            if error.kind() == io::ErrorKind::NotFound)
    }
}
