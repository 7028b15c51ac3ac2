//! Hands packed tables to `hdf5-pure`: as a whole file in memory, or as additions to an open one.

use hdf5_pure::{AttrValue, DatasetBuilder, Error, File, FileBuilder, FormatError, LibVer};

use super::decode::row_memory;
use super::description::{CHECKSUM_ATTRIBUTE, TABLE_COUNT_ATTRIBUTE};
use super::long_texts::{self, Cell};
use super::pack::Packed;
use super::storage::{self, Storage};

/// About the size of a compressed table's chunks. A table smaller than one is not compressed.
pub const CHUNK_BYTES: usize = 256 << 10;

pub struct Contents<'a> {
    pub attributes: Vec<(&'a str, u64)>,
    pub tables: Vec<Packed<'a>>,
}

impl Contents<'_> {
    /// Without compression, since a keeper may have only milliseconds, and so in the format of HDF5 1.8.
    pub fn into_bytes(mut self) -> Result<Vec<u8>, Error> {
        if self.long_texts().is_empty() {
            return build(&self.attributes, self.tables);
        }
        // Where the texts will lie shows only in a finished file. One of the same sizes has them there too.
        let references = |file: &File| long_texts::references(&file.dataset(long_texts::DATASET)?);
        let foreseen = references(&File::from_bytes(build(&self.attributes, self.tables.clone())?)?)?;
        self.refer_to(&foreseen);
        let file = File::from_bytes(build(&self.attributes, self.tables)?)?;
        if references(&file)? != foreseen {
            return Err(std::io::Error::other("hdf5-pure has moved the long texts").into());
        }
        Ok(file.as_bytes().to_vec())
    }

    /// Large tables are compressed as long as they will unpack to at most `unpacked_bytes` in all.
    pub fn add_to(mut self, file: &File, mut unpacked_bytes: u64) -> Result<(), Error> {
        let (root, texts) = (file.root(), self.long_texts());
        let tables = root.datasets()?.len() + self.tables.len();
        if !texts.is_empty() {
            root.create_dataset(long_texts::DATASET, |dataset| _ = dataset.with_vlen_strings(&texts))?;
            file.commit()?;
            self.refer_to(&long_texts::references(&file.dataset(long_texts::DATASET)?)?);
        }
        for packed in self.tables {
            let row_bytes = Storage::row_bytes(&packed.storage);
            let memory = (packed.rows * row_memory(packed.table, row_bytes)) as u64;
            let is_compressed = packed.bytes.len() >= CHUNK_BYTES && memory <= unpacked_bytes;
            unpacked_bytes -= if is_compressed { memory } else { 0 };
            let (table, mut filled) = (packed.table, Ok(()));
            root.create_dataset(&table.name, |dataset| {
                filled = fill(dataset, packed);
                if is_compressed {
                    compress(dataset, CHUNK_BYTES.div_ceil(row_bytes));
                }
            })?;
            filled?;
        }
        for (name, value) in root_attributes(&self.attributes, tables) {
            root.set_attr(name, value)?;
        }
        file.commit()
    }

    fn long_texts(&self) -> Vec<&str> {
        long_texts_of(&self.tables)
    }

    fn refer_to(&mut self, references: &[Cell]) {
        let mut references = references.iter().copied();
        let tables = self.tables.iter_mut().filter(|packed| !packed.long_texts.is_empty());
        tables.for_each(|packed| packed.refer_to(&mut references));
    }
}

/// With filters that every reader of HDF5 has. Higher levels take far longer, and gain little.
pub fn compress(dataset: &mut DatasetBuilder, chunk_rows: usize) {
    dataset.with_chunks(&[chunk_rows as u64]).with_shuffle().with_deflate(1);
}

fn long_texts_of<'a>(tables: &'a [Packed]) -> Vec<&'a str> {
    tables.iter().flat_map(|packed| &packed.long_texts).map(String::as_str).collect()
}

fn build(attributes: &[(&str, u64)], tables: Vec<Packed>) -> Result<Vec<u8>, Error> {
    let mut file = FileBuilder::new();
    file.with_libver_bounds(LibVer::Earliest, LibVer::V18);
    for (name, value) in root_attributes(attributes, tables.len()) {
        file.set_attr(name, value);
    }
    let texts = long_texts_of(&tables);
    if !texts.is_empty() {
        file.create_dataset(long_texts::DATASET).with_vlen_strings(&texts);
    }
    for packed in tables {
        fill(file.create_dataset(&packed.table.name), packed)?;
    }
    file.finish()
}

fn fill(dataset: &mut DatasetBuilder, packed: Packed) -> Result<(), FormatError> {
    let datatype = storage::compound(&packed.table.columns, &packed.storage)?;
    dataset.with_raw_data(datatype, packed.bytes, packed.rows as u64);
    dataset.set_attr(CHECKSUM_ATTRIBUTE, AttrValue::U64(packed.checksum));
    Ok(())
}

/// Signed where that will do, since NumPy makes a float of unsigned and signed together.
fn root_attributes<'a>(
    given: &[(&'a str, u64)],
    tables: usize,
) -> impl Iterator<Item = (&'a str, AttrValue)> {
    let all = given.iter().copied().chain([(TABLE_COUNT_ATTRIBUTE, tables as u64)]);
    all.map(|(name, value)| (name, i64::try_from(value).map_or(AttrValue::U64(value), AttrValue::I64)))
}
