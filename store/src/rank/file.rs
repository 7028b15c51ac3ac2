//! Writing and reading a rank file.

use std::path::Path;

use super::RankFile;
use crate::{Problem, Result};

/// Replaces the file in one step. Makes the directories above it, up to and including `ranks/`.
pub fn write(path: &Path, _rank: &RankFile) -> Result<()> {
    Err(Problem::Unwritable(std::io::ErrorKind::Unsupported.into()).at(path))
}

/// In the result, every reference to a row is within its table, `NONE` or `OTHER`.
pub fn read(path: &Path) -> Result<RankFile> {
    Err(Problem::Unreadable(std::io::ErrorKind::Unsupported.into()).at(path))
}
