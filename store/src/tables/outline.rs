//! A small last table that says where a file's other tables lie, so that a merge need not parse each file's structure.
//!
//! It is used only by a build with the very same tables and columns, and only if no byte of the file has changed.
//! Any other reader ignores it.

use hdf5_pure::{Chunk, Dataset, Error, File, Layout};
use xxhash_rust::xxh3::xxh3_64;

use super::schema::Table;
use super::storage::Storage;
use crate::FORMAT_VERSION;

pub const DATASET: &str = "outline";
pub const COLUMN: &str = "word";
const WORD: usize = size_of::<u64>();

/// Stands for the names, order and types of all columns.
pub fn fingerprint(tables: &[Table]) -> u64 {
    xxh3_64(format!("{FORMAT_VERSION} {tables:?}").as_bytes())
}

/// The fingerprint; the value of each attribute; and for each table its address, its number of rows and the
/// widths of its texts. Then the length of all that, a checksum of the file up to there, and one of the outline.
pub struct Draft<'a> {
    words: Vec<u64>,
    /// The tables, each with the position of its address.
    addresses: Vec<(&'a str, usize)>,
}

impl<'a> Draft<'a> {
    pub fn new(fingerprint: u64) -> Self {
        Self { words: vec![fingerprint], addresses: Vec::new() }
    }

    pub fn add_attribute(&mut self, value: u64) {
        self.words.push(value);
    }

    pub fn add_table(&mut self, name: &'a str, rows: usize, storage: &[Storage]) {
        self.addresses.push((name, self.words.len()));
        self.words.extend([0, rows as u64]);
        let texts = storage.iter().filter(|storage| matches!(storage, Storage::PaddedText(_)));
        self.words.extend(texts.map(|text| text.width() as u64));
    }

    pub fn rows(&self) -> usize {
        self.words.len() + 3
    }

    /// Fills in the room that a finished file has at its end.
    pub fn complete(mut self, file: Vec<u8>) -> Result<Vec<u8>, Error> {
        let file = File::from_bytes(file)?;
        let mut start = 0;
        for (name, dataset) in file.root().iter_datasets()? {
            let Layout::Contiguous { address: Some(address), .. } = dataset.layout()? else { continue };
            match self.addresses.iter().find(|(table, _)| *table == name) {
                Some(&(_, position)) => self.words[position] = address,
                None => start = address as usize,
            }
        }
        if start + self.rows() * WORD != file.as_bytes().len() {
            return Err(std::io::Error::other("hdf5-pure has not put the outline last").into());
        }
        let mut bytes = file.as_bytes()[..start].to_vec();
        bytes.extend(
            self.words.iter().chain([&(self.words.len() as u64)]).flat_map(|word| word.to_le_bytes()),
        );
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        bytes.extend(xxh3_64(&bytes[start..]).to_le_bytes());
        Ok(bytes)
    }
}

/// All but the last word, if that is their checksum.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (rest, checksum) = bytes.split_last_chunk()?;
    (xxh3_64(rest) == u64::from_le_bytes(*checksum)).then_some(rest)
}

/// Wherever a tool has moved it.
pub fn is_intact(outline: &Dataset) -> bool {
    const MOST_ROWS: u64 = 4096;
    let is_small = |shape: Vec<u64>| matches!(shape[..], [..=MOST_ROWS]);
    let is_sane = outline.shape().is_ok_and(is_small)
        && outline.chunk_shape().is_ok_and(|chunk| chunk.is_none_or(is_small))
        && outline.element_size().is_ok_and(|bytes| bytes == WORD as u64);
    let is_small_chunk = |chunk: &Chunk| chunk.storage_size <= 2 * MOST_ROWS * WORD as u64;
    let is_sane = is_sane
        && (!outline.is_chunked() || outline.chunks().is_ok_and(|all| all.iter().all(is_small_chunk)));
    is_sane && outline.read_raw().is_ok_and(|bytes| checked(&bytes).is_some())
}

/// The words that follow the fingerprint.
pub struct Words<'a>(std::slice::Iter<'a, [u8; WORD]>);

impl<'a> Words<'a> {
    /// `None` unless the file is untouched, and has this fingerprint.
    pub fn of(file: &'a [u8], fingerprint: u64) -> Option<Self> {
        let (rest, count) = checked(&file[..file.len().checked_sub(WORD)?])?.split_last_chunk()?;
        let start = rest.len().checked_sub((u64::from_le_bytes(*count) as usize).checked_mul(WORD)?)?;
        checked(&file[start..])?;
        let mut words = Self(rest[start..].as_chunks().0.iter());
        (words.next()? == fingerprint).then_some(words)
    }
}

impl Iterator for Words<'_> {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        self.0.next().copied().map(u64::from_le_bytes)
    }
}
