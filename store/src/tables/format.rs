//! The file format of one struct: the way from a value to a file, and back.

use std::io;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::OnceLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::content::Content;
use super::description::{Description, VERSION_ATTRIBUTE};
use super::failure::io_error;
use super::outline::{self, Draft, Words};
use super::pack::{Packed, Values};
use super::schema::{self, Form, Table};
use super::source::Source;
use super::write::Contents;
use super::{decode, encode};
use crate::{FORMAT_VERSION, Problem, Result};

/// The file format of `T`; keep it in a `static`.
///
/// A `Vec` field of `T` is a table, a struct that holds `Vec`s a set of tables, an unsigned field an
/// attribute, and any other field a table of one row. A row may hold numbers, `bool`, `String`, enums
/// without data, `Option`, arrays, tuples and structs.
pub struct Format<T> {
    description: Description,
    tables: OnceLock<std::result::Result<Vec<Table>, String>>,
    fingerprint: OnceLock<u64>,
    document: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned> Format<T> {
    pub const fn new(description: Description) -> Self {
        Self { description, tables: OnceLock::new(), fingerprint: OnceLock::new(), document: PhantomData }
    }

    pub fn to_bytes(&self, document: &T) -> io::Result<Vec<u8>> {
        self.contents(document)?.into_bytes().map_err(io_error)
    }

    /// Checks the file's kind and version, and reads no table yet.
    pub fn open(&self, path: &Path) -> Result<Source> {
        self.parse(path, load(path)?)
    }

    /// `check` gets a file before its tables are read, unless that is just as mprof wrote it.
    pub fn read(&self, path: &Path, check: impl FnOnce(&Source) -> Result<()>) -> Result<T> {
        let content = load(path)?;
        if let Some(document) = self.outlined(&content) {
            return Ok(document);
        }
        let source = self.parse(path, content)?;
        check(&source).and_then(|()| self.decode(&source))
    }

    pub(super) fn outlined(&self, content: &Content) -> Option<T> {
        let tables = self.tables().ok()?;
        let words = Words::of(content.whole()?, self.fingerprint(tables))?;
        decode::outlined_document(content, words, tables, self.description.budget(content.length()))
    }

    fn parse(&self, path: &Path, content: Content) -> Result<Source> {
        Source::parse(path, content, self.description).map_err(|problem| problem.at(path))
    }

    fn fingerprint(&self, tables: &[Table]) -> u64 {
        *self.fingerprint.get_or_init(|| outline::fingerprint(tables))
    }

    pub fn decode(&self, source: &Source) -> Result<T> {
        let tables = self.tables().map_err(Problem::Unreadable);
        tables
            .and_then(|tables| decode::document(source, tables))
            .map_err(|problem| problem.at(source.path()))
    }

    fn tables(&self) -> io::Result<&[Table]> {
        let tables =
            self.tables.get_or_init(|| schema::of_document::<T>().map_err(|error| error.to_string()));
        tables.as_deref().map_err(|error| io::Error::other(error.clone()))
    }

    pub(super) fn contents(&self, document: &T) -> io::Result<Contents<'_>> {
        let mut values = Vec::new();
        encode::append(&mut values, document)?;
        let mut values = Values::new(&values);
        let (mut attributes, mut tables) = (vec![(VERSION_ATTRIBUTE, FORMAT_VERSION)], Vec::new());
        let mut outline = Draft::new(self.fingerprint(self.tables()?));
        for table in self.tables()? {
            if table.form == Form::Attribute {
                let value = values.unsigned(table.columns[0].kind)?;
                outline.add_attribute(value);
                attributes.push((&table.name, value));
            } else {
                let rows = if table.form == Form::OneRow { 1 } else { values.length()? };
                let packed = Packed::new(table, rows, &mut values)?;
                outline.add_table(&table.name, rows, &packed.storage);
                tables.push(packed);
            }
        }
        Ok(Contents { attributes, tables, outline })
    }
}

fn load(path: &Path) -> Result<Content> {
    Content::open(path).map_err(|error| Problem::Unreadable(error).at(path))
}
