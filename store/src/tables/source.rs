//! Opens a file, and tells foreign, newer and truncated ones apart.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use hdf5_pure::{AttrValue, ChunkCacheConfig, Dataset, DatasetAccessProperties, File, Layout};

use super::content::Content;
use super::description::{Description, TABLE_COUNT_ATTRIBUTE, VERSION_ATTRIBUTE};
use super::failure::damaged;
use super::stored::{Stored, too_large, wrong_checksum};
use super::{long_texts, outline};
use crate::{FORMAT_VERSION, Problem};

const SIGNATURE: &[u8; 8] = b"\x89HDF\r\n\x1a\n";
/// No HDF5 file is shorter.
const SUPERBLOCK_BYTES: u64 = 48;

/// An open file of the expected kind and version. It stays the same file if another takes its name.
pub struct Source {
    path: PathBuf,
    description: Description,
    content: Content,
    file: File,
    attributes: HashMap<String, AttrValue>,
    datasets: Vec<(String, Dataset)>,
}

impl Source {
    pub(super) fn parse(path: &Path, content: Content, description: Description) -> Result<Self, Problem> {
        let foreign = || Problem::Foreign(description.name);
        let length = content.length();
        let start = content.bytes(0, length.min(SIGNATURE.len() as u64)).map_err(Problem::Unreadable)?;
        if !SIGNATURE.starts_with(&start) {
            return Err(foreign());
        }
        let at_least = |expected| match length < expected {
            true => Err(Problem::Truncated { bytes: length, expected }),
            false => Ok(()),
        };
        at_least(SUPERBLOCK_BYTES)?;
        let file = File::from_source(content.clone()).map_err(damaged)?;
        at_least(file.superblock().eof_address)?;

        let root = file.root();
        let attributes = root.attrs().map_err(damaged)?;
        let datasets = root.iter_datasets().map_err(damaged)?.collect();
        let source = Self { path: path.to_owned(), description, content, file, attributes, datasets };
        match source.attribute(VERSION_ATTRIBUTE) {
            Ok(1..=FORMAT_VERSION) => {}
            Ok(0) | Err(_) => return Err(foreign()),
            Ok(found) => return Err(Problem::Newer { found, known: FORMAT_VERSION }),
        }
        source.dataset(description.telling_table).ok_or_else(foreign)?;
        // A table that is not there reads as empty, which is right only if it was never written.
        let is_ours = |name: &str| [long_texts::DATASET, outline::DATASET].contains(&name);
        let tables = source.datasets.iter().filter(|(name, _)| !is_ours(name)).count();
        if !(1..=tables as u64).contains(&source.attribute(TABLE_COUNT_ATTRIBUTE)?) {
            return Err(Problem::Damaged("a table has been removed".into()));
        }
        if !source.dataset(outline::DATASET).is_none_or(outline::is_intact) {
            return Err(wrong_checksum(outline::DATASET));
        }
        Ok(source)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn has_attribute(&self, name: &str) -> bool {
        self.attributes.contains_key(name)
    }

    /// The length of a table, without reading it; 0 if there is none.
    pub fn rows(&self, table: &str) -> crate::Result<u64> {
        Ok(self.table(table).map_err(|problem| problem.at(&self.path))?.map_or(0, |stored| stored.rows))
    }

    pub(super) fn content(&self) -> &Content {
        &self.content
    }

    /// The memory that decoding may take.
    pub(super) fn budget(&self) -> u64 {
        self.description.budget(self.content.length())
    }

    /// 0 if there is none.
    pub(super) fn attribute(&self, name: &str) -> Result<u64, Problem> {
        let value = self.attributes.get(name).map_or(Some(0), AttrValue::as_u64);
        value.ok_or_else(|| Problem::Damaged(format!("its attribute {name} is not a count")))
    }

    /// `None` if it is empty or not there.
    pub(super) fn table(&self, name: &str) -> Result<Option<Stored>, Problem> {
        let Some(dataset) = self.dataset(name) else { return Ok(None) };
        let Some(mut stored) = Stored::new(name, dataset.clone(), &self.content)? else { return Ok(None) };
        if stored.chunk_bytes() > self.budget() {
            return Err(too_large(self.budget()));
        }
        if stored.checksums_addresses() && self.is_repacked() {
            stored.forget_checksum();
        }
        Ok(Some(stored))
    }

    /// For a table that is read piece by piece: a chunk is unpacked once, however large it is.
    pub(super) fn table_in_pieces(&self, name: &str) -> Result<Option<Stored>, Problem> {
        let Some(stored) = self.table(name)? else { return Ok(None) };
        let cache = ChunkCacheConfig::new().with_max_bytes(2 * stored.chunk_bytes() as usize);
        let access = DatasetAccessProperties::new().with_chunk_cache(cache);
        Stored::new(name, self.file.dataset_with_options(name, access).map_err(damaged)?, &self.content)
    }

    fn dataset(&self, name: &str) -> Option<&Dataset> {
        self.datasets.iter().find(|(found, _)| found == name).map(|(_, dataset)| dataset)
    }

    /// In format 1, rows follow the superblock. That is where libhdf5 puts the root group.
    fn is_repacked(&self) -> bool {
        !self.datasets.iter().any(|(_, dataset)| {
            matches!(dataset.layout(), Ok(Layout::Contiguous { address: Some(SUPERBLOCK_BYTES), .. }))
        })
    }
}
