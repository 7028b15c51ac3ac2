//! Writing and reading a merged profile.

use std::path::{Path, PathBuf};

use super::{Profile, Rank, RankSite};
use crate::{Problem, Result};

/// Writes a profile whose [`RankSite`] rows come first and the rest last.
/// The file gets its name in `finish`; dropped before that, it leaves nothing.
pub struct Writer {
    path: PathBuf,
    rows: u64,
}

impl Writer {
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), rows: 0 })
    }

    /// Returns the position of the first of these rows, for [`Rank::first_site_row`].
    pub fn append(&mut self, rows: &[RankSite]) -> Result<u64> {
        self.rows += rows.len() as u64;
        Ok(self.rows - rows.len() as u64)
    }

    pub fn finish(self, _profile: &Profile) -> Result<()> {
        Err(Problem::Unwritable(std::io::ErrorKind::Unsupported.into()).at(&self.path))
    }
}

pub fn write(path: &Path, profile: &Profile, rank_sites: impl IntoIterator<Item = RankSite>) -> Result<()> {
    let mut writer = Writer::create(path)?;
    for row in rank_sites {
        writer.append(&[row])?;
    }
    writer.finish(profile)
}

pub fn read(path: &Path) -> Result<Profile> {
    Err(Problem::Unreadable(std::io::ErrorKind::Unsupported.into()).at(path))
}

/// The rows of one rank of the profile at `path`.
pub fn read_rank_sites(path: &Path, _rank: &Rank) -> Result<Vec<RankSite>> {
    Err(Problem::Unreadable(std::io::ErrorKind::Unsupported.into()).at(path))
}
