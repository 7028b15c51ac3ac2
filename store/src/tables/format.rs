//! The file format of one struct: the way from a value to a file, and back.

use std::io;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::OnceLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::description::{Description, VERSION_ATTRIBUTE};
use super::failure::io_error;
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
    pub(super) description: Description,
    tables: OnceLock<std::result::Result<Vec<Table>, String>>,
    document: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned> Format<T> {
    pub const fn new(description: Description) -> Self {
        Self { description, tables: OnceLock::new(), document: PhantomData }
    }

    pub fn to_bytes(&self, document: &T) -> io::Result<Vec<u8>> {
        self.contents(document)?.into_bytes().map_err(io_error)
    }

    /// Checks the file's kind and version, and reads no table yet.
    pub fn open(&self, path: &Path) -> Result<Source> {
        Source::open(path, self.description).map_err(|problem| problem.at(path))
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
        for table in self.tables()? {
            match table.form {
                Form::Attribute => attributes.push((&table.name, values.unsigned(table.columns[0].kind)?)),
                Form::OneRow => tables.push(Packed::new(table, 1, &mut values)?),
                Form::Rows => tables.push(Packed::new(table, values.length()?, &mut values)?),
            }
        }
        Ok(Contents { attributes, tables })
    }
}
