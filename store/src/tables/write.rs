//! Hands packed tables to `hdf5-pure`: as a whole file in memory, or as additions to an open one.

use hdf5_pure::{AttrValue, DatasetBuilder, Error, File, FileBuilder, FormatError, LibVer};

use super::description::{CHECKSUM_ATTRIBUTE, TABLE_COUNT_ATTRIBUTE};
use super::long_texts::{self, Cell};
use super::outline::{self, Draft};
use super::pack::Packed;
use super::schema::{Column, Kind};
use super::storage::{self, Storage};

pub struct Contents<'a> {
    pub attributes: Vec<(&'a str, u64)>,
    pub tables: Vec<Packed<'a>>,
    pub outline: Draft<'a>,
}

impl Contents<'_> {
    /// In the format of HDF5 1.8. A file with long texts gets no outline.
    pub fn into_bytes(mut self) -> Result<Vec<u8>, Error> {
        if self.long_texts().is_empty() {
            let mut file = builder(&self.attributes, self.tables)?;
            let (word, rows) =
                (Column { name: outline::COLUMN.into(), kind: Kind::Unsigned(8) }, self.outline.rows());
            let datatype = storage::compound(&[word], &[Storage::Unsigned(8)])?;
            file.create_dataset(outline::DATASET).with_raw_data(datatype, vec![0; 8 * rows], rows as u64);
            return self.outline.complete(file.finish()?);
        }
        // Where the texts will lie shows only in a finished file. One of the same sizes has them there too.
        let references = |file: &File| long_texts::references(&file.dataset(long_texts::DATASET)?);
        let foreseen =
            references(&File::from_bytes(builder(&self.attributes, self.tables.clone())?.finish()?)?)?;
        self.refer_to(&foreseen);
        let file = File::from_bytes(builder(&self.attributes, self.tables)?.finish()?)?;
        if references(&file)? != foreseen {
            return Err(std::io::Error::other("hdf5-pure has moved the long texts").into());
        }
        Ok(file.as_bytes().to_vec())
    }

    pub fn add_to(mut self, file: &File) -> Result<(), Error> {
        let (root, texts) = (file.root(), self.long_texts());
        let tables = root.datasets()?.len() + self.tables.len();
        if !texts.is_empty() {
            root.create_dataset(long_texts::DATASET, |dataset| _ = dataset.with_vlen_strings(&texts))?;
            file.commit()?;
            self.refer_to(&long_texts::references(&file.dataset(long_texts::DATASET)?)?);
        }
        for packed in self.tables {
            let (table, mut filled) = (packed.table, Ok(()));
            root.create_dataset(&table.name, |dataset| filled = fill(dataset, packed))?;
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

fn long_texts_of<'a>(tables: &'a [Packed]) -> Vec<&'a str> {
    tables.iter().flat_map(|packed| &packed.long_texts).map(String::as_str).collect()
}

fn builder(attributes: &[(&str, u64)], tables: Vec<Packed>) -> Result<FileBuilder, Error> {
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
    Ok(file)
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
