//! Opens a file, tells foreign, newer, truncated and absurd ones apart, and hands out checked rows.
//!
//! `hdf5-pure` parses the structure. Rows are read here, and only once their size is known to be sane.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hdf5_pure::{AttrValue, CompoundMember, Dataset, Datatype, FormatError, Layout};
use xxhash_rust::xxh3::xxh3_64;

use super::container::{self, HeapIndex, SIGNATURE, SUPERBLOCK_BYTES};
use super::{
    CHECKSUM_ATTRIBUTE, Description, HEAP_BYTES_ATTRIBUTE, TABLE_COUNT_ATTRIBUTE, VERSION_ATTRIBUTE,
};
use crate::{FORMAT_VERSION, Problem};

/// A file up to this size is read with one call, and no piece of a file's structure may be larger.
const SMALL_BYTES: u64 = 1 << 20;

/// An open file of the expected kind and version. It stays the same file if another takes its name.
pub struct Source {
    path: PathBuf,
    description: Description,
    length: u64,
    structure: hdf5_pure::File,
    /// `None` where `structure` holds the whole file.
    file: Option<Arc<File>>,
    attributes: HashMap<String, AttrValue>,
    datasets: Vec<(String, Dataset)>,
}

/// A table whose rows lie within the file.
pub(super) struct Stored {
    pub members: Vec<CompoundMember>,
    pub row_bytes: usize,
    pub rows: u64,
    pub address: u64,
    pub attributes: HashMap<String, AttrValue>,
}

impl Source {
    pub(super) fn open(path: &Path, description: Description) -> Result<Self, Problem> {
        let foreign = || Problem::Foreign(description.name);
        let (mut file, length) = crate::open_regular(path).map_err(Problem::Unreadable)?;
        let whole = length <= SMALL_BYTES;
        let mut start = vec![0; if whole { length as usize } else { SUPERBLOCK_BYTES }];
        file.read_exact(&mut start).map_err(Problem::Unreadable)?;
        if !start.iter().zip(SIGNATURE).all(|(found, expected)| found == expected) {
            return Err(foreign());
        }
        let expected = container::claimed_length(&start).unwrap_or(SUPERBLOCK_BYTES as u64);
        if length < expected {
            return Err(Problem::Truncated { bytes: length, expected });
        }

        let file = (!whole).then(|| Arc::new(file));
        let structure = match &file {
            None => hdf5_pure::File::from_bytes(start),
            Some(file) => hdf5_pure::File::from_source(Pieces { file: Arc::clone(file), length }),
        };
        let structure = structure.map_err(damaged)?;
        let attributes = structure.root().attrs().map_err(damaged)?;
        match unsigned(&attributes, VERSION_ATTRIBUTE) {
            Some(1..=FORMAT_VERSION) => {}
            None | Some(0) => return Err(foreign()),
            Some(found) => return Err(Problem::Newer { found, known: FORMAT_VERSION }),
        }
        let datasets: Vec<_> = structure.root().iter_datasets().map_err(damaged)?.collect();
        if !datasets.iter().any(|(name, _)| name == description.telling_table) {
            return Err(foreign());
        }
        // A table that is not there reads as empty, which is right only if it was never written.
        if unsigned(&attributes, TABLE_COUNT_ATTRIBUTE).is_none_or(|written| written > datasets.len() as u64)
        {
            return Err(Problem::Damaged("a table has been removed".into()));
        }
        Ok(Self { path: path.to_owned(), description, length, structure, file, attributes, datasets })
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

    /// The memory that decoding may take. Rows in memory are somewhat larger than in the file, never vastly.
    pub(super) fn budget(&self) -> u64 {
        self.description.most_bytes.min(self.length.saturating_mul(64))
    }

    /// 0 if there is none.
    pub(super) fn attribute(&self, name: &str) -> Result<u64, Problem> {
        match unsigned(&self.attributes, name) {
            None if self.has_attribute(name) => {
                Err(Problem::Damaged(format!("its attribute {name} is not a count")))
            }
            value => Ok(value.unwrap_or(0)),
        }
    }

    /// `None` if the table is empty or not there.
    pub(super) fn table(&self, name: &str) -> Result<Option<Stored>, Problem> {
        let Some((_, dataset)) = self.datasets.iter().find(|(found, _)| found == name) else {
            return Ok(None);
        };
        let rewritten = || Problem::Damaged(format!("table {name} is not stored as mprof wrote it"));
        let rows = dataset
            .shape()
            .map_err(damaged)?
            .iter()
            .fold(1, |rows: u64, &extent| rows.saturating_mul(extent));
        let absurd =
            || Problem::Absurd(format!("{rows} rows in table {name}, in a file of {} bytes", self.length));
        if rows > self.length {
            return Err(absurd());
        }
        let layout = dataset.layout().map_err(damaged)?;
        let attributes = dataset.attrs().map_err(damaged)?;
        if rows == 0 {
            let written_empty =
                unsigned(&attributes, CHECKSUM_ATTRIBUTE).is_some_and(|checksum| checksum == xxh3_64(&[]));
            return if written_empty { Ok(None) } else { Err(rewritten()) };
        }
        let (
            Layout::Contiguous { address: Some(address), .. },
            Datatype::Compound { size: size @ 1.., members },
        ) = (layout, dataset.datatype().map_err(damaged)?)
        else {
            return Err(rewritten());
        };
        if rows.saturating_mul(size.into()).saturating_add(address) > self.length {
            return Err(absurd());
        }
        Ok(Some(Stored { members, row_bytes: size as usize, rows, address, attributes }))
    }

    /// All rows of a table and, after them, its heap.
    pub(super) fn checked(&self, name: &str, stored: &Stored) -> Result<(Cow<'_, [u8]>, HeapIndex), Problem> {
        let bytes = self.bytes(stored.address, stored.bytes())?;
        if unsigned(&stored.attributes, CHECKSUM_ATTRIBUTE) != Some(xxh3_64(&bytes)) {
            return Err(wrong_checksum(name));
        }
        let heap = HeapIndex::new(&bytes, stored.address, stored.rows as usize * stored.row_bytes);
        Ok((bytes, heap.ok_or_else(|| Problem::Damaged(format!("the text of table {name} is malformed")))?))
    }

    pub(super) fn bytes(&self, address: u64, length: u64) -> Result<Cow<'_, [u8]>, Problem> {
        if address.saturating_add(length) > self.length || length > self.description.most_bytes {
            return Err(Problem::Absurd(format!("a table of {length} bytes, in a file of {}", self.length)));
        }
        let Some(file) = &self.file else {
            return Ok(Cow::Borrowed(&self.structure.as_bytes()[address as usize..][..length as usize]));
        };
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, address).map_err(Problem::Unreadable)?;
        Ok(Cow::Owned(bytes))
    }
}

impl Stored {
    /// With its heap.
    pub fn bytes(&self) -> u64 {
        (self.rows * self.row_bytes as u64)
            .saturating_add(unsigned(&self.attributes, HEAP_BYTES_ATTRIBUTE).unwrap_or(0))
    }
}

pub(super) fn wrong_checksum(table: &str) -> Problem {
    Problem::Damaged(format!("table {table} fails its checksum"))
}

fn unsigned(attributes: &HashMap<String, AttrValue>, name: &str) -> Option<u64> {
    attributes.get(name)?.as_u64()
}

fn damaged(error: hdf5_pure::Error) -> Problem {
    let cause: String = error.to_string().chars().filter(|letter| !letter.is_control()).take(200).collect();
    Problem::Damaged(cause)
}

/// A large file, of which `hdf5-pure` may have small pieces only.
struct Pieces {
    file: Arc<File>,
    length: u64,
}

impl hdf5_pure::Source for Pieces {
    fn len(&self) -> u64 {
        self.length
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), FormatError> {
        self.file.read_exact_at(buffer, offset).map_err(|error| FormatError::Source(error.to_string()))
    }

    fn read_exact_at(&self, offset: u64, length: usize) -> Result<Vec<u8>, FormatError> {
        if length as u64 > SMALL_BYTES {
            return Err(FormatError::Source(format!("a header of {length} bytes")));
        }
        let mut bytes = vec![0; length];
        self.read_at(offset, &mut bytes).map(|()| bytes)
    }
}
